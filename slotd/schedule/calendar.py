"""Calendar triggers in a real zone, whose clocks jump.

Fixed times that a jump forward skips fire once, as it ends; those that a jump back repeats fire
the first time only. The other triggers follow the clock through both.
"""

from collections.abc import Iterator, Sequence
from datetime import tzinfo
from math import floor as whole
from math import inf

from slotd.schedule.days import DAY, DayRule
from slotd.schedule.pattern import Grid, Pattern, Trigger
from slotd.schedule.times import Times
from slotd.schedule.zones import stretches

# February 29 can take 40 years to fall on a given weekday.
_HORIZON = 41 * 366 * DAY
LAST_MOMENT = 250_000_000_000  # in the year 9892, a horizon short of where dates end
_NOTHING = Pattern(())

# A pattern, the range of wall times in which it applies, and their offset from UTC.
_Span = tuple[Pattern, int, int, int]


class Calendar:
    """Due times are whole seconds. Ranges leave out `after` and include `until`."""

    __slots__ = ("_all", "_answer", "_fixed", "_following", "meaning", "triggers")

    def __init__(self, triggers: Sequence[Trigger]) -> None:
        self.triggers = triggers
        self._all = Pattern(triggers)
        self._fixed = self._only(fixed=True)
        self._following = self._only(fixed=False)
        self.meaning = (self._fixed.parts, self._following.parts)
        self._answer: tuple[float, float, tzinfo | None, float | None] = (inf, inf, None, None)

    def _only(self, fixed: bool) -> Pattern:
        chosen = [trigger for trigger in self.triggers if trigger.fixed == fixed]
        if len(chosen) == len(self.triggers):
            return self._all
        return Pattern(chosen) if chosen else _NOTHING

    def _spans(
        self, after: float, until: float, zone: tzinfo, floor: float | None
    ) -> Iterator[_Span]:
        last = whole(min(until, LAST_MOMENT))
        for start, end, offset, unreached in stretches(zone, whole(after) + 1, last + 1):
            start, end = start + offset, end + offset
            if floor is not None:
                unreached = max(unreached, whole(floor) + 1)
            if unreached > start:
                yield self._following, start, min(unreached, end), offset
                start = unreached
            elif unreached < start and self._fixed.first(unreached, start) is not None:
                gap_end = Pattern([Trigger(DayRule(), Times.of([start % DAY]))])
                yield gap_end, start, start + 1, offset
                start += 1
            if start < end:
                yield self._all, start, end, offset

    def next_after(self, after: float, zone: tzinfo, floor: float | None) -> float | None:
        asked, due, asked_zone, asked_floor = self._answer
        if asked <= after < due and zone is asked_zone and floor == asked_floor:
            return due
        for pattern, start, end, offset in self._spans(after, after + _HORIZON, zone, floor):
            wall = pattern.first(start, end)
            if wall is not None:
                due = float(wall - offset)
                self._answer = (after, due, zone, floor)
                return due
        return None

    def tally(
        self, after: float, until: float, zone: tzinfo, floor: float | None, off: Grid | None
    ) -> tuple[int, list[float]]:
        """How many due times are not on the grid `off`, and the last two, on it or not."""
        spans = list(self._spans(after, until, zone, floor))
        count = sum(
            pattern.count(start, end, off and Grid(off.phase + offset, off.step))
            for pattern, start, end, offset in spans
        )
        latest: list[float] = []
        for pattern, start, end, offset in reversed(spans):
            while len(latest) < 2 and (wall := pattern.last(start, end)) is not None:
                latest.append(float(wall - offset))
                end = wall
        return count, latest

    def fixed_between(self, wall_after: float, wall_until: float) -> bool:
        return self._fixed.first(whole(wall_after) + 1, whole(wall_until) + 1) is not None
