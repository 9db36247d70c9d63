"""Which processes are provably one run's own."""

import contextlib
import os
from collections.abc import Iterable

import psutil

from slotd.host import system
from slotd.process import chrome
from slotd.process.table import GONE, Identity, Sighting, identify, living

NO_SESSION = -1


class Tree:
    """The keeper's session, the descendants seen of it, and browsers on the run's profile."""

    def __init__(
        self, keeper: Identity, members: dict[int, tuple[float, int]], marker: dict[str, str]
    ) -> None:
        self.keeper = keeper
        self.members = members  # pid: birth and session
        self.keeper_vouches = True  # once it is dead, a stranger may get its session's id
        self._marker = marker

    def absorb(self, newcomers: list[Sighting], present: set[int]) -> list[Sighting]:
        """Take in those of `newcomers` that descend from the tree, and return them."""
        links = {pid: birth for pid, (birth, _) in self.members.items()}
        if self.keeper_vouches:
            links[self.keeper.pid] = self.keeper.born
        # A process can be only in the session of its forebears, or in one that it made.
        sessions = {session for _, session in self.members.values()}
        taken: list[Sighting] = []
        rest = [s for s in newcomers if s.pid != self.keeper.pid and links.get(s.pid) != s.born]
        while found := [s for s in rest if _descends(s, links, sessions)]:
            for sighting in found:
                self.members[sighting.pid] = sighting.born, sighting.session
                links[sighting.pid] = sighting.born
                sessions.add(sighting.session)
            taken += found
            rest = [s for s in rest if links.get(s.pid) != s.born]
        for pid in self.members.keys() - present:
            del self.members[pid]
        return taken

    def claim_marked_session(self, everyone: list[Sighting]) -> None:
        """After the keeper's unseen death, one marked member proves that the session is ours."""
        for sighting in everyone:
            if sighting.session == self.keeper.pid and self._is_marked(sighting.pid):
                self.members[sighting.pid] = sighting.born, sighting.session
                return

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
        for pid, process in found.items():
            if process is None:
                del self.members[pid]
        return [process for process in found.values() if process]

    def signal(self, pids: Iterable[int], *numbers: int) -> None:
        for pid in pids:
            if pid in self.members and living(pid, self.members[pid][0]):
                with contextlib.suppress(OSError):
                    for number in numbers:
                        os.kill(pid, number)

    def _is_marked(self, pid: int) -> bool:
        try:
            return self._marker.items() <= psutil.Process(pid).environ().items()
        except (*GONE, SystemError):  # psutil raises SystemError where macOS withholds it
            return False


def _descends(sighting: Sighting, links: dict[int, float], sessions: set[int]) -> bool:
    for link in (sighting.parent, sighting.session):
        if link in links and identify(link) in (None, (link, links[link])):
            return True
    # A living leader that is not one of `links` is a stranger that got the session's id.
    return sighting.session in sessions and identify(sighting.session) is None
