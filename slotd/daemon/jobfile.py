"""The job file as the daemon sees it: the last good plan, and whether the file has changed."""

import asyncio
import dataclasses
import gc
import os
import time
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from slotd.config.load import parse_plan, read_job_file
from slotd.core.plan import Plan
from slotd.daemon.background import in_background, in_thread
from slotd.errors import SlotdError

SETTLE = 1.0  # an editor may write a file in pieces


class Version(NamedTuple):
    changed: float
    size: int
    inode: int


class JobFile:
    def __init__(self, path: str, on_load: Callable[[], Awaitable[None]]) -> None:
        self.path = path
        self.plan = Plan()
        self.source: bytes | None = None  # of `plan`
        self.error: str | None = None
        self.version: Version | None = None
        self._on_load = on_load
        self._loading: asyncio.Task[None] | None = None
        self._one_at_a_time = asyncio.Lock()

    def load_at_start(self, last_good: bytes | None) -> Plan | None:
        """Returns the plan that the last daemon had, if the file has been edited since."""
        self._take(*self._read())
        if last_good is None or last_good == self.source:
            return None
        try:
            earlier = parse_plan(last_good, self.path)
        except SlotdError:
            return None
        if self.source is not None:
            return earlier
        self.plan, self.source = earlier, last_good
        return None

    def notice_edit(self) -> asyncio.Task[None] | None:
        """Begin to load the file if it has changed. Returns the load that is under way."""
        if self._loading is None and self._version() != self.version:
            self._loading = in_background(self._load_when_settled())
        return self._loading

    async def load(self) -> None:
        async with self._one_at_a_time:
            # Collecting a big file's objects would hold up the loop, whichever thread did it.
            gc.disable()
            try:
                self._take(*await in_thread(self._read))
                await self._on_load()
            finally:
                gc.freeze()
                gc.enable()

    async def _load_when_settled(self) -> None:
        try:
            while (seen := self._version()) != self.version:
                age = time.time() - seen.changed if seen else 0
                await asyncio.sleep(min(max(SETTLE - age, 0), SETTLE))
                if self._version() == seen != self.version:
                    await self.load()
        finally:
            self._loading = None

    def _version(self) -> Version | None:
        try:
            status = os.stat(self.path)
        except OSError:
            return None
        return Version(status.st_ctime, status.st_size, status.st_ino)

    def _read(self) -> tuple[Version | None, tuple[bytes, Plan] | str]:
        version = self._version()
        try:
            source = read_job_file(self.path)
            if source == self.source:
                return version, (source, self.plan)
            plan = parse_plan(source, self.path)
        except SlotdError as error:
            return version, str(error)
        # The core passes over a job that is the very object it has.
        known = self.plan.jobs
        jobs = {n: known[n] if known.get(n) == job else job for n, job in plan.jobs.items()}
        return version, (source, dataclasses.replace(plan, jobs=jobs))

    def _take(self, version: Version | None, result: tuple[bytes, Plan] | str) -> None:
        self.version = version
        if isinstance(result, str):
            self.error = result
        else:
            self.error, (self.source, self.plan) = None, result
