"""Crowded minutes, found by trying the coming weeks on the real core."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from typing import NamedTuple

from slotd.core.plan import Job, Plan
from slotd.core.run import Reason, Run, State
from slotd.report.period import DAY
from slotd.report.simulation import Stage, play

_HORIZON = 32 * DAY
_LEAST_BUDGET = 3000  # records; a busy file is tried for less than the horizon
_UNKNOWN_DURATION = 1.0
_FREQUENT = 600.0
_CAPS = {
    Reason.GLOBAL_LIMIT: "the slots",
    Reason.GROUP_LIMIT: "the group's max",
    Reason.QUOTA_LIMIT: "the quota's max",
    Reason.LOCK: "a lock",
    Reason.STAGGER: "the stagger",
}


class PileUp(NamedTuple):
    minute: float
    due: int  # firings in that minute
    held: list[str]  # the jobs that a cap held
    cap: str


class Crowding(NamedTuple):
    losses: list[PileUp]  # for each kind of cap, the minute in which most firings expired
    longest_queue: PileUp | None  # the minute in which most firings had to wait


def _matters(job: Job, usual: float | None, zone: tzinfo, now: float) -> bool:
    first = job.timetable.next_after(now, zone, now) if job.enabled else None
    if first is None:
        return False
    # A frequent job of unknown length would use up the budget and tell nothing.
    second = job.timetable.next_after(first, zone, now)
    return usual is not None or second is None or second - first >= _FREQUENT


def _rehearse(plan: Plan, durations: Mapping[str, float], zone: tzinfo, now: float) -> list[Run]:
    usual = {name: durations.get(name, _UNKNOWN_DURATION) for name in plan.jobs}
    stage = Stage(now, now + _HORIZON, zone, usual)
    runs: dict[int, Run] = {}
    for _, effects in play(plan, stage, stage.end):
        runs.update(effects.runs)
        if len(runs) >= _LEAST_BUDGET + 2 * len(plan.jobs):
            break
    return list(runs.values())


def crowding(plan: Plan, durations: Mapping[str, float], zone: tzinfo, now: float) -> Crowding:
    jobs = {
        name: replace(job, on_start=False, retries=0)
        for name, job in plan.jobs.items()
        if _matters(job, durations.get(name), zone, now)
    }
    due: Counter[float] = Counter()
    lost: dict[str, dict[float, list[str]]] = defaultdict(lambda: defaultdict(list))
    queued: dict[tuple[float, str], list[str]] = defaultdict(list)
    for run in _rehearse(replace(plan, jobs=jobs), durations, zone, now):
        minute = run.due // 60 * 60
        due[minute] += 1
        if run.state == State.SKIPPED and run.reason in _CAPS:
            lost[_CAPS[Reason(run.reason)]][minute].append(run.job)
        elif run.held_by in _CAPS and run.held_by != Reason.STAGGER:
            queued[minute, _CAPS[Reason(run.held_by)]].append(run.job)

    losses = []
    for cap, minutes in lost.items():
        minute, held = max(minutes.items(), key=lambda item: len(item[1]))
        losses.append(PileUp(minute, due[minute], list(dict.fromkeys(held)), cap))
    queues = (PileUp(minute, due[minute], held, cap) for (minute, cap), held in queued.items())
    return Crowding(losses, max(queues, key=lambda queue: len(queue.held), default=None))
