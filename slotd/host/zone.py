"""The system's time zone, found as the C library finds it so that both agree."""

import os
import time
from contextlib import suppress
from datetime import UTC, tzinfo
from functools import lru_cache

from slotd.schedule.zones import iana_zone, zone_name, zone_named

__all__ = ["system_zone", "zone_name"]

LOCALTIME = "/etc/localtime"
_LARGEST_ZONE_FILE = 1 << 16


def system_zone() -> tzinfo:
    """The zone in force now. While it is unchanged this costs one `stat` at most."""
    setting = os.environ.get("TZ", LOCALTIME).removeprefix(":")
    version = None
    if setting.startswith("/"):
        with suppress(OSError):
            found = os.stat(setting)
            version = (found.st_dev, found.st_ino, found.st_size, found.st_ctime_ns)
    return _load(setting, version)


@lru_cache(maxsize=1)
def _load(setting: str, version: object) -> tzinfo:
    time.tzset()
    try:
        return zone_named(_name_of_file(setting) if setting.startswith("/") else setting)
    except (OSError, ValueError):
        return UTC


def _name_of_file(path: str) -> str:
    # /usr/share/zoneinfo/Asia/Tokyo, or on macOS /var/db/timezone/zoneinfo/Asia/Tokyo.
    name = os.path.realpath(path).rpartition("/zoneinfo")[2].partition("/")[2]
    if iana_zone(name):
        return name
    # A copy has no name, but its last line gives its present rules in POSIX form.
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
        content = file.read(_LARGEST_ZONE_FILE) or b""
    return content.rstrip(b"\n").rpartition(b"\n")[2].decode("ascii")
