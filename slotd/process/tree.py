"""Which processes are provably one run's own."""

import contextlib
import os
import signal
from collections.abc import Iterable

import psutil

from slotd.host import system
from slotd.host.clocks import awake
from slotd.process import chrome
from slotd.process.table import FRESH_FOR, GONE, Glimpse, Identity, Sighting, identify, living

NO_SESSION = -1  # of a claimed browser, which may share its session with strangers


class Tree:
    """The keeper's session, the descendants seen of it, and browsers on the run's profile."""

    def __init__(
        self, keeper: Identity, members: dict[int, tuple[float, int]], marker: dict[str, str]
    ) -> None:
        self.keeper = keeper
        self.members = members  # pid: birth and session
        self.keeper_vouches = True  # once it is dead, a stranger may get its session's id
        self._marker = marker
        self._recent_sessions: dict[int, float] = {}  # where ended members may have left a child
        self._groups: set[int] = set()  # an id is not reused while its group lasts

    def absorb(
        self, newcomers: list[Sighting], missed: list[Glimpse], present: set[int]
    ) -> list[Sighting]:
        """Take in those of `newcomers` that descend from the tree, and return them."""
        now = awake()
        recent = {s: at for s, at in self._recent_sessions.items() if now - at <= FRESH_FOR}
        self._recent_sessions = recent
        self._groups = {group for group in self._groups if _signal_group(group, 0)}
        links = {pid: birth for pid, (birth, _) in self.members.items()}
        if self.keeper_vouches:
            links[self.keeper.pid] = self.keeper.born
            recent[self.keeper.pid] = now
        # A process can be only in the session of its forebears, or in one that it made.
        sessions = {session for _, session in self.members.values()} | recent.keys()
        taken: list[Sighting] = []
        # A job may have started this daemon, which must not then stop itself.
        outside = self.keeper.pid, os.getpid()
        rest = [s for s in newcomers if s.pid not in outside and links.get(s.pid) != s.born]
        while found := [s for s in rest if _descends(s, links, sessions)]:
            for sighting in found:
                links[sighting.pid] = sighting.born
                sessions.add(self._take(sighting, links))
            taken += found
            rest = [s for s in rest if links.get(s.pid) != s.born]
        for glimpse in missed:
            if _in_own_session(glimpse.session, links, sessions):
                recent[glimpse.session] = now
                self.note_group(glimpse.group)
        self._drop(self.members.keys() - present)
        return taken

    def note_group(self, group: int) -> None:
        """A process group that has just been seen in one of the tree's sessions."""
        if group not in (self.keeper.pid, os.getpgrp()):
            self._groups.add(group)

    def forget_unproven(self) -> None:
        """After a time unwatched, any id but that of a living member may have been reused."""
        self.processes()
        self._recent_sessions.clear()
        self._groups.clear()

    def claim_marked(self, everyone: list[Sighting], since: float, anywhere: bool) -> None:
        """After the keeper's death, a marked process proves that its session is ours."""
        for sighting in everyone:
            eligible = anywhere or sighting.session == self.keeper.pid
            new = sighting.born >= since and sighting.pid not in (*self.members, os.getpid())
            if eligible and new and self._is_marked(sighting.pid):
                own = sighting.session in (self.keeper.pid, sighting.pid)
                self.members[sighting.pid] = sighting.born, sighting.session if own else NO_SESSION

    def claim_browsers(self, pids: Iterable[int], profile: str, since: float) -> bool:
        """Take in browsers that were started on the run's own profile during the run."""
        claimed = False
        for pid in chrome.browsers_on(profile, set(pids) - self.members.keys()):
            browser = identify(pid)
            if browser and browser.born >= since and (not system.MACOS or self._is_marked(pid)):
                self.members[pid] = browser.born, NO_SESSION
                claimed = True
        return claimed

    def processes(self) -> list[psutil.Process]:
        """The members that still run. The others are forgotten."""
        found = {pid: living(pid, birth) for pid, (birth, _) in self.members.items()}
        self._drop([pid for pid, process in found.items() if process is None])
        return [process for process in found.values() if process]

    def signal(self, pids: Iterable[int], *numbers: int) -> None:
        for pid in pids:
            if pid in self.members and living(pid, self.members[pid][0]):
                with contextlib.suppress(OSError):
                    for number in numbers:
                        os.kill(pid, number)

    def kill_groups(self) -> bool:
        """Only this ends what forks and exits faster than it can be seen. Call after a scan."""
        self._groups = {group for group in self._groups if _signal_group(group, signal.SIGKILL)}
        return bool(self._groups)

    def _take(self, sighting: Sighting, links: dict[int, float]) -> int:
        parents = self.members.get(sighting.parent)
        shared = parents and parents[1] == NO_SESSION and sighting.session not in links
        session = NO_SESSION if shared else sighting.session
        self.members[sighting.pid] = sighting.born, session
        if not shared:
            self.note_group(sighting.group)
        return session

    def _drop(self, pids: Iterable[int]) -> None:
        for pid in pids:
            # It may have made a session of its own since it was seen.
            self._recent_sessions |= dict.fromkeys((self.members.pop(pid)[1], pid), awake())

    def _is_marked(self, pid: int) -> bool:
        try:
            return self._marker.items() <= psutil.Process(pid).environ().items()
        except (*GONE, SystemError):  # psutil raises SystemError where macOS withholds it
            return False


def _signal_group(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def _is_link(pid: int, links: dict[int, float]) -> bool:
    return pid in links and identify(pid) in (None, (pid, links[pid]))


def _in_own_session(session: int, links: dict[int, float], sessions: set[int]) -> bool:
    # A living leader that is not one of `links` is a stranger that got the session's id.
    return _is_link(session, links) or (session in sessions and not _runs(session))


def _runs(pid: int) -> bool:
    identity = identify(pid)
    return bool(identity and living(*identity))


def _descends(sighting: Sighting, links: dict[int, float], sessions: set[int]) -> bool:
    return _is_link(sighting.parent, links) or _in_own_session(sighting.session, links, sessions)
