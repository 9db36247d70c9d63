"""Cron expressions as Vixie cron reads them, and lists of weekdays. Errors are ValueError."""

import re
from functools import lru_cache
from typing import NamedTuple

from slotd.schedule.days import ALL_WEEKDAYS, DayRule, day_set, members
from slotd.schedule.pattern import Trigger
from slotd.schedule.times import Times
from slotd.text import did_you_mean
from slotd.units import quoted

WEEKDAY_NAMES = ("sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday")
MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
NICKNAMES = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
_LONGEST_EXPRESSION = 1000
_ITEM = re.compile(r"(?:\*|([0-9a-z]+)(?:-([0-9a-z]+))?)(?:/([0-9]+))?")
_DAY_WORDS = {
    **dict.fromkeys(("weekdays", "weekday", "workdays"), 0b0111110),
    **dict.fromkeys(("weekends", "weekend"), 0b1000001),
    **dict.fromkeys(("daily", "everyday", "all", "*"), ALL_WEEKDAYS),
}


class Field(NamedTuple):
    name: str
    low: int
    high: int
    names: tuple[str, ...] = ()


MINUTE = Field("minute", 0, 59)
HOUR = Field("hour", 0, 23)
DATE = Field("day of the month", 1, 31)
MONTH = Field("month", 1, 12, MONTH_NAMES)
WEEKDAY = Field("weekday", 0, 7, WEEKDAY_NAMES)
FIELDS = (MINUTE, HOUR, DATE, MONTH, WEEKDAY)


def _value(word: str, field: Field) -> int:
    if word.isascii() and word.isdigit():
        if len(word) < 10 and field.low <= int(word) <= field.high:
            return int(word)
        raise ValueError(f"the {field.name} {quoted(word)} is not in {field.low}-{field.high}")
    for number, name in enumerate(field.names, field.low):
        if len(word) >= 3 and (name.startswith(word) or word == name + "s"):
            return number
    raise ValueError(f"{quoted(word)} is no {field.name}{did_you_mean(word, field.names)}")


def _item_values(item: str, field: Field) -> range:
    found = _ITEM.fullmatch(item)
    if not found:
        raise ValueError(
            f"the {field.name} {quoted(item)} is not a number, a range or a step, "
            "as in 5, 1-5 and */2"
        )
    first, last, step = found.groups()
    start = _value(first, field) if first else field.low
    end = _value(last, field) if last else field.high if step or not first else start
    if field is WEEKDAY and start > end == 0:
        end = 7
    if start > end:
        forwards = f"{start}-{field.high},{field.low}-{end}"
        raise ValueError(f"the {field.name} range {quoted(item)} runs backwards; write {forwards}")
    if step and not int(step):
        raise ValueError(f"the {field.name} {quoted(item)} has a step of 0")
    return range(start, end + 1, int(step or 1))


@lru_cache(maxsize=4096)
def _field_bits(text: str, field: Field) -> int:
    values = {value for item in text.split(",") for value in _item_values(item, field)}
    if field is WEEKDAY:
        values = {value % 7 for value in values}
    return sum(1 << value for value in values)


@lru_cache(maxsize=1024)
def _hour_starts(hours: int) -> int:
    return sum(1 << hour * 60 for hour in members(hours))


def split_fields(expression: str) -> list[str]:
    """The five fields of an expression or a nickname."""
    if len(expression) > _LONGEST_EXPRESSION:
        raise ValueError(f"a cron expression has at most {_LONGEST_EXPRESSION:,} characters")
    text = expression.strip().lower()
    if text == "@reboot":
        raise ValueError("for @reboot, write `on_start: true`")
    if text.startswith("@every"):
        raise ValueError("for an interval, write it like `every: 15m`")
    if text.startswith("@") and text not in NICKNAMES:
        raise ValueError(f"{quoted(expression)} is unknown{did_you_mean(text, NICKNAMES)}")
    fields = NICKNAMES.get(text, text).split()
    if len(fields) != len(FIELDS):
        raise ValueError(
            f"{quoted(expression)} needs five fields (minute, hour, day, month, weekday) "
            f"and has {len(fields)}{did_you_mean(text, NICKNAMES)}"
        )
    return fields


@lru_cache(maxsize=2048)
def parse_cron(expression: str) -> Trigger:
    """Read one expression. One that can never fire is an error."""
    fields = split_fields(expression)
    minutes, hours, dates, months, weekdays = map(_field_bits, fields, FIELDS)
    days = DayRule(dates, months, weekdays, either="*" not in (fields[2][0], fields[4][0]))
    if not day_set(days):
        raise ValueError(f"{quoted(expression)} never fires: there is no such date")
    fixed = "*" not in (fields[0][0], fields[1][0])
    return Trigger(days, Times(minutes * _hour_starts(hours)), fixed)


def parse_weekdays(text: str) -> frozenset[int]:
    """Weekdays (0 is Sunday) from "Mon-Fri", "fri-mon", "Monday, Tuesday" or "weekends"."""
    if len(text) > _LONGEST_EXPRESSION:
        raise ValueError(f"{quoted(text)} is too long for a list of weekdays")
    tidy = " ".join(text.lower().split()).replace("every day", "daily")
    tidy = re.sub(r" ?(?:[-–—~]|\.\.) ?| (?:to|through|thru) ", "-", tidy)
    days: set[int] = set()
    for item in re.sub(r"\band\b|[,&/]", " ", tidy).split():
        if item in _DAY_WORDS:
            days.update(members(_DAY_WORDS[item]))
            continue
        first, dash, last = item.partition("-")
        start, end = _value(first, WEEKDAY), _value(last if dash else first, WEEKDAY)
        days.update(day % 7 for day in range(start, end + (1 if start <= end else 8)))
    if not days:
        raise ValueError("no day is named; write it like mon-fri, [sat, sun] or weekdays")
    return frozenset(days)
