"""What to change, with the numbers that say so."""

from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

from slotd.core.plan import Plan
from slotd.core.run import Reason, State
from slotd.core.tally import WORRYING_SKIP_RATE
from slotd.report.summary import Summary
from slotd.text import listing, plural, span

NEAR_TIMEOUT = 0.8
MOST_OF_A_KIND = 3
FAILING_SHARE = 0.5
LEAST_FAILURES = 3

_REMEDIES: dict[str, str] = {
    Reason.GLOBAL_LIMIT: "`slotctl simulate --suggest` finds the slots that would be enough",
    Reason.GROUP_LIMIT: "Raise the group's `max`, or spread its due times",
    Reason.QUOTA_LIMIT: "Raise the quota's `max`, or spread its due times",
    Reason.LOCK: "Spread the jobs that share a lock, or raise their `max_late`",
    Reason.STAGGER: "Shorten the `stagger`, or raise `max_late`",
    Reason.OVERLAP: "Runs outlast the gap between firings: widen it, or set `overlap: queue`",
    Reason.QUOTA: "Run less on that quota, or raise `max_late` so that runs outlast the hold",
    Reason.CATCH_UP: "Raise `max_late`, so that runs last until their turn to catch up",
    Reason.CONDITION: "Look at `needs` and `when`; `slotctl why JOB` says which is unmet",
}


class Advice(NamedTuple):
    kind: str
    finding: str
    remedy: str
    jobs: list[str]

    @property
    def text(self) -> str:
        return f"{self.finding}. {self.remedy}."


def percent(share: float) -> str:
    # A rounded figure must not hide the one skip in ten thousand.
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}".replace(".0%", "%")


def advise(summary: Summary, plan: Plan | None) -> list[Advice]:
    """Without a plan, what needs its timeouts and its reserve is left out."""
    found = [*_skips(summary), *_failures(summary), *_pile_ups(summary, plan)]
    return [*found, *_timeouts(summary, plan), *_reserve(summary, plan)] if plan else found


def _skips(summary: Summary) -> Iterator[Advice]:
    worst = sorted(
        (name for name, job in summary.jobs.items() if job.tally.skip_rate > WORRYING_SKIP_RATE),
        key=lambda name: (-summary.jobs[name].tally.skip_rate, name),
    )
    if not worst:
        return
    rates = listing((f"{n} ({percent(summary.jobs[n].tally.skip_rate)})" for n in worst), 4)
    tally = summary.total.tally
    if tally.skip_rate > WORRYING_SKIP_RATE:
        [(reason, count)] = summary.total.lost.most_common(1)
        finding = (
            f"The skip rate is {percent(tally.skip_rate)}: {tally.skipped:,} of"
            f" {plural(tally.ran + tally.skipped, 'firing')}, {count:,} for {reason}."
            f" It is highest for {rates}"
        )
    else:
        [(reason, count)] = summary.jobs[worst[0]].lost.most_common(1)
        finding = (
            f"The skip rate is above {percent(WORRYING_SKIP_RATE)} for {rates};"
            f" {worst[0]} lost {plural(count, 'run')} to {reason}"
        )
    remedy = _REMEDIES.get(reason, f"`slotctl why {worst[0]}` tells what held it")
    yield Advice("skip-rate", finding, remedy, worst)


def _failures(summary: Summary) -> Iterator[Advice]:
    failing = {}
    for name, job in summary.jobs.items():
        failed = job.states[State.FAILED]
        ended = failed + job.states[State.OK] + job.states[State.TIMEOUT]
        if failed >= max(LEAST_FAILURES, ended * FAILING_SHARE):
            failing[name] = failed, ended
    if names := sorted(failing, key=lambda name: (-failing[name][0], name)):
        counts = listing((f"{n} ({failing[n][0]:,} of {failing[n][1]:,})" for n in names), 4)
        remedy = f"`slotctl logs {names[0]}` shows the output"
        yield Advice("failures", f"Half of the runs or more failed for {counts}", remedy, names)


def _pile_ups(summary: Summary, plan: Plan | None) -> Iterator[Advice]:
    intervals = {name for name, job in plan.jobs.items() if job.timetable.every} if plan else set()
    told_of_intervals = False
    for place, pile in enumerate(summary.pile_ups[:MOST_OF_A_KIND]):
        jobs = sorted(pile.jobs, key=lambda name: (-pile.jobs[name], name))
        skipped = f", and {pile.skipped:,} of those were skipped" if pile.skipped else ""
        finding = (
            f"Jobs pile up at minute {pile.minute}: up to {pile.at_once:,} are due at once."
            f" Of {plural(pile.firings, 'firing')}, {pile.held:,} waited,"
            f" {span(pile.waited / pile.held)} on average{skipped}"
        )
        quiet = f", such as {_quietest_minute(summary)}," if place == 0 else ""
        remedy = f"Move some of {listing(jobs, 3)} to other minutes{quiet} or give them `jitter`"
        if intervals.issuperset(jobs[:3]):
            # They have no minute to move, and meet again in every minute that they come to.
            if told_of_intervals:
                continue
            told_of_intervals = True
            remedy = f"The intervals of {listing(jobs, 3)} run in step: give them `jitter`"
        yield Advice("pile-up", finding, remedy, jobs)


def _quietest_minute(summary: Summary) -> int:
    """The minute with the fewest firings near it."""

    def crowd(number: int) -> float:
        gaps = ((m.firings, abs(m.minute - number)) for m in summary.minutes)
        return sum(firings / (1 + min(gap, 60 - gap)) for firings, gap in gaps)

    return min(range(60), key=crowd)


def _timeouts(summary: Summary, plan: Plan) -> Iterator[Advice]:
    tight = []
    for name, figures in summary.jobs.items():
        timeout = plan.jobs[name].limits.timeout if name in plan.jobs else None
        if timeout:
            usual, stopped = figures.durations.spread, figures.states[State.TIMEOUT]
            often = stopped > 0.05 * (stopped + figures.states[State.OK])
            if often or (usual and usual.p95 >= NEAR_TIMEOUT * timeout):
                tight.append((stopped, usual.p95 / timeout if usual else 1, name, timeout, usual))
    tight.sort(key=lambda found: (-found[0], -found[1], found[2]))
    for stopped, _, name, timeout, usual in tight[:MOST_OF_A_KIND]:
        facts = []
        if usual:
            median, longest = span(usual.median), span(usual.max)
            most = f", and up to {longest}" if longest != median else ""
            facts.append(f"it usually takes {median} ({usual.median / timeout:.0%} of it){most}")
        if stopped:
            facts.append(f"{plural(stopped, 'run')} timed out")
        if usual and usual.p95 >= NEAR_TIMEOUT * timeout:
            remedy = f"Raise `timeout` to about {span(_rounded_up(max(2 * usual.p95, usual.max)))}"
        else:
            remedy = f"See in `slotctl logs {name}` whether it hangs or needs more time"
        finding = f"The timeout of {name} is {span(timeout)}: {'; '.join(facts)}"
        yield Advice("timeout", finding, remedy, [name])
    if rest := [name for _, _, name, _, _ in tight[MOST_OF_A_KIND:]]:
        finding = f"The timeout is also tight for {listing(rest)}"
        yield Advice("timeout", finding, "Compare it with the durations by job", rest)


def _rounded_up(seconds: float) -> float:
    step = 300 if seconds > 600 else 60 if seconds > 60 else 5
    return ceil(seconds / step) * step


def _reserve(summary: Summary, plan: Plan) -> Iterator[Advice]:
    reserved = [name for name, group in plan.groups.items() if group.reserved]
    runs = sum(summary.groups[name].runs for name in reserved if name in summary.groups)
    peak = summary.peak_slots
    unused = not runs if peak is None else 0 < peak <= plan.slots - plan.reserve
    if not (plan.reserve and unused):
        return
    facts = [f"reserved groups had {plural(runs, 'run')}"]
    if peak:
        facts.append(f"at most {peak} of {plan.slots} slots were in use")
    waits = summary.waits_by_reason.get(Reason.GLOBAL_LIMIT)
    spread = waits.spread if waits else None
    held = summary.total.skips[Reason.GLOBAL_LIMIT] + (spread.runs if spread else 0)
    facts.append(f"{plural(held, 'run')} waited for a slot")
    remedy = "`reserve: 0` would free it for them" if held else "So far that costs nothing"
    finding = f"The reserve of {plural(plan.reserve, 'slot')} was never used: {listing(facts)}"
    yield Advice("reserve", finding, remedy, [])
