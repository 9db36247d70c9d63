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
    group: int


class Glimpse(NamedTuple):
    """All that could be read of a process before it ended."""

    session: int
    group: int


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
        self.glimpses: list[Glimpse] = []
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
        # The newest first, as it is the likeliest to be gone in a moment.
        seen = {pid: _sight(pid) for pid in sorted(self.pids - known, reverse=True)}
        missed = {pid for pid, sight in seen.items() if not isinstance(sight, Sighting)}
        for pid, sight in seen.items():
            if isinstance(sight, Sighting) and sight.parent in missed:
                seen[pid] = _sight(pid)  # it has another parent by now
        sightings = [sight for sight in reversed(seen.values()) if isinstance(sight, Sighting)]
        self.glimpses = [sight for sight in seen.values() if isinstance(sight, Glimpse)]
        self.missed_some = len(sightings) < len(seen)
        return sightings


def _sight(pid: int) -> Sighting | Glimpse | None:
    glimpse = None
    try:
        # In this order, the group is in that session or in one made from it, never the reverse.
        glimpse = Glimpse(os.getsid(pid), os.getpgid(pid))
        process = psutil.Process(pid)
        with process.oneshot():
            return Sighting(pid, born(process), process.ppid(), *glimpse)
    except GONE:
        return glimpse
