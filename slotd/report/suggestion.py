"""The fewest slots, and with them the longest stagger, that lose nothing."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import NamedTuple

from slotd.core.plan import Plan
from slotd.core.run import State
from slotd.report.period import DAY
from slotd.report.simulation import Stage, play

STAGGERS = (300.0, 180.0, 120.0, 60.0, 30.0, 15.0, 10.0, 5.0)
# One slot more can lose a run that one fewer keeps, so the last few counts are each tried.
TRIED_ONE_BY_ONE = 16


class Suggestion(NamedTuple):
    slots: int
    stagger: float
    beyond_help: Counter[tuple[str, str]]  # what no slots or stagger save: by job and reason


def _losses(plan: Plan, stage: Stage, give_up_above: float = inf) -> Counter[tuple[str, str]]:
    """A run that still waits at the end is followed for up to a day, to learn its fate."""
    lost: Counter[tuple[str, str]] = Counter()
    total, waiting = 0, set()
    for now, effects in play(plan, stage, stage.end + DAY):
        for run in effects.runs.values():
            if run.due > stage.end:
                continue
            if run.state == State.WAITING:
                waiting.add(run.id)
                continue
            waiting.discard(run.id)
            if run.state == State.SKIPPED:
                lost[run.job, run.reason or "unknown"] += run.count
                total += run.count
        if total > give_up_above or (now > stage.end and not waiting):
            break
    return lost


def suggest(
    plan: Plan, stage: Stage, trying: Callable[[Plan], None] = lambda _: None
) -> Suggestion:
    fewest = plan.reserve + 1
    enough = max(fewest, plan.reserve + sum(j.slot and j.enabled for j in plan.jobs.values()))

    def losses(slots: int, stagger: float, give_up_above: float) -> Counter[tuple[str, str]]:
        trying(changed := replace(plan, slots=slots, stagger=stagger))
        return _losses(changed, stage, give_up_above)

    beyond_help, best_gap = losses(enough, 0, inf), 0.0
    # Where a group's max or a lock is what loses runs, a stagger can help though no slot does.
    for gap in STAGGERS:
        least = beyond_help.total()
        if least and (lost := losses(enough, gap, least - 1)).total() < least:
            beyond_help, best_gap = lost, gap

    def holds(slots: int, stagger: float = best_gap) -> bool:
        # A run saved in one job is no excuse for one lost in another.
        lost = losses(slots, stagger, beyond_help.total())
        excused = {job for job, _ in beyond_help}
        return lost.total() <= beyond_help.total() and all(job in excused for job, _ in lost)

    while enough - fewest > TRIED_ONE_BY_ONE:
        middle = (fewest + enough) // 2
        fewest, enough = (fewest, middle) if holds(middle) else (middle + 1, enough)
    slots = next((slots for slots in range(fewest, enough) if holds(slots)), enough)
    return Suggestion(slots, next((gap for gap in STAGGERS if holds(slots, gap)), 0.0), beyond_help)
