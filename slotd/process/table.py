"""The machine's processes: who they are, and which are new since the last look."""

import os
from typing import NamedTuple

import psutil

from slotd.host.clocks import awake
from slotd.host.processes import born

# Within this time a pid is taken not to have passed from a stranger to one of ours.
FRESH_FOR = 3.0
GONE = (psutil.Error, OSError)


class Identity(NamedTuple):
    """One process of this boot. A pid alone may be anybody's."""

    pid: int
    born: float


class Sighting(NamedTuple):
    pid: int
    born: float
    parent: int
    session: int


def identify(pid: int) -> Identity | None:
    try:
        return Identity(pid, born(psutil.Process(pid)))
    except GONE:
        return None


def living(pid: int, birth: float) -> psutil.Process | None:
    """The process, if it is still the one that was born then and has not ended."""
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            if born(process) != birth:
                return None
            # A process whose first thread has ended looks like a zombie while the others run.
            ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
            return None if ended else process
    except GONE:
        return None


class ProcessTable:
    def __init__(self) -> None:
        self.pids: set[int] = set()
        self.missed_some = False  # a process ended unseen, and may have left a child
        self._listed_at = float("-inf")

    @property
    def stale(self) -> bool:
        return awake() - self._listed_at > FRESH_FOR

    def dismiss_all(self) -> None:
        """Take all present processes for strangers, without reading them."""
        self.pids, self._listed_at = set(psutil.pids()), awake()

    def expire(self) -> None:
        self._listed_at = float("-inf")

    def newcomers(self) -> list[Sighting]:
        known = set() if self.stale else self.pids
        self.dismiss_all()
        sightings = [_sight(pid) for pid in sorted(self.pids - known)]
        self.missed_some = None in sightings
        return [sighting for sighting in sightings if sighting]


def _sight(pid: int) -> Sighting | None:
    try:
        process = psutil.Process(pid)
        with process.oneshot():
            return Sighting(pid, born(process), process.ppid(), os.getsid(pid))
    except GONE:
        return None
