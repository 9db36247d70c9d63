"""Sets of times of day, in seconds after midnight."""

from bisect import bisect_left
from collections.abc import Iterable
from functools import lru_cache
from math import gcd
from typing import NamedTuple

from slotd.schedule.days import members

_MINUTES = 1440


@lru_cache(maxsize=256)
def comb(step: int, length: int) -> int:
    """An integer with every `step`th of its first `length` bits set."""
    return sum(1 << position for position in range(0, length, step))


@lru_cache(maxsize=1024)
def _minutes_on_grid(phase: int, step: int) -> int:
    shared = gcd(step, 60)
    if phase % shared:
        return 0
    period = step // shared
    first = phase // shared * pow(60 // shared, -1, period) % period
    return comb(period, _MINUTES) << first if first < _MINUTES else 0


class Times(NamedTuple):
    minutes: int = 0  # bit n is the whole minute n
    odd: tuple[int, ...] = ()  # the times that are not whole minutes, sorted

    @classmethod
    def of(cls, seconds: Iterable[int]) -> "Times":
        distinct = set(seconds)
        minutes = sum(1 << second // 60 for second in distinct if not second % 60)
        return cls(minutes, tuple(sorted(second for second in distinct if second % 60)))

    def union(self, other: "Times") -> "Times":
        return Times(self.minutes | other.minutes, tuple(sorted({*self.odd, *other.odd})))

    def seconds(self) -> list[int]:
        return sorted([minute * 60 for minute in members(self.minutes)] + list(self.odd))

    def total(self) -> int:
        return self.minutes.bit_count() + len(self.odd)

    def count_before(self, second: int) -> int:
        return self._minutes_before(second).bit_count() + bisect_left(self.odd, second)

    def first_from(self, second: int) -> int | None:
        minute = (second + 59) // 60
        later = self.minutes >> minute
        found = (minute + (later & -later).bit_length() - 1) * 60 if later else None
        if self.odd and second <= self.odd[-1]:
            odd = self.odd[bisect_left(self.odd, second)]
            return odd if found is None else min(odd, found)
        return found

    def last_before(self, second: int) -> int | None:
        found = (self._minutes_before(second).bit_length() - 1) * 60
        if earlier := bisect_left(self.odd, second):
            found = max(found, self.odd[earlier - 1])
        return found if found >= 0 else None

    def on_grid(self, phase: int, step: int) -> "Times":
        """Those that are `phase` plus a multiple of `step`."""
        odd = tuple(second for second in self.odd if (second - phase) % step == 0)
        return Times(self.minutes & _minutes_on_grid(phase % step, step), odd)

    def _minutes_before(self, second: int) -> int:
        return self.minutes & (1 << (second + 59) // 60) - 1
