"""The time zone that a message names after a time."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from slotd.schedule.zones import iana_zone

_ZONE = re.compile(
    r"""[ ]?[(\[]?(?:
        (?P<name>[A-Z][A-Za-z]{1,15}(?:/[A-Z][A-Za-z0-9_+-]{0,30}){1,2}
          | (?:africa|america|asia|atlantic|australia|europe|pacific)(?:/[a-z_-]{1,30}){1,2})
      | (?i:UTC|GMT)?(?P<sign>[+-])(?P<hours>[01]?\d)(?::?(?P<minutes>[0-5]\d))?(?![\d:]|[ap]m)
      | (?P<word>(?i:UTC|GMT|Z|Pacific|Mountain|Central(?![ ]Eu)|Eastern(?![ ]Eu)|[PMCE][SD]T)
          | [A-Z]{1,4}T | MSK)\b
    )""",
    re.VERBOSE | re.ASCII,
)
_COUNTRY = re.compile(r" ?\(([A-Z][A-Za-z-]{1,15})\)")  # (Japan) is a zone; (Max) is not
_REGIONS = {
    "America/Los_Angeles": ("PT", "PACIFIC"),
    "America/Denver": ("MT", "MOUNTAIN"),
    "America/Chicago": ("CT", "CENTRAL"),
    "America/New_York": ("ET", "EASTERN"),
}
_HOURS = {
    "UTC": 0, "GMT": 0, "Z": 0, "WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2,
    "EEST": 3, "MSK": 3, "SGT": 8, "HKT": 8, "AWST": 8, "JST": 9, "KST": 9, "AEST": 10,
    "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9, "AKDT": -8, "PST": -8,
    "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5, "EDT": -4, "BRT": -3,
}  # fmt: skip


def read_zone(text: str, now: float, local: tzinfo) -> tzinfo | None:
    """The zone that `text` starts with: `local` if it names none, None if it is unknown."""
    found = _ZONE.match(text)
    if not found:
        country = _COUNTRY.match(text)
        return (country and iana_zone(country[1])) or local
    if found["name"]:
        return iana_zone(found["name"]) or iana_zone(found["name"].title())
    if found["sign"]:
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-offset if found["sign"] == "-" else offset)
    word = found["word"].upper()
    here = datetime.fromtimestamp(now, local)
    # CST and IST each mean several zones, and the user's own is the likeliest.
    if word == here.tzname():
        return timezone(here.utcoffset() or timedelta())
    if word in _HOURS:
        return timezone(timedelta(hours=_HOURS[word]))
    return next((ZoneInfo(name) for name, words in _REGIONS.items() if word in words), None)
