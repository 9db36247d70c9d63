"""One time as a message writes it (a wait, a time of day, a date or an epoch), made an instant."""

import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from slotd.quota.zones import read_zone

DAY = 86400
JUST_NOW = 15 * 60  # a time this far past has just gone by, and does not mean tomorrow
STALE_DATE = timedelta(days=60)  # nor does a date this far past mean next year
FURTHEST = 400 * DAY
LONGEST_TIME = 120

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": DAY, "w": 7 * DAY}
_NUMERALS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {"half an": 0.5, "a": 1, "an": 1, "twelve": 12, "fifteen": 15, "thirty": 30} | {
    word: number for number, word in enumerate(_NUMERALS, 1)
}


def _compile(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE | re.ASCII)


_LEAD = _compile(
    r"(?:[ :=~\"'(]|(?:at least|at|on|in|after|for|until|about|around|approximately|another"
    r"|less than|under|next|the)\b|PT(?=\d))*"
)
_EPOCH = _compile(r"(?:(?P<ms>\d{13})|\d{10}(?:\.\d+)?)(?!\d)")
_NUMBER = _compile(r"\d{1,9}(?:\.\d+)?(?![\w%]|[:/.,-]\d)")
_COUNTDOWN = _compile(r"(?:(\d{1,3}):)?(\d\d?):(\d\d)")
_WAIT = _compile(
    rf"(?:,? ?(?:and )?)(?P<count>\d[\d,]*(?:\.\d+)?|(?:{'|'.join(_COUNTS)})(?= )) ?"
    r"(?P<unit>ms|milli(?:second)?s?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?"
    r"|d(?:ays?)?|w(?:eeks?)?)(?![a-z])(?:\(s\))?"
)
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?\b(?!:)"
_JOIN = _compile(r"(?:[ ,@]|(?:at|on)\b|T(?=\d))*")
# Tried at each step in this order; a moment is any sequence of them that repeats no field.
_PARTS = [
    _compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)(?!\d)",
        r"(?P<month>\d\d?)/(?P<day>\d\d?)/(?P<year>\d{4})\b",
        rf"(?P<day>\d\d)-{_MONTH}-(?P<year>\d\d(?:\d\d)?)\b",
        rf"{_MONTH} {_DAY}",
        rf"{_DAY} (?:of )?{_MONTH}",
        r"(?P<hour>\d\d?)(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d))?)? ?(?P<half>[ap])\.?m\b\.?",
        r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?(?!\d)",
        r"(?P<hour>noon|midnight)\b",
        r"(?P<weekday>(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\b\.?",
        r"(?P<relative>today|tomorrow)\b",
        r"(?P<year>20\d\d)\b",
    )
]


class Viewpoint(NamedTuple):
    """When and where a message is read."""

    now: float
    zone: tzinfo
    bare_time_is_today: bool = False


def read_time(text: str, view: Viewpoint, *, bare_seconds: bool = False) -> float | None:
    """The instant that `text` starts with. With `bare_seconds`, a lone number is a wait."""
    text = " ".join(text[:LONGEST_TIME].split())
    lead = _LEAD.match(text)
    assert lead
    text = text[lead.end() :]
    moment: float | None
    if epoch := _EPOCH.match(text):
        moment = float(epoch[0]) / (1000 if epoch["ms"] else 1)
    elif (wait := _read_wait(text, "in" in lead[0].lower().split())) is not None:
        moment = view.now + wait
    elif (parts := _read_parts(text))[0].keys() & {"hour", "day", "weekday"}:
        moment = _resolve(*parts, view)
    elif bare_seconds and (number := _NUMBER.match(text)):
        moment = view.now + float(number[0])
    else:
        return None
    return moment if moment is not None and abs(moment - view.now) <= FURTHEST else None


def _read_wait(text: str, after_in: bool) -> float | None:
    if after_in and (countdown := _COUNTDOWN.match(text)):
        hours, minutes, seconds = map(int, countdown.groups("0"))
        return hours * 3600 + minutes * 60 + seconds
    total, position = 0.0, 0
    while found := _WAIT.match(text, position):
        count, unit = found["count"].lower(), found["unit"].lower()
        size = _UNITS["ms" if unit.startswith(("ms", "mil")) else unit[0]]
        total += size * (_COUNTS.get(count) or float(count.replace(",", "")))
        position = found.end()
    return total if position else None


def _read_parts(text: str) -> tuple[dict[str, str], str]:
    """The fields of a date and time, and the text after them."""
    fields: dict[str, str] = {}
    end = position = 0
    while found := next(filter(None, (part.match(text, position) for part in _PARTS)), None):
        new = {name: value.lower() for name, value in found.groupdict().items() if value}
        if new.keys() & fields.keys():
            break
        fields |= new
        end = found.end()
        join = _JOIN.match(text, end)
        assert join
        position = join.end()
    return fields, text[end:]


def _resolve(fields: dict[str, str], rest: str, view: Viewpoint) -> float | None:
    zone = read_zone(rest, view.now, view.zone)
    if zone is None:
        return None
    try:
        clock = _time_of_day(fields)
    except ValueError:
        return None
    today = datetime.fromtimestamp(view.now, zone).date()
    moments = [moment for day in _days(fields, today) for moment in _instants(day, clock, zone)]
    if view.bare_time_is_today and not fields.keys() & {"day", "weekday", "relative"}:
        last_today = max(_instants(today, clock, zone))
        moments = [moment for moment in moments if moment <= last_today]
    coming = (moment for moment in moments if moment >= view.now - JUST_NOW)
    return next(coming, moments[-1] if moments else None)


def _time_of_day(fields: dict[str, str]) -> time:
    word = fields.get("hour", "midnight")
    hour = int({"midnight": "0", "noon": "12"}.get(word, word))
    if "half" in fields:
        if hour > 12:
            raise ValueError(word)
        hour = hour % 12 + (12 if fields["half"] == "p" else 0)
    second, microsecond = divmod(int(float(fields.get("second", 0)) * 1e6), 10**6)
    return time(hour, int(fields.get("minute", 0)), second, microsecond)


def _days(fields: dict[str, str], today: date) -> Iterator[date]:
    """The days that the fields could mean, in order."""
    if "day" in fields:
        name = fields["month"]
        month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
        for year in range(today.year - 1, today.year + 3):
            try:
                day = date(year, month, int(fields["day"]))
            except ValueError:
                continue
            stated = fields.get("year")
            if str(year).endswith(stated) if stated else day > today - STALE_DATE:
                yield day
                return
    elif "relative" in fields:
        yield today + timedelta(days=fields["relative"] == "tomorrow")
    else:
        for ahead in range(-1, 8):
            day = today + timedelta(days=ahead)
            if fields.get("weekday", "")[:3] in ("", _WEEKDAYS[day.weekday()]):
                yield day


def _instants(day: date, clock: time, zone: tzinfo) -> list[float]:
    """One instant, or two where the clocks go back."""
    first, second = (
        datetime.combine(day, clock, zone).replace(fold=fold).timestamp() for fold in (0, 1)
    )
    return [first, second] if second > first else [first]
