"""One snapshot of the machine's processes, shared by the trees of all runs."""

from collections.abc import Callable, Iterable

import psutil

from slotd.host.clocks import awake
from slotd.process import chrome
from slotd.process.launch import Launch
from slotd.process.table import ProcessTable, Sighting
from slotd.process.watch import Watch

RESCAN_FOR = 0.02


def _lost_its_subreaper(watch: Watch) -> bool:
    just_died = watch.keeper_gone and watch.tree.keeper_vouches
    return just_died and watch.launch.subreaper and watch.report is None


class Scanner:
    def __init__(self, on_change: Callable[[Launch], None]) -> None:
        self._table = ProcessTable()
        self._watches: dict[int, Watch] = {}
        self._on_change = on_change

    def watches(self) -> list[Watch]:
        return list(self._watches.values())

    def add(self, watch: Watch) -> None:
        """Call before the command starts."""
        if not self._watches and self._table.stale:
            self._table.dismiss_all()
        self._watches[watch.launch.id] = watch

    def remove(self, watch: Watch) -> None:
        self._watches.pop(watch.launch.id, None)

    def resume(self, watches: list[Watch]) -> None:
        """Find the trees of runs that nobody has looked at for an unknown time."""
        self._watches |= {watch.launch.id: watch for watch in watches}
        if watches:
            self._table.expire()
            self.scan()

    def scan(self) -> None:
        if not self._watches:
            self._table.dismiss_all()
            return
        unattended = self._table.stale
        if any(map(_lost_its_subreaper, self._watches.values())):
            self._table.pids = set()  # its orphans may be anywhere
        newcomers = self._table.newcomers()
        for watch in self._watches.values():
            if unattended:
                self._distrust_the_past(watch, newcomers)
            elif _lost_its_subreaper(watch):
                self._claim_orphans(watch, newcomers)
            self._absorb(watch, newcomers)
            watch.tree.keeper_vouches &= not watch.keeper_gone
        self._claim_browsers(self._watches.values(), {sighting.pid for sighting in newcomers})

    def remaining(self, watch: Watch) -> tuple[list[psutil.Process], bool]:
        """All that still runs of one tree, and whether an empty answer is in doubt."""
        deadline = awake() + RESCAN_FOR
        while True:
            self.scan()
            # Whatever ended since the listing may have left a child that is not in it.
            doubt = self._table.missed_some or bool(watch.tree.members)
            if (processes := watch.tree.processes()) or not doubt or awake() > deadline:
                return processes, doubt

    def find_detached_browsers(self, watch: Watch) -> None:
        """Look at every process again: a launcher may have become a browser since it was seen."""
        if watch.seeks_browsers:
            self.scan()
            self._claim_browsers([watch], self._table.pids)

    def _claim_browsers(self, watches: Iterable[Watch], pids: set[int]) -> None:
        seekers = [watch for watch in watches if watch.seeks_browsers]
        if not seekers:
            return
        strangers = pids.difference(*(watch.tree.members for watch in self._watches.values()))
        browsers = chrome.named_as_browsers(strangers)
        claimed = False
        for watch in seekers:
            profile, since = watch.launch.limits.chrome_profile, watch.launch.began_birth_clock
            if profile and watch.tree.claim_browsers(browsers, profile, since):
                claimed = True
                self._on_change(watch.launch)
        if claimed:
            # Its children may have been dismissed as strangers already.
            self._table.pids = set()
            self.scan()

    def _distrust_the_past(self, watch: Watch, everyone: list[Sighting]) -> None:
        watch.tree.forget_unproven()
        if not any((s.pid, s.born) == watch.launch.keeper for s in everyone):
            watch.tree.keeper_vouches = False
            self._claim_orphans(watch, everyone)

    def _claim_orphans(self, watch: Watch, everyone: list[Sighting]) -> None:
        # On macOS an app that `open` has started carries the mark too, and is not ours.
        launch = watch.launch
        watch.tree.claim_marked(everyone, launch.began_birth_clock, anywhere=launch.subreaper)

    def _absorb(self, watch: Watch, newcomers: list[Sighting]) -> None:
        sessions = {session for _, session in watch.tree.members.values()}
        taken = watch.tree.absorb(newcomers, self._table.glimpses, self._table.pids)
        # One stored member of a session is enough for the next daemon to find the rest.
        if any(s.session not in sessions for s in taken):
            self._on_change(watch.launch)
