"""Triggers on a wall clock that never jumps.

A wall time is whole seconds since 1970-01-01 00:00 on that clock. Ranges leave out their end.
"""

from collections.abc import Iterable
from math import gcd
from typing import NamedTuple

from slotd.schedule.days import DAY, DayRule, day_bits, day_set, first_day
from slotd.schedule.times import Times, comb


class Trigger(NamedTuple):
    days: DayRule
    times: Times
    fixed: bool = True  # False: the minute or hour field starts with `*`


class Grid(NamedTuple):
    """The whole seconds `phase` plus any multiple of `step`."""

    phase: int
    step: int


def _disjoint(triggers: dict[DayRule, Times]) -> tuple[tuple[Times, int], ...]:
    """Each set of times with the day set that has exactly those: one form for one meaning."""
    parts: dict[Times, int] = {}
    for rule, times in triggers.items():
        unclaimed = days = day_set(rule)
        split: dict[Times, int] = {}
        for known_times, known_days in parts.items():
            if only_known := known_days & ~days:
                split[known_times] = split.get(known_times, 0) | only_known
            if shared := known_days & days:
                both = known_times.union(times)
                split[both] = split.get(both, 0) | shared
                unclaimed &= ~shared
        if unclaimed:
            split[times] = split.get(times, 0) | unclaimed
        parts = split
    return tuple(sorted(parts.items()))


def _count(times: Times, bits: int, length: int, start_second: int, end_second: int) -> int:
    """Firings on the days in `bits`, less those outside the range on its first and last day."""
    count = bits.bit_count() * times.total()
    if bits & 1:
        count -= times.count_before(start_second)
    if bits >> length - 1:
        count -= times.total() - times.count_before(end_second)
    return count


class Pattern:
    """The wall times of some triggers, with equal times counted once."""

    __slots__ = ("parts", "times_by_rule")

    def __init__(self, triggers: Iterable[Trigger]) -> None:
        self.times_by_rule: dict[DayRule, Times] = {}
        for days, times, _ in triggers:
            known = self.times_by_rule.get(days)
            self.times_by_rule[days] = known.union(times) if known else times
        self.parts = _disjoint(self.times_by_rule)

    def first(self, start: int, end: int) -> int | None:
        today, second = divmod(start, DAY)
        found = end
        for rule, times in self.times_by_rule.items():
            time = times.first_from(second)
            if time is not None and first_day(rule, today) == today:
                found = min(found, today * DAY + time)
            elif found > (today + 1) * DAY:
                found = min(found, first_day(rule, today + 1) * DAY + (times.first_from(0) or 0))
        return found if found < end else None

    def last(self, start: int, end: int) -> int | None:
        first, (last, second) = start // DAY, divmod(end, DAY)
        found = start - 1
        for times, days in self.parts:
            bits = day_bits(days, first, last - first + 1)
            time = times.last_before(second)
            if time is not None and bits >> last - first:
                found = max(found, last * DAY + time)
            elif earlier := bits & (1 << last - first) - 1:
                day = first + earlier.bit_length() - 1
                found = max(found, day * DAY + (times.last_before(DAY) or 0))
        return found if found >= start else None

    def count(self, start: int, end: int, off: Grid | None = None) -> int:
        """How many wall times are in the range and not on the grid `off`."""
        (first, start_second), (last, end_second) = divmod(start, DAY), divmod(end, DAY)
        length, count = last - first + 1, 0
        for times, days in self.parts:
            bits = day_bits(days, first, length)
            count += _count(times, bits, length, start_second, end_second)
            if off:
                # The grid meets the same times of day again after this many days.
                cycle = min(off.step // gcd(off.step, DAY), length)
                for day in range(cycle):
                    if alike := bits & comb(cycle, length) << day:
                        met = times.on_grid(off.phase - (first + day) * DAY, off.step)
                        count -= _count(met, alike, length, start_second, end_second)
        return count
