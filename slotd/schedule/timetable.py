"""When a job is due. Moments are seconds since the epoch, and nothing here reads a clock."""

from collections.abc import Collection, Sequence
from datetime import tzinfo
from functools import lru_cache
from hashlib import blake2b
from math import gcd
from typing import NamedTuple

from slotd.schedule.calendar import LAST_MOMENT, Calendar
from slotd.schedule.cron import parse_cron
from slotd.schedule.days import ALL_WEEKDAYS, DayRule
from slotd.schedule.pattern import Grid, Trigger
from slotd.schedule.times import Times


class Firings(NamedTuple):
    count: int  # type: ignore[assignment]
    first: float | None
    previous: float | None  # the one before `latest`
    latest: float | None


_NO_FIRINGS = Firings(0, None, None, None)


@lru_cache(maxsize=2048)
def _shared_calendar(cron: tuple[str, ...], at: tuple[int, ...], weekdays: int) -> Calendar | None:
    triggers = [parse_cron(expression) for expression in cron]
    if at and weekdays:
        triggers.append(Trigger(DayRule(weekdays=weekdays), Times.of(at)))
    return Calendar(triggers) if triggers else None


def _steps_until(moment: float, anchor: float, every: float) -> int:
    """How many interval firings are due by `moment`, whatever the rounding of the division."""
    steps = int((moment - anchor) // every)
    if anchor + (steps + 1) * every <= moment:
        steps += 1
    elif anchor + steps * every > moment:
        steps -= 1
    return max(steps, 0)


def _whole_seconds(anchor: float, every: float) -> Grid | None:
    """The interval firings that fall on whole seconds, and so can meet the calendar's."""
    milliseconds = round(every * 1000)
    cycle = 1000 // gcd(milliseconds, 1000)
    for steps in range(1, cycle + 1):
        due = float(anchor + steps * every)
        if due.is_integer():
            return Grid(int(due), milliseconds * cycle // 1000)
    return None


class Timetable:
    """A job's triggers. Immutable, and equal to any other that means the same.

    `anchor` is when the interval began: it is due at `anchor + k * every` for k from 1.
    `floor` is the highest wall time reached before the system's zone changed: fixed times fire
    only above it.
    """

    __slots__ = ("_calendar", "_every", "_key")

    def __init__(
        self,
        cron: Sequence[str] = (),
        at: Sequence[int] = (),
        days: Collection[int] | None = None,
        every: float | None = None,
    ) -> None:
        weekdays = ALL_WEEKDAYS if days is None else sum({1 << day % 7 for day in days})
        self._calendar = _shared_calendar(tuple(cron), tuple(at), weekdays)
        self._every = None if every is None else float(every)
        self._key = None if self._calendar else ""

    @property
    def every(self) -> float | None:
        return self._every

    @property
    def calendar_key(self) -> str:
        """Stands for the meaning of `cron`, `at` and `days`. It is stored: keep it stable."""
        if self._key is None:
            assert self._calendar
            text = "|".join(
                ";".join(f"{times.minutes:x},{list(times.odd)},{days:x}" for times, days in parts)
                for parts in self._calendar.meaning
            )
            self._key = blake2b(text.encode(), digest_size=10).hexdigest()
        return self._key

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Timetable):
            return NotImplemented
        return self._meaning() == other._meaning()

    def __hash__(self) -> int:
        return hash(self._meaning())

    def __repr__(self) -> str:
        return f"<Timetable {self.describe()}>"

    def _meaning(self) -> object:
        return self._every, self._calendar and self._calendar.meaning

    def next_after(
        self, after: float, zone: tzinfo, anchor: float, floor: float | None = None
    ) -> float | None:
        due = self._calendar.next_after(after, zone, floor) if self._calendar else None
        if self._every is None:
            return due
        interval_due = anchor + (_steps_until(after, anchor, self._every) + 1) * self._every
        if interval_due > LAST_MOMENT:
            return due
        return interval_due if due is None or interval_due < due else due

    def between(
        self, after: float, until: float, zone: tzinfo, anchor: float, floor: float | None = None
    ) -> Firings:
        """The firings due later than `after`, up to and at `until`, without visiting each."""
        first = self.next_after(after, zone, anchor, floor)
        if first is None or first > until:
            return _NO_FIRINGS
        second = self.next_after(first, zone, anchor, floor)
        if second is None or second > until:
            return Firings(1, first, None, first)

        count, grid, latest = 0, None, set[float]()
        if every := self._every:
            before, last = _steps_until(after, anchor, every), _steps_until(until, anchor, every)
            count = last - before
            latest = {anchor + steps * every for steps in (last - 1, last) if steps > before}
            grid = _whole_seconds(anchor, every) if self._calendar and count else None
        if self._calendar:
            # The grid reaches back before the anchor, where the interval was not yet due.
            split = min(max(after, anchor), until) if grid else after
            for start, end, off in ((after, split, None), (split, until, grid)):
                found, last_two = self._calendar.tally(start, end, zone, floor, off)
                count += found
                latest.update(last_two)
        return Firings(count, first, *sorted(latest)[-2:])

    def on_calendar(self, due: float, zone: tzinfo, floor: float | None = None) -> bool:
        """Whether `cron` or `at` gives this due time."""
        if not self._calendar or due % 1:
            return False
        return self._calendar.next_after(due - 1, zone, floor) == due

    def fixed_between(self, wall_after: float, wall_until: float) -> bool:
        """Whether a fixed time is later than `wall_after` and no later than `wall_until`."""
        return bool(self._calendar and self._calendar.fixed_between(wall_after, wall_until))

    def describe(self) -> str:
        from slotd.schedule.words import describe

        return describe(self._calendar.triggers if self._calendar else (), self._every)
