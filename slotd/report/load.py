"""How full the slots were, and when firings crowd together."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate

from slotd.core.run import State
from slotd.report.period import CROWDING, LEAST_WAIT, Period

HOUR = 3600.0


class Overlaps:
    """Stretches of time, asked how many of them cover a moment."""

    def __init__(self, stretches: list[tuple[float, float]]) -> None:
        self._starts = sorted([start for start, _ in stretches])
        self._ends = sorted([end for _, end in stretches])
        self._start_sums = [0.0, *accumulate(self._starts)]
        self._end_sums = [0.0, *accumulate(self._ends)]

    def seconds_before(self, moment: float) -> float:
        begun, over = bisect_left(self._starts, moment), bisect_left(self._ends, moment)
        return (begun - over) * moment - self._start_sums[begun] + self._end_sums[over]

    def peak(self, start: float, end: float) -> int:
        starts, ends = self._starts, self._ends
        first, last = bisect_right(starts, start), bisect_left(starts, end)
        later = [n + 1 - bisect_right(ends, starts[n]) for n in range(first, last)]
        return max([first - bisect_right(ends, start), *later])


@dataclass(slots=True)
class Hour:
    """One hour of the day, over all days."""

    hour: int
    used: float  # slots, on average
    peak: int | None  # unknown from a sample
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
    # Times count from the start, so that sums of many of them keep their precision.
    origin, now = period.start, period.end
    busy: dict[int, list[tuple[float, float]]] = defaultdict(list)
    waiting: dict[int, list[tuple[float, float]]] = defaultdict(list)
    for row in period.rows:
        stride, end = period.strides.get(row.job, 1), row.ended or now
        if row.slot and row.started is not None and row.started < end:
            busy[stride].append((row.started - origin, end - origin))
        if (row.held_by or row.reason) in CROWDING and row.ready < (row.started or end):
            waiting[stride].append((row.ready - origin, (row.started or end) - origin))
    in_use, held = ({n: Overlaps(found) for n, found in by.items()} for by in (busy, waiting))

    def seconds(overlaps: dict[int, Overlaps], start: float, end: float) -> float:
        parts = overlaps.items()
        return sum(n * (o.seconds_before(end) - o.seconds_before(start)) for n, o in parts)

    hours: dict[int, Hour] = {}
    lengths: dict[int, float] = defaultdict(float)
    moment = origin
    while moment < now:
        local = period.local(moment)
        following = min(int(moment) - local.minute * 60 - local.second + HOUR, now)
        start, end = moment - origin, following - origin
        hour = hours.setdefault(local.hour, Hour(local.hour, 0, None if period.strides else 0, 0))
        hour.used += seconds(in_use, start, end)
        hour.waiting += seconds(held, start, end)
        if hour.peak is not None and in_use:
            hour.peak = max(hour.peak, in_use[1].peak(start, end))
        lengths[local.hour] += end - start
        moment = following
    for number, hour in hours.items():
        hour.used = round(abs(hour.used) / lengths[number], 3)
        hour.waiting = round(abs(hour.waiting) / lengths[number], 3)
    return [hours[number] for number in sorted(hours)]


def firings_by_minute(period: Period) -> list[Minute]:
    """Jobs that take no slot count only when a cap held them."""
    minutes = [Minute(number) for number in range(60)]
    offset = period.local(period.end).utcoffset()
    shift = int(offset.total_seconds()) // 60 if offset else 0
    jobs_due: dict[int, list[str]] = defaultdict(list)
    for row in period.rows:
        held = (row.held_by or row.reason) in CROWDING
        if row.attempt > 1 or row.count > 1 or not (row.slot or held):
            continue
        number = int(row.due // 60) + shift
        jobs_due[number].append(row.job)
        minute, stride = minutes[number % 60], period.strides.get(row.job, 1)
        minute.firings += stride
        if held:
            wait = (row.started or row.ended or period.end) - row.ready
            if wait >= LEAST_WAIT or row.state == State.SKIPPED:
                minute.held += stride
                minute.waited += stride * wait
                minute.skipped += stride * (row.state == State.SKIPPED)
    for number, jobs in jobs_due.items():
        minute = minutes[number % 60]
        minute.at_once = max(minute.at_once, len(set(jobs)))
        minute.jobs.update(jobs)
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
    changes: dict[float, int] = defaultdict(int)
    for row in period.rows:
        if row.memory and row.started and row.ended and row.started < row.ended:
            changes[row.started] += row.memory
            changes[row.ended] -= row.memory
    return max(accumulate(map(changes.__getitem__, sorted(changes))), default=None)
