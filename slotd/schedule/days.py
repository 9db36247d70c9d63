"""Which days a trigger fires on. A day is a number: local days since 1970-01-01.

APScheduler's triggers search for the next day. They get plain numbers and UTC, because left to
themselves they count weekdays from Monday, AND day with weekday, and mistime daylight saving.
They can only step from one firing to the next, so counting uses a *day set* instead: an integer
with one bit for each combination of month, weekday of the month's 1st, and day of the month.
"""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, NamedTuple

DAY = 86400
ALL_DATES = (1 << 32) - 2  # bits 1 to 31
ALL_MONTHS = (1 << 13) - 2  # bits 1 to 12
ALL_WEEKDAYS = (1 << 7) - 1  # bit 0 is Sunday

_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_LENGTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_ROW = 32
_WEEKLY = sum(1 << 7 * week for week in range(6))


def members(bits: int) -> Iterator[int]:
    """The positions of the set bits, lowest first."""
    while bits:
        lowest = bits & -bits
        yield lowest.bit_length() - 1
        bits ^= lowest


def _row_start(month: int, first_weekday: int) -> int:
    return ((month - 1) * 7 + first_weekday) * _ROW


EVERY_DAY = sum(
    (1 << length) - 1 << _row_start(month, weekday)
    for month, length in enumerate(_MONTH_LENGTHS, 1)
    for weekday in range(7)
)


class DayRule(NamedTuple):
    """Cron's three day fields, as bit sets. With `either`, a date or a weekday is enough."""

    dates: int = ALL_DATES
    months: int = ALL_MONTHS
    weekdays: int = ALL_WEEKDAYS
    either: bool = False


@lru_cache(maxsize=4096)
def day_set(rule: DayRule) -> int:
    dates, one_month = rule.dates >> 1, 0
    for first_weekday in range(7):
        weekdays = (rule.weekdays * _WEEKLY >> first_weekday) & (ALL_DATES >> 1)
        row = dates | weekdays if rule.either else dates & weekdays
        one_month |= row << first_weekday * _ROW
    return sum(one_month << _row_start(month, 0) for month in members(rule.months)) & EVERY_DAY


def _date(day: int) -> date:
    return date.fromordinal(day + _EPOCH)


@lru_cache(maxsize=512)
def _months_of(year: int) -> tuple[tuple[int, int, int], ...]:
    """For each month: its row in a day set, a mask of its length, and its place in the year."""
    starts = [date(year + month // 12, month % 12 + 1, 1).toordinal() for month in range(13)]
    return tuple(
        (_row_start(month, start % 7), (1 << starts[month] - start) - 1, start - starts[0])
        for month, start in enumerate(starts[:12], 1)
    )


@lru_cache(maxsize=1024)
def _year_bits(days: int, year: int) -> int:
    return sum((days >> row & length) << place for row, length, place in _months_of(year))


def day_bits(days: int, first: int, count: int) -> int:
    """Bit n is set if day `first + n` is in the day set, for `count` days."""
    wanted = (1 << count) - 1
    if days == EVERY_DAY:
        return wanted
    bits = 0
    for year in range(_date(first).year, _date(first + count - 1).year + 1):
        place = date(year, 1, 1).toordinal() - _EPOCH - first
        found = _year_bits(days, year)
        bits |= found << place if place >= 0 else found >> -place
    return bits & wanted


@lru_cache(maxsize=2048)
def _triggers(rule: DayRule) -> list[Any]:
    # Imported late: it takes longer than all the rest, and daily schedules never need it.
    from apscheduler.triggers.cron import CronTrigger

    def listed(bits: int, everything: int) -> str:
        return "*" if bits == everything else ",".join(map(str, members(bits)))

    from_monday = rule.weekdays >> 1 | (rule.weekdays & 1) << 6
    dates, weekdays = listed(rule.dates, ALL_DATES), listed(from_monday, ALL_WEEKDAYS)
    choices = [(dates, "*"), ("*", weekdays)] if rule.either else [(dates, weekdays)]
    if rule.either and not day_set(DayRule(rule.dates, rule.months)):
        del choices[0]  # APScheduler would look for February 30 until the year 9999.
    month = listed(rule.months, ALL_MONTHS)
    return [CronTrigger(month=month, day=d, day_of_week=w, timezone=UTC) for d, w in choices]


@lru_cache(maxsize=4096)
def first_day(rule: DayRule, day: int) -> int:
    """The first day from `day` on that the rule allows. The rule must allow some day."""
    if day_bits(day_set(rule), day, 1):
        return day
    start = datetime.fromtimestamp(day * DAY, UTC)
    found: datetime = min(trigger.get_next_fire_time(None, start) for trigger in _triggers(rule))
    return found.toordinal() - _EPOCH
