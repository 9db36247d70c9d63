"""Figures as words and tables, the same on a terminal and in the page."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from slotd.core.plan import Plan
from slotd.core.run import State
from slotd.core.tally import WORRYING_SKIP_RATE
from slotd.records import TROUBLE
from slotd.report.advice import percent
from slotd.report.summary import Figures, Samples, Summary
from slotd.text import listing, plural, size, span

if TYPE_CHECKING:
    from slotd.report.machine import MemoryUse

MOST_JOBS = 200
WORRYING_SHARE = 0.1  # of runs that end badly
_BAR_WIDTH = 24
_SPAN_WORDS = {"sleep": "asleep", "down": "down", "pause": "paused", "quota": "a quota held"}


class Table(NamedTuple):
    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    troubled: Sequence[bool] = ()
    note: str = ""


class Trial(NamedTuple):
    """One simulation among those that are shown side by side."""

    label: str
    plan: Plan
    summary: Summary


def headline(summary: Summary) -> list[str]:
    total, tally = summary.total, summary.total.tally
    if not total.runs:
        return ["No runs."]
    states = ", ".join(f"{count:,} {state}" for state, count in total.states.most_common())
    apart = [f"{tally.paused:,} paused or disabled"] * bool(tally.paused)
    apart += [f"{tally.missed:,} missed asleep or down"] * bool(tally.missed)
    rate = f"Skip rate {percent(tally.skip_rate)}"
    rate += f" ({tally.skipped:,} of {plural(tally.ran + tally.skipped, 'firing')})"
    rate += f", not counting {listing(apart)}" if apart else ""
    lines = [f"{plural(total.runs, 'run')}: {states}.", f"{rate}."]
    spent = {word: summary.seconds_in(kind) for kind, word in _SPAN_WORDS.items()}
    if times := [f"{word} for {span(seconds)}" for word, seconds in spent.items() if seconds >= 1]:
        lines.append(f"{listing(times).capitalize()}.")
    if strides := summary.period.strides:
        lines.append(
            f"Outcomes are counted exactly. The other figures of {plural(len(strides), 'busy job')}"
            f" come from a sample of their runs, down to 1 in {max(strides.values()):,}."
        )
    return lines


def _shown(samples: Samples, figure: str, unit: Callable[[float], str] = span) -> str:
    # A total or a maximum needs no sorting.
    source = samples if figure in ("total", "max") else samples.spread
    return unit(getattr(source, figure)) if source else "-"


def _wait(seconds: float) -> str:
    return span(round(seconds))


def _count(number: int) -> str:
    return f"{number:,}" if number else "-"


def _is_troubled(figures: Figures) -> bool:
    bad = sum(figures.states[state] for state in TROUBLE)
    return figures.tally.skip_rate > WORRYING_SKIP_RATE or bad > WORRYING_SHARE * figures.runs


def _outcomes(title: str, noun: str, total: Figures, owners: list[tuple[str, Figures]]) -> Table:
    """Columns that would be empty for every row are left out."""
    states = [state for state in State if total.states[state] and state != State.SKIPPED]
    states.sort(key=lambda state: state in (State.WAITING, State.RUNNING))
    columns: dict[str, Callable[[Figures], str]] = {}
    if total.states[State.SKIPPED]:
        columns["skipped"] = lambda own: _count(own.states[State.SKIPPED])
        columns["rate"] = lambda own: percent(own.tally.skip_rate) if own.tally.skipped else "-"
    columns["wait"] = lambda own: _shown(own.waits, "median", _wait)
    columns["max wait"] = lambda own: _shown(own.waits, "max", _wait)
    columns["takes"] = lambda own: _shown(own.durations, "median")
    columns["at most"] = lambda own: _shown(own.durations, "max")
    if total.cpu:
        columns["CPU"] = lambda own: _shown(own.cpu, "total")
    if total.memory:
        columns["memory"] = lambda own: _shown(own.memory, "max", size)
    rows = [
        [name, *(_count(own.states[s]) for s in states), *(cell(own) for cell in columns.values())]
        for name, own in owners
    ]
    return Table(title, [noun, *states, *columns], rows, [_is_troubled(own) for _, own in owners])


def by_job(summary: Summary, only_losing: bool = False) -> Table:
    title = "Jobs that lose runs" if only_losing else "By job"
    jobs = sorted(summary.jobs.items(), key=lambda item: item[0])
    if only_losing:
        jobs = [(name, own) for name, own in jobs if own.skips or own.states[State.TIMEOUT]]
    if len(jobs) <= MOST_JOBS:
        return _outcomes(title, "job", summary.total, jobs)
    jobs.sort(key=lambda item: item[1].states[State.OK] - item[1].runs)
    note = f"These had most trouble; --json lists the other {len(jobs) - MOST_JOBS:,} too."
    return _outcomes(title, "job", summary.total, jobs[:MOST_JOBS])._replace(note=note)


def by_group(summary: Summary) -> Table:
    groups = [(name or "(none)", own) for name, own in summary.groups_in_order()]
    return _outcomes("By group", "group", summary.total, groups if any(summary.groups) else [])


def by_reason(summary: Summary) -> Table:
    rows = [
        [reason, _count(skipped)]
        + ([_count(waits.runs), span(waits.median), span(waits.max)] if waits else ["-"] * 3)
        for reason, skipped, waits in summary.reasons()
    ]
    return Table("By reason", ("reason", "skipped", "delayed", "wait", "max wait"), rows)


def by_hour(summary: Summary, plan: Plan | None) -> Table:
    hours = summary.hours
    full = max([plan.slots if plan else 1, *(hour.peak or hour.used for hour in hours)])
    rows = []
    for hour in hours:
        bar = "█" * round(hour.used / full * _BAR_WIDTH)
        bar = bar.ljust(round((hour.peak or 0) / full * _BAR_WIDTH), "░")
        waiting = f"{hour.waiting:.1f}" if hour.waiting >= 0.05 else "-"
        rows.append(
            [f"{hour.hour:02}:00", f"{hour.used:.1f}", _count(hour.peak or 0), waiting, bar]
        )
    title = f"Use of the {plural(plan.slots, 'slot')} by hour" if plan else "Slot use by hour"
    used = any(hour.used or hour.peak for hour in hours)
    return Table(title, ("hour", "mean", "peak", "waiting", ""), rows if used else [])


def memory(summary: Summary, use: MemoryUse) -> Table:
    users: list[tuple[str, float, str]] = []
    if summary.peak_memory:
        users.append(("slotd's runs together, at their peak", summary.peak_memory, "-"))
    peaks = {name: job.memory.max for name, job in summary.jobs.items() if job.memory}
    if peaks:
        largest = max(peaks, key=peaks.__getitem__)
        users.append((f"its largest run, of {largest}", peaks[largest], "-"))
    users += [(f"{u.name}, now", u.bytes, _count(u.processes)) for u in (use.runs, *use.others)]
    rows = [[name, size(used), f"{used / use.total:.0%}", count] for name, used, count in users]
    note = f"Processes that could not be read: {use.unreadable:,}." if use.unreadable else ""
    heading = ("who", "memory", "share", "processes")
    return Table(f"Memory, of {size(use.total)}", heading, rows, note=note)


def side_by_side(trials: Sequence[Trial]) -> Table:
    lines: dict[str, Callable[[Plan, Summary], str]] = {
        "slots": lambda plan, _: f"{plan.slots:,}",
        "reserve": lambda plan, _: f"{plan.reserve:,}",
        "stagger": lambda plan, _: span(plan.stagger),
        "runs": lambda _, s: f"{s.total.runs:,}",
        "skipped": lambda _, s: f"{s.total.states[State.SKIPPED]:,}",
        "skip rate": lambda _, s: percent(s.total.tally.skip_rate),
        "timed out": lambda _, s: f"{s.total.states[State.TIMEOUT]:,}",
        "median wait": lambda _, s: _shown(s.total.waits, "median", _wait),
        "95% wait up to": lambda _, s: _shown(s.total.waits, "p95", _wait),
        "longest wait": lambda _, s: _shown(s.total.waits, "max", _wait),
        "peak slots in use": lambda _, s: f"{s.peak_slots:,}",
    }
    rows = [[name, *(cell(t.plan, t.summary) for t in trials)] for name, cell in lines.items()]
    title = "Side by side" if len(trials) > 1 else "Result"
    return Table(title, ["", *(trial.label for trial in trials)], rows)
