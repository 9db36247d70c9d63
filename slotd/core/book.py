"""The state that all parts of the core share, and the changes to it that await the driver."""

from datetime import tzinfo

from slotd.core.breaker import Breaker
from slotd.core.memory import Effects, Mark, Memory
from slotd.core.pauses import Pauses
from slotd.core.plan import Job, Plan
from slotd.core.run import Run
from slotd.schedule.zones import zone_named


class Book:
    def __init__(self, plan: Plan, zone: tzinfo, boot: str, now: float, memory: Memory) -> None:
        self.plan = plan
        self.zone = zone
        self.boot = boot
        self.now = now
        self.ledger = memory.ledger
        self.marks = memory.marks
        self.pauses = Pauses(memory.ledger.pauses)
        self.effects = Effects()
        self._last_run_id = memory.last_run_id

    def new_run_id(self) -> int:
        self._last_run_id += 1
        return self._last_run_id

    def zone_of(self, job: Job) -> tzinfo:
        return zone_named(job.timezone) if job.timezone else self.zone

    def breaker(self, quota: str | None) -> Breaker | None:
        return self.ledger.breakers.get(quota) if quota else None

    def record(self, run: Run) -> None:
        self.effects.runs[run.id] = run

    def change_mark(self, job: str) -> Mark:
        mark = self.effects.marks[job] = self.marks[job]
        return mark

    def ledger_changed(self) -> None:
        self.effects.ledger = self.ledger

    def take_effects(self) -> Effects:
        effects, self.effects = self.effects, Effects()
        if effects.ledger:
            effects.ledger.pauses = self.pauses.all()
        return effects
