"""How full the slots were, and when firings crowd together."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate, count
from math import fsum
from operator import neg, sub

from slotd.report.period import CROWDING, LEAST_WAIT, Period

HOUR = 3600.0


class Overlaps:
    """Stretches of time, asked how many of them cover a part of it."""

    def __init__(self, starts: list[float], ends: list[float]) -> None:
        self._starts, self._ends = sorted(starts), sorted(ends)

    def seconds(self, start: float, end: float) -> float:
        """Their length between two moments, added up."""
        total = 0.0
        for sign, moments in ((1, self._starts), (-1, self._ends)):
            first, last = bisect_right(moments, start), bisect_left(moments, end)
            total += sign * (last * end - first * start - fsum(moments[first:last]))
        return total

    def peak(self, start: float, end: float) -> int:
        starts, ends = self._starts, self._ends
        first, last = bisect_right(starts, start), bisect_left(starts, end)
        over = bisect_right(ends, start)
        ending = ends[over : bisect_left(ends, end)]
        ended = map(partial(bisect_right, ending), starts[first:last])
        return max([first - over, *map(sub, count(first + 1 - over), ended)])


@dataclass(slots=True)
class Hour:
    """One hour of the day, over all days."""

    hour: int
    used: float  # slots, on average
    peak: int | None  # unknown where runs that take a slot were sampled
    waiting: float  # runs held by a cap, on average


@dataclass(slots=True)
class Minute:
    """The firings that come due in one minute of the hour, over all hours."""

    minute: int
    firings: int = 0
    held: int = 0  # by a cap, whether they ran in the end or not
    skipped: int = 0
    waited: float = 0.0
    at_once: int = 0  # the most jobs that were due in one such minute
    jobs: Counter[str] = field(default_factory=Counter)


def slot_use_by_hour(period: Period) -> list[Hour]:
    if not period.rows:
        return []
    now = period.end
    busy: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    waiting: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for stride, rows in period.rows_by_stride().items():
        (starts, ends), (readies, turns) = busy[stride], waiting[stride]
        for row in rows:
            started, end = row.started, row.ended or now
            if row.slot and started and started < end:
                starts.append(started)
                ends.append(end)
            if (row.held_by or row.reason) in CROWDING:
                ready = period.back_at(row.ready) or row.ready
                if ready < (started or end):
                    readies.append(ready)
                    turns.append(started or end)
    in_use, held = ({n: Overlaps(*found) for n, found in by.items()} for by in (busy, waiting))

    def seconds(overlaps: dict[int, Overlaps], start: float, end: float) -> float:
        return sum(stride * own.seconds(start, end) for stride, own in overlaps.items())

    whole = not any(starts for stride, (starts, _) in busy.items() if stride > 1)
    hours: dict[int, Hour] = {}
    lengths: dict[int, float] = defaultdict(float)
    start = period.start
    while start < now:
        local = period.local(start)
        end = min(start // 60 * 60 - local.minute * 60 + HOUR, now)
        hour = hours.setdefault(local.hour, Hour(local.hour, 0, 0 if whole else None, 0))
        hour.used += seconds(in_use, start, end)
        hour.waiting += seconds(held, start, end)
        if hour.peak is not None and 1 in in_use:
            hour.peak = max(hour.peak, in_use[1].peak(start, end))
        lengths[local.hour] += end - start
        start = end
    for number, hour in hours.items():
        hour.used = round(abs(hour.used) / lengths[number], 3)
        hour.waiting = round(abs(hour.waiting) / lengths[number], 3)
    return [hours[number] for number in sorted(hours)]


def firings_by_minute(period: Period) -> list[Minute]:
    """The firings that took a slot, or that a cap held."""
    minutes = [Minute(number) for number in range(60)]
    offset = period.local(period.end).utcoffset()
    shift = int(offset.total_seconds()) // 60 if offset else 0
    for stride, rows in period.rows_by_stride().items():
        jobs_due: dict[float, list[str]] = defaultdict(list)
        for row in rows:
            held = (row.held_by or row.reason) in CROWDING
            if row.attempt > 1 or row.count > 1 or not (held or (row.slot and row.started)):
                continue
            if held and period.back_at(row.due):
                continue  # it met the crowd that follows a wake, not that of its own minute
            jobs_due[row.due // 60].append(row.job)
            if held:
                wait = (row.started or row.ended or period.end) - row.ready
                skipped = row.state == "skipped"
                if skipped or wait >= LEAST_WAIT:
                    minute = minutes[(int(row.due // 60) + shift) % 60]
                    minute.held += stride
                    minute.waited += stride * wait
                    minute.skipped += stride * skipped
        all_due: dict[int, list[str]] = defaultdict(list)
        for number, jobs in jobs_due.items():
            minute = minutes[(int(number) + shift) % 60]
            all_due[minute.minute] += jobs
            if len(jobs) > minute.at_once:
                minute.at_once = max(minute.at_once, len(set(jobs)))
        for index, jobs in all_due.items():
            minutes[index].firings += stride * len(jobs)
            minutes[index].jobs.update(jobs)
    return minutes


def pile_ups(minutes: list[Minute]) -> list[Minute]:
    """The minutes that stand out from the rest and in which runs were held, fullest first."""
    mean = sum(minute.firings for minute in minutes) / len(minutes)
    crowded = (m for m in minutes if m.at_once >= 3 and m.held and m.firings >= 2 * mean)
    return sorted(crowded, key=lambda minute: (-minute.firings, -minute.held))


def peak_memory(period: Period) -> int | None:
    """The most that overlapping runs can have used together: the sum of their own peaks."""
    if period.strides:
        return None
    rows = [row for row in period.rows if row.memory and row.started and row.ended]
    sizes = [row.memory or 0 for row in rows]
    # Ends come first, so that a run that starts as another ends is not added to it.
    changes = [*map(neg, sizes), *sizes]
    moments = [row.ended or 0 for row in rows] + [row.started or 0 for row in rows]
    in_order = sorted(range(len(moments)), key=moments.__getitem__)
    return max(accumulate(map(changes.__getitem__, in_order)), default=None)
