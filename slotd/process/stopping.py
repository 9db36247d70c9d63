"""Ending a tree, in the order that lets Chrome save its cookies."""

import asyncio
import contextlib
import os
import signal

import psutil

from slotd.host.clocks import awake
from slotd.process import chrome
from slotd.process.scanner import Scanner
from slotd.process.table import GONE, Identity, living
from slotd.process.watch import Watch

BROWSERS_SHARE = 0.8  # of kill_after
KILL_PATIENCE = 5.0
REPORT_PATIENCE = 2.0
LAUNCHER_PATIENCE = 0.2  # for a launcher that has just detached to become the browser
TRY_AGAIN_AFTER = 0.5


class Sweep:
    def __init__(self, watch: Watch, scanner: Scanner) -> None:
        self._watch = watch
        self._tree = watch.tree
        self._scanner = scanner
        self._found_any = self._in_doubt = False

    async def carry_out(self) -> None:
        """Return when nothing is left but the watch's `survivors`."""
        while True:
            with contextlib.suppress(OSError):  # out of descriptors: the tree cannot be seen
                return await self._try()
            await asyncio.sleep(TRY_AGAIN_AFTER)

    async def _try(self) -> None:
        watch = self._watch
        await self._clear()
        if not await self._reported():
            # It is stuck, and might yet start the command.
            self._signal_keeper(signal.SIGKILL)
            await self._clear()
        if watch.seeks_browsers and not watch.survivors:
            await asyncio.sleep(LAUNCHER_PATIENCE)
            await self._clear()
        watch.left_nothing = not (self._found_any or watch.launch.cause or watch.report is None)

    async def _clear(self) -> None:
        self._scanner.find_detached_browsers(self._watch)
        if left := self._remaining():
            if not self._found_any:
                self._watch.sample_last(awake())
            self._found_any = True
            await self._ask_to_end(left)
        elif not (self._tree.kill_groups() or self._in_doubt):
            return
        self._found_any = True
        for process in await self._kill():
            with contextlib.suppress(*GONE):
                who = Identity(process.pid, self._tree.members[process.pid][0])
                self._watch.survivors[who] = process.name()

    async def _ask_to_end(self, left: list[psutil.Process]) -> None:
        """INT each main browser and wait for it, then TERM the rest."""
        tree, kill_after, began = self._tree, self._watch.launch.limits.kill_after, awake()
        browsers = chrome.main_browsers(left)
        tree.signal(browsers, signal.SIGINT, signal.SIGCONT)
        patience = began + kill_after * BROWSERS_SHARE
        while any(pid in tree.members for pid in browsers) and awake() < patience:
            left = await self._pause(began)
        # Only once: what starts now is most likely a handler's clean-up, and may use the time left.
        tree.signal([process.pid for process in left], signal.SIGTERM, signal.SIGCONT)
        while (left or self._in_doubt) and awake() < began + kill_after:
            left = await self._pause(began)

    async def _kill(self) -> list[psutil.Process]:
        """Returns what could not be ended."""
        left, began = self._remaining(), awake()
        while True:
            self._tree.signal([process.pid for process in left], signal.SIGKILL)
            if not (self._tree.kill_groups() or left or self._in_doubt):
                return []
            left = await self._pause(began)
            # With no member left, a group that still answers holds only zombies.
            if not (left or self._in_doubt) or awake() > began + KILL_PATIENCE:
                self._tree.kill_groups()
                return left

    async def _reported(self) -> bool:
        """Wait for the keeper's word on a command that was stopped."""
        watch, began = self._watch, awake()
        while watch.report is None and not watch.keeper_gone and not watch.survivors:
            if awake() > began + REPORT_PATIENCE:
                return False
            self._signal_keeper(signal.SIGCONT)
            if await self._pause(began):  # it was stopped just as it began
                await self._clear()
                began = awake()
            if not watch.link:
                watch.poll()
        return True

    def _signal_keeper(self, number: int) -> None:
        keeper = self._watch.launch.keeper
        if living(*keeper):
            with contextlib.suppress(OSError):
                os.kill(keeper.pid, number)

    def _remaining(self) -> list[psutil.Process]:
        left, self._in_doubt = self._scanner.remaining(self._watch)
        return left

    async def _pause(self, began: float) -> list[psutil.Process]:
        await asyncio.sleep(min(0.002 + (awake() - began) / 4, 0.05))
        return self._remaining()
