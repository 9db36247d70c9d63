"""The real core, driven by a virtual clock."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import pairwise
from operator import attrgetter

from slotd.core.memory import Effects, Mark, Memory
from slotd.core.plan import Job, Plan
from slotd.core.run import Outcome, Run, State
from slotd.core.scheduler import Scheduler
from slotd.errors import SlotdError
from slotd.report.period import Period, Row, count_kinds, rows_from
from slotd.schedule.zones import zone_named
from slotd.text import span

DEFAULT_DURATION = 60.0
MOST_FIRINGS = 1_000_000
_STEPS_BETWEEN_NEWS = 512
_GAPS_LOOKED_AT = 8

_fields_of = attrgetter(*Row._fields)


@dataclass(frozen=True, slots=True)
class Stage:
    """All that a simulation needs but the plan. It has the firings after `start`, up to `end`."""

    start: float
    end: float
    system_zone: tzinfo
    recorded: Mapping[str, float] = field(default_factory=dict)  # usual durations
    anchors: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    progress: Callable[[float], None] = lambda share_done: None

    def zone(self, name: str | None) -> tzinfo:
        return zone_named(name) if name else self.system_zone

    def anchor(self, job: Job) -> float:
        every, anchor = self.anchors.get(job.name, (None, self.start))
        return anchor if every == job.timetable.every else self.start

    def duration(self, job: Job) -> tuple[float, str]:
        """How long the job's runs take, and how that is known."""
        if job.name in self.recorded:
            return max(self.recorded[job.name], 0.0), "recorded"
        if job.expect is not None:
            return job.expect, "expect"
        # A guess must not invent overlaps or timeouts.
        dues, zone = [self.start], self.zone(job.timezone)
        for _ in range(_GAPS_LOOKED_AT):
            if due := job.timetable.next_after(dues[-1], zone, self.anchor(job)):
                dues.append(due)
        limits = [later - due for due, later in pairwise(dues[1:])]
        limits += [job.limits.timeout] if job.limits.timeout else []
        return min([DEFAULT_DURATION, *(limit / 2 for limit in limits)]), "default"

    def durations(self, plan: Plan) -> dict[str, tuple[float, str]]:
        return {name: self.duration(job) for name, job in plan.jobs.items() if job.enabled}

    def check_size(self, plan: Plan) -> None:
        firings = 0
        for job in plan.jobs.values():
            if job.enabled:
                zone, anchor = self.zone(job.timezone), self.anchor(job)
                firings += job.timetable.between(self.start, self.end, zone, anchor).count
            if firings > MOST_FIRINGS:
                raise SlotdError(_too_many("firings"))


def _too_many(what: str) -> str:
    return f"that is over {MOST_FIRINGS:,} {what}, the most that is simulated; give fewer --days"


def _outcome(job: Job, duration: float, started: float) -> Outcome:
    timeout = job.limits.timeout
    if timeout is not None and duration > timeout:
        detail = f"stopped at its timeout of {span(timeout)}"
        return Outcome(State.TIMEOUT, started + timeout, detail=detail)
    return Outcome(State.OK, started + duration, exit_code=0)


def play(plan: Plan, stage: Stage, until: float) -> Iterator[tuple[float, Effects]]:
    """Each moment at which something happens, as if the machine had started at `stage.start`."""
    now = stage.start
    durations = stage.durations(plan)
    marks = {
        name: Mark(now, stage.anchor(job), every=job.timetable.every)
        for name, job in plan.jobs.items()
    }
    scheduler = Scheduler(plan, stage.system_zone, now, memory=Memory(marks=marks))
    endings: list[tuple[float, int, Run, Outcome]] = []
    steps = 0
    while now <= until:
        scheduler.advance(now)
        while endings and endings[0][0] <= now:
            _, _, run, outcome = heapq.heappop(endings)
            scheduler.finished(run, outcome)
        effects = scheduler.step()
        for run, job in effects.starts:
            if run.id > 2 * MOST_FIRINGS:
                raise SlotdError(_too_many("retries"))
            outcome = _outcome(job, durations[job.name][0], now)
            heapq.heappush(endings, (outcome.ended, run.id, run, outcome))
        for job in effects.checks:
            scheduler.checked(job.name, None)
        yield now, effects
        if (steps := steps + 1) % _STEPS_BETWEEN_NEWS == 0:
            stage.progress(min((now - stage.start) / (stage.end - stage.start), 1.0))
        if not effects.checks:
            now = min(effects.wake_at or until + 1, endings[0][0] if endings else until + 1)


def simulate(plan: Plan, stage: Stage) -> list[Run]:
    """Every run, oldest first, as it stands at the end."""
    runs: dict[int, Run] = {}
    for _, effects in play(plan, stage, stage.end):
        runs.update(effects.runs)
    return sorted(runs.values(), key=attrgetter("id"))


def period_of(runs: list[Run], stage: Stage, zone: tzinfo) -> Period:
    rows = rows_from(map(_fields_of, runs))
    return Period(stage.start, stage.end, zone, count_kinds(rows), rows)
