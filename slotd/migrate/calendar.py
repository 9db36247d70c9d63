"""StartCalendarInterval as the fewest cron lines that fire at the same times."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

from slotd.errors import SlotdError
from slotd.migrate.found import PLACEHOLDER

_FIELDS = {
    "Minute": range(60),
    "Hour": range(24),
    "Day": range(1, 32),
    "Month": range(1, 13),
    "Weekday": range(8),
}
_MINUTE, _HOUR, _DAY, _MONTH, _WEEKDAY = range(5)
_ANY = (*map(frozenset, list(_FIELDS.values())[:_WEEKDAY]), frozenset(range(7)))
_MONTH_LENGTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)

Pattern = tuple[frozenset[int], ...]


def _with(pattern: Pattern, field: int, values: frozenset[int]) -> Pattern:
    return (*pattern[:field], values, *pattern[field + 1 :])


def _values(entry: object, notes: list[str]) -> dict[str, int]:
    if not isinstance(entry, dict):
        raise SlotdError("it is not a dictionary")
    values = {}
    for key, value in entry.items():
        name = str(key).capitalize()
        if (allowed := _FIELDS.get(name)) is None:
            notes.append(f"launchd ignores the calendar key {key}, and so does this job")
        elif type(value) is not int:
            raise SlotdError(not_an_integer(name, value))
        elif value not in allowed:
            raise SlotdError(f"{name} is {value}, outside {allowed[0]}-{allowed[-1]}")
        else:
            values[name] = value % 7 if name == "Weekday" else value
    return values


def not_an_integer(key: str, value: object) -> str:
    if not isinstance(value, str):
        return f"{key} is a {type(value).__name__}, not an integer"
    kind = "the unfilled template" if PLACEHOLDER.search(value) else "the text"
    return f"{key} is {kind} '{value[:40]}', not an integer"


def _patterns(entry: object, notes: list[str]) -> list[Pattern]:
    """One entry as patterns that each restrict the day or the weekday, never both."""
    values = _values(entry, notes)
    pattern = tuple(
        frozenset([values[name]]) if name in values else anything
        for name, anything in zip(_FIELDS, _ANY, strict=True)
    )
    if "Minute" not in values:
        notes.append("a calendar entry has no Minute, so it fires every minute that it matches")
    if "Weekday" in values and "Month" in values:
        notes.append("Month limits Weekday, as documented; some versions of launchd ignore it")
    day_exists = values.get("Day", 1) <= _MONTH_LENGTHS[values.get("Month", 1) - 1]
    if "Day" in values and "Weekday" in values:
        notes.append("Day with Weekday fires on either, as in launchd, not only when both match")
        by_day = [_with(pattern, _WEEKDAY, _ANY[_WEEKDAY])] if day_exists else []
        return [*by_day, _with(pattern, _DAY, _ANY[_DAY])]
    if not day_exists:
        raise SlotdError(f"month {values['Month']} has no day {values['Day']}, so it never fires")
    return [pattern]


def _merged(patterns: Iterable[Pattern], fields: Iterable[int]) -> list[Pattern]:
    """Join the patterns that differ in one field only, for each field in turn."""
    for field in fields:
        unions: dict[Pattern, frozenset[int]] = defaultdict(frozenset)
        for pattern in patterns:
            unions[_with(pattern, field, frozenset())] |= pattern[field]
        patterns = [_with(rest, field, values) for rest, values in unions.items()]
    return list(patterns)


def _field(values: frozenset[int], field: int) -> str:
    if values == _ANY[field]:
        return "*"
    ordered = sorted(values)
    # In the day fields a leading `*` would turn cron's "day or weekday" into "and".
    if field in (_MINUTE, _HOUR) and len(ordered) > 3:
        first, step = ordered[0], ordered[1] - ordered[0]
        if step > 1 and ordered == list(range(first, ordered[-1] + 1, step)):
            whole = first == 0 and ordered[-1] + step not in _ANY[field]
            return f"*/{step}" if whole else f"{first}-{ordered[-1]}/{step}"
    parts = []
    for _, pairs in groupby(enumerate(ordered), lambda pair: pair[1] - pair[0]):
        run = [str(value) for _, value in pairs]
        parts += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return ",".join(parts)


def cron_lines(calendar: object, notes: list[str]) -> tuple[list[str], list[str]]:
    """The cron lines, and what is wrong with each entry that is not in them."""
    patterns, faults = [], []
    for number, entry in enumerate(calendar if isinstance(calendar, list) else [calendar], 1):
        try:
            patterns += _patterns(entry, notes)
        except SlotdError as error:
            faults.append(f"StartCalendarInterval entry {number}: {error}")
    orders = (range(5), range(4, -1, -1), (_HOUR, _MINUTE, _WEEKDAY, _DAY, _MONTH))
    fewest = min((_merged(patterns, order) for order in orders), key=len)
    return [" ".join(map(_field, pattern, range(5))) for pattern in fewest], faults
