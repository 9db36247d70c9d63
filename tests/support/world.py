"""The core on a virtual clock, with a disk that holds what the real store would."""

import textwrap
from datetime import datetime
from zoneinfo import ZoneInfo

from slotd.config.load import parse_plan
from slotd.core.memory import Ledger, Memory
from slotd.core.pauses import Pause
from slotd.core.run import Outcome
from slotd.core.scheduler import Scheduler
from slotd.store import codec

MINUTE, HOUR, DAY = 60, 3600, 86400
MONDAY = datetime.fromisoformat("2027-01-04T00:00:00+00:00").timestamp()


def at(text, day=0):
    """A UTC time of day in the week that starts on MONDAY, or an ISO time."""
    if "T" in text:
        return datetime.fromisoformat(text).timestamp()
    parts = [*map(float, text.split(":")), 0]
    return MONDAY + day * DAY + parts[0] * HOUR + parts[1] * MINUTE + parts[2]


def plan_of(text):
    return parse_plan(textwrap.dedent(text).encode(), "/jobs.yaml")


class World:
    """`behave(run)` gives (seconds, state) or (seconds, state, reset), or None to run on."""

    def __init__(self, plan, now=MONDAY, zone="UTC", behave=lambda run: (10, "ok")):
        self.plan = plan_of(plan) if isinstance(plan, str) else plan
        self.now, self.zone, self.boot = now, ZoneInfo(zone), "first"
        self.behave = behave
        self.unmet = lambda job: None
        self.records, self.checks, self.not_rerun, self.endings = {}, [], [], {}
        self.on_step = lambda effects: None
        self._rows, self._marks, self._ledger = {}, {}, None
        self.start()

    def start(self, later=0):
        """Start a daemon from what is on disk, as after a crash."""
        self.now += later
        memory = Memory(
            codec.ledger_from(self._ledger) if self._ledger else Ledger(),
            {job: codec.mark_from(mark) for job, mark in self._marks.items() if mark},
            [codec.run_from(row) for row in self._rows.values()],
            max(self.records, default=0),
        )
        self.core = Scheduler(self.plan, self.zone, self.now, self.boot, memory)
        self.core.advance(self.now)
        self.core.set_zone(self.zone)
        self.records |= {run.id: run for run in memory.unfinished}
        self.settle()

    def settle(self):
        while True:
            for run_id in [n for n, outcome in self.endings.items() if outcome.ended <= self.now]:
                self.core.finished(self.records[run_id], self.endings.pop(run_id))
            effects = self.core.step()
            self._store(effects)
            self.on_step(effects)
            for run, _ in effects.starts:
                if ending := self.behave(run):
                    seconds, state, *reset = ending
                    outcome = Outcome(state, self.now + seconds, reset=reset[0] if reset else None)
                    self.endings[run.id] = outcome
            for job in effects.checks:
                self.checks.append((self.now, job.name))
                self.core.checked(job.name, self.unmet(job))
            self.wake_at = effects.wake_at
            if not effects.checks:
                return self

    def until(self, moment):
        while self.now < moment:
            coming = [moment, *(outcome.ended for outcome in self.endings.values())]
            if self.wake_at is not None:
                assert self.wake_at > self.now, "the core asked to be woken in the past"
                coming.append(self.wake_at)
            self.set_clock(min(coming))
        return self

    def wait(self, seconds):
        return self.until(self.now + seconds)

    def set_clock(self, moment):
        self.now = moment
        self.core.advance(moment)
        return self.settle()

    def sleep_until(self, moment, zone=None):
        for run_id, outcome in self.endings.items():
            self.endings[run_id] = outcome._replace(ended=outcome.ended + moment - self.now)
        self.core.woke(moment, self.now)
        self.now = moment
        self.core.advance(moment)
        return self.move_to(zone) if zone else self.settle()

    def move_to(self, zone):
        self.zone = ZoneInfo(zone)
        self.core.set_zone(self.zone)
        return self.settle()

    def edit(self, plan):
        self.plan = plan_of(plan) if isinstance(plan, str) else plan
        self.core.configure(self.plan)
        return self.settle()

    def pause(self, name=None, scope="job", **terms):
        self.core.pause([Pause(scope if name else "all", name, self.now, **terms)])
        return self.settle()

    def resume(self, catch_up=False):
        self.core.resume(self.core.book.pauses.all(), catch_up)
        return self.settle()

    def run(self, job, force=False):
        run = self.core.run_by_hand(self.plan.jobs[job], force)
        self.settle()
        return run

    def finish(self, run, state="ok", reset=None):
        self.endings[run.id] = Outcome(state, self.now, reset=reset)
        return self.settle()

    def runs(self, job=None):
        return [run for _, run in sorted(self.records.items()) if job in (None, run.job)]

    def story(self, job):
        return [(run.state, run.reason) if run.reason else run.state for run in self.runs(job)]

    def starts(self, job=None):
        return sorted(run.started for run in self.runs(job) if run.started is not None)

    def _store(self, effects):
        self.not_rerun += effects.not_rerun
        for run in effects.runs.values():
            self.records[run.id] = run
            self._rows[run.id] = codec.row_of(run)
            if run.ended is not None:
                del self._rows[run.id]
        self._marks |= {job: mark and codec.encode(mark) for job, mark in effects.marks.items()}
        if effects.ledger:
            self._ledger = codec.encode(effects.ledger)
