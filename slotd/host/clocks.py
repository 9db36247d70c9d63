"""The three clocks. The event loop's own is never read: it counts sleep on macOS only."""

import sys
import time
from typing import NamedTuple

if sys.platform == "linux":
    _COUNTS_SLEEP = time.CLOCK_BOOTTIME
else:
    _COUNTS_SLEEP = time.CLOCK_MONOTONIC


class Reading(NamedTuple):
    wall: float
    awake: float  # stands still in sleep; shared by all processes of one boot
    elapsed: float  # runs on in sleep, and cannot be set


def awake() -> float:
    return time.monotonic()


def read_clocks() -> Reading:
    return Reading(time.time(), awake(), time.clock_gettime(_COUNTS_SLEEP))
