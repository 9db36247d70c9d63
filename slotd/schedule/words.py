"""A schedule in words."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import groupby, pairwise

from slotd.schedule.cron import MONTH_NAMES, WEEKDAY_NAMES
from slotd.schedule.days import ALL_DATES, ALL_MONTHS, ALL_WEEKDAYS, DayRule, members
from slotd.schedule.pattern import Pattern, Trigger
from slotd.schedule.times import Times
from slotd.text import listing

_MOST_LISTED = 12


def exact_span(seconds: float) -> str:
    """A duration with nothing rounded away, as in "1h30m15s"."""
    text = ""
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        count, seconds = divmod(seconds, size)
        text += f"{count:.0f}{unit}" if count else ""
    return text + f"{round(seconds, 3):g}s" if seconds or not text else text


def _clock(second: int) -> str:
    text = f"{second // 3600:02}:{second // 60 % 60:02}"
    return f"{text}:{second % 60:02}" if second % 60 else text


def _ordinal(number: int) -> str:
    endings = {} if 11 <= number <= 13 else {1: "st", 2: "nd", 3: "rd"}
    return f"{number}{endings.get(number % 10, 'th')}"


def _runs(numbers: Sequence[int]) -> list[list[int]]:
    grouped = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    return [[number for _, number in run] for _, run in grouped]


def _ranges(numbers: Sequence[int], name: Callable[[int], str]) -> str:
    words: list[str] = []
    for run in _runs(numbers):
        words += [f"{name(run[0])} to {name(run[-1])}"] if len(run) > 2 else map(name, run)
    return listing(words, most=31)


def _step(numbers: Sequence[int]) -> int | None:
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    return steps.pop() if len(steps) == 1 else None


def _every(step: int) -> str:
    count, unit = (step // 60, "minute") if step % 3600 else (step // 3600, "hour")
    return f"every {unit}" if count == 1 else f"every {count} {unit}s"


def _times(times: Times) -> str:
    seconds = times.seconds()
    step = _step(seconds)
    if step and len(seconds) > 4 and not times.odd:
        if step * len(seconds) != 86400:
            return f"{_every(step)} from {_clock(seconds[0])} to {_clock(seconds[-1])}"
        if step == 3600:
            return f"every hour at :{seconds[0] // 60:02}"
        return f"{_every(step)} from {_clock(seconds[0])}" if seconds[0] else _every(step)
    hours = sorted({second // 3600 for second in seconds})
    minutes = sorted({second // 60 % 60 for second in seconds})
    if len(seconds) <= _MOST_LISTED or times.odd or len(hours) * len(minutes) != len(seconds):
        return "at " + listing(map(_clock, seconds), _MOST_LISTED)
    which = "every hour" if len(hours) == 24 else "the hours " + _ranges(hours, "{:02}".format)
    return f"at {_ranges(minutes, ':{:02}'.format)} past {which}"


@lru_cache(maxsize=256)
def _days(rule: DayRule) -> str:
    dates, weekdays = rule.dates != ALL_DATES, rule.weekdays != ALL_WEEKDAYS
    if rule.either and not (dates and weekdays):
        dates = weekdays = False
    months = ""
    if rule.months != ALL_MONTHS:
        months = _ranges(list(members(rule.months)), lambda month: MONTH_NAMES[month - 1].title())
    from_monday = sorted(day or 7 for day in members(rule.weekdays))
    named = _ranges(from_monday, lambda day: WEEKDAY_NAMES[day % 7].title())
    numbered = "the " + _ranges(list(members(rule.dates)), _ordinal)
    within = f" in {months}" if months else ""
    if dates and weekdays:
        return f" on {numbered}{' and on' if rule.either else ' if it falls on'} {named}{within}"
    if dates:
        return f" on {numbered} of {months or 'each month'}"
    return f" on {named}{within}" if weekdays else within


def describe(triggers: Sequence[Trigger], every: float | None) -> str:
    phrases = []
    for rule, times in Pattern(triggers).times_by_rule.items():
        when, days = _times(times), _days(rule)
        daily = when.startswith("at ") and " past " not in when and not days.startswith(" on ")
        phrases.append(f"{when}{' every day' if daily else ''}{days}")
    if every:
        phrases.append(f"every {exact_span(every)}")
    return "; ".join(phrases) or "only by hand"
