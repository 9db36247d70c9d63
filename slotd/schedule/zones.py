"""Time zones: their names, and the stretches of time over which their offset holds."""

import io
import re
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from slotd.schedule.days import DAY
from slotd.units import quoted

# No zone has changed its offset twice within six days since 1970.
_PROBE_GAP = 2 * DAY
_CHUNK = 200 * _PROBE_GAP
_ABBREVIATION = r"(?:[A-Za-z]{3,}|<[A-Za-z0-9+-]+>)"
_OFFSET = r"[+-]?(?:2[0-3]|[01]?[0-9])(?::[0-5][0-9]){0,2}"
_POSIX_RULE = rf"{_ABBREVIATION}{_OFFSET}(?:({_ABBREVIATION})(?:{_OFFSET})?(,[!-~]+)?)?"
_POSIX_DEFAULT_CHANGES = ",M3.2.0,M11.1.0"


def iana_zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError, ImportError, TypeError):
        return None


def _posix_zone(rule: str) -> tzinfo | None:
    found = re.fullmatch(_POSIX_RULE, rule)
    if not found:
        return None
    # zoneinfo reads such a rule only as the footer of a zone file (RFC 8536), so make one.
    block = struct.pack(">5s15x6llBB4s", b"TZif2", 0, 0, 0, 0, 1, 4, 0, 0, 0, b"UTC")
    footer = rule + _POSIX_DEFAULT_CHANGES if found[1] and not found[2] else rule
    try:
        return ZoneInfo.from_file(io.BytesIO(block * 2 + f"\n{footer}\n".encode()), key=rule)
    except ValueError:
        return None


@lru_cache(maxsize=1024)
def zone_named(name: str) -> tzinfo:
    """The zone with an IANA name or a POSIX rule such as JST-9. Raises ValueError."""
    zone = UTC if name == "UTC" else iana_zone(name) or _posix_zone(name)
    if zone is None:
        raise ValueError(f"{quoted(name)} is not a time zone")
    return zone


def zone_name(zone: tzinfo) -> str:
    """A name that `zone_named` turns back into an equal zone."""
    if isinstance(zone, ZoneInfo) and zone.key:
        return zone.key
    offset = zone.utcoffset(None) or timedelta()
    if not offset:
        return "UTC"
    return f"LOC{'-' if offset > timedelta() else '+'}{abs(offset)}"  # POSIX counts westwards


def _offset(moment: float, zone: tzinfo) -> int:
    return int((datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()).total_seconds())


def wall_time(moment: float, zone: tzinfo) -> float:
    """What the zone's clocks show at `moment`, as seconds since they showed 1970-01-01 00:00."""
    return moment + _offset(moment, zone)


class Stretch(NamedTuple):
    """Whole seconds from `start` up to `end` that share one offset from UTC."""

    start: int
    end: int
    offset: int
    # The lowest wall time that clocks had not reached before `start`. It is below
    # `start + offset` after a jump forward, and above it after a jump back.
    unreached: int


@lru_cache(maxsize=1024)
def _chunk(zone: tzinfo, index: int) -> tuple[Stretch, ...]:
    # Begin early, so that an hour repeated across the chunk's start is seen.
    start, end = index * _CHUNK - _PROBE_GAP, (index + 1) * _CHUNK
    offset = _offset(start, zone)
    unreached, found = start + offset, []
    for probe in range(start + _PROBE_GAP, end + 1, _PROBE_GAP):
        if _offset(probe, zone) == offset:
            continue
        before, change = probe - _PROBE_GAP, probe
        while change - before > 1:
            middle = (before + change) // 2
            before, change = (
                (middle, change) if _offset(middle, zone) == offset else (before, middle)
            )
        found.append(Stretch(start, change, offset, unreached))
        start, unreached, offset = change, change + offset, _offset(probe, zone)
    return (*found, Stretch(start, end, offset, unreached))


def stretches(zone: tzinfo, start: int, end: int) -> Iterator[Stretch]:
    """Cut the seconds from `start` up to `end` wherever the offset changes."""
    while start < end:
        for began, ends, offset, unreached in _chunk(zone, start // _CHUNK):
            if start < ends and start < end:
                if start > began:
                    unreached = max(unreached, start + offset)
                yield Stretch(start, min(ends, end), offset, unreached)
                start = ends
