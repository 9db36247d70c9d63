"""Durations, sizes and times as people type them. Each parser raises ValueError with a sentence."""

import re
from datetime import date, datetime, time, timedelta, tzinfo

LONGEST_DURATION = 3650 * 86400
LARGEST_SIZE = 2**50
_LONGEST_TEXT = 100
_YEARS = range(1970, 9000)

_NUMBER = r"(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)"
_DURATION_PART = re.compile(rf"({_NUMBER}) ?([a-z]+)(?:,? and |, ?| )?")
_SECONDS_IN = {
    word: seconds
    for seconds, words in (
        (0.001, "ms msec msecs millisecond milliseconds"),
        (1, "s sec secs second seconds"),
        (60, "m min mins minute minutes"),
        (3600, "h hr hrs hour hours"),
        (86400, "d day days"),
        (604800, "w wk wks week weeks"),
    )
    for word in words.split()
}
_SIZE = re.compile(rf"({_NUMBER}) ?(?:([kmgt])i?b?|b|bytes?)?")
_TIME = re.compile(r"([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2}))?)? ?(?:([ap])\.?(?:m\.?)?)?")
_NAMED_TIMES = {"midnight": 0, "noon": 12 * 3600}
_NAMED_DAYS = {"yesterday": -1, "today": 0, "tomorrow": 1}


def quoted(text: str) -> str:
    """The user's text for an error message: short, on one line, and safe on a terminal."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _tidy(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        return ""
    if not text.isascii():
        # A Japanese keyboard types full-width digits and colons.
        from unicodedata import normalize

        text = normalize("NFKC", text)
    return " ".join(text.lower().split())


def _add_parts(words: str) -> float | None:
    total, position = 0.0, 0
    while part := _DURATION_PART.match(words, position):
        if part[2] not in _SECONDS_IN:
            return None
        total += float(part[1]) * _SECONDS_IN[part[2]]
        position = part.end()
    return total if 0 < position == len(words) else None


def parse_duration(text: str) -> float:
    """Seconds, to the millisecond, from "90s", "1h30m", "5 minutes" or a bare number."""
    words = _tidy(text)
    seconds = float(words) if re.fullmatch(_NUMBER, words) else _add_parts(words)
    if seconds is None:
        if words.startswith("-"):
            raise ValueError(f"{quoted(text)} is negative, and a duration cannot be")
        raise ValueError(f"{quoted(text)} is not a duration; write it like 90s, 15m, 1h30m or 2d")
    if seconds > LONGEST_DURATION:
        raise ValueError(f"{quoted(text)} is too long; the most is {LONGEST_DURATION // 86400}d")
    return round(seconds, 3)


def parse_size(text: str) -> int:
    """Bytes, from "500MB", "2G" or a bare number. A kilobyte is 1,024 bytes."""
    found = _SIZE.fullmatch(_tidy(text))
    if not found:
        raise ValueError(f"{quoted(text)} is not a size; write it like 500MB or 2GB")
    size = float(found[1]) * (1 << 10 * " kmgt".index(found[2] or " "))
    if size > LARGEST_SIZE:
        raise ValueError(f"{quoted(text)} is too large; the most is {LARGEST_SIZE >> 40}TB")
    return round(size)


def parse_time_of_day(text: str) -> int:
    """Seconds after midnight, from "9:00", "09:00:30", "6pm" or "noon"."""
    words = _tidy(text)
    if words in _NAMED_TIMES:
        return _NAMED_TIMES[words]
    found = _TIME.fullmatch(words)
    if found and (found[2] or found[4]):
        hour, minute, second = (int(part or 0) for part in found.groups()[:3])
        if hour in (range(1, 13) if found[4] else range(24)) and minute < 60 and second < 60:
            if found[4]:
                hour = hour % 12 + (12 if found[4] == "p" else 0)
            return hour * 3600 + minute * 60 + second
    advice = "midnight is 0:00" if words == "24:00" else "write it like 9:00, 18:30:15 or 6pm"
    raise ValueError(f"{quoted(text)} is not a time of day; {advice}")


def _on_day(day: date, seconds: int, zone: tzinfo | None) -> datetime:
    return datetime.combine(day, time(), zone) + timedelta(seconds=seconds)


def _dated(words: str, today: date, zone: tzinfo | None) -> datetime:
    try:
        moment = datetime.fromisoformat(words.upper())
    except ValueError:
        first, _, rest = words.partition(" ")
        day = today + timedelta(_NAMED_DAYS[first]) if first in _NAMED_DAYS else None
        return _on_day(day or date.fromisoformat(first), parse_time_of_day(rest or "0:00"), zone)
    return moment if moment.tzinfo else moment.replace(tzinfo=zone)


def parse_moment(text: str, now: float, zone: tzinfo | None = None, past: bool = False) -> float:
    """A moment, from ISO 8601, a date, "tomorrow 9:00" or a time of day.

    A time of day is its next occurrence, or with `past` its last. No `zone` means the local one.
    """
    words = _tidy(text)
    if words == "now":
        return now
    today = datetime.fromtimestamp(now, zone).date()
    try:
        seconds = parse_time_of_day(words)
    except ValueError:
        pass
    else:
        near = [_on_day(today + timedelta(n), seconds, zone).timestamp() for n in range(-2, 3)]
        return max(m for m in near if m <= now) if past else min(m for m in near if m > now)
    try:
        moment = _dated(words, today, zone)
    except ValueError:
        raise ValueError(
            f"{quoted(text)} is not a time; write it like 9:00, 2026-08-15 "
            "or 2026-08-15T09:00+09:00"
        ) from None
    if moment.year not in _YEARS:
        raise ValueError(f"{quoted(text)} is not between the years {_YEARS[0]} and {_YEARS[-1]}")
    return moment.timestamp()
