"""One started command: what its keeper has said, and whether it has broken a limit."""

from __future__ import annotations

import asyncio
import json
import os
import time
from typing import TYPE_CHECKING

from slotd.core.run import Reason, State
from slotd.paths import Home
from slotd.process.environment import run_marker
from slotd.process.launch import Cause, Launch
from slotd.process.meter import Meter
from slotd.process.pool import Link
from slotd.process.table import FRESH_FOR, Identity, living
from slotd.process.tree import Tree
from slotd.text import size, span

if TYPE_CHECKING:
    from slotd.process.protocol import Report

SAMPLE_GAP = 10.0
GUARDED_SAMPLE_GAP = 2.0  # with `stall` or `max_memory`
# A hung browser still ticks over, so CPU time counts as progress only above this share of a core.
IDLE_CPU_SHARE = 0.01
LEAST_CPU_PROGRESS = 0.03


class Watch:
    def __init__(self, launch: Launch, home: Home, link: Link | None, now: float) -> None:
        self.launch = launch
        self.link = link
        marker = run_marker(home, launch.id)
        self.tree = Tree(launch.keeper, launch.members, marker)
        self.meter = Meter(launch.cpu, launch.memory)
        self.report_path = home.keeper_report(launch.id, launch.keeper.pid)
        self.log_path = home.run_log(launch.id)
        self.report: Report | None = None
        self.keeper_gone = False
        self.over = asyncio.Event()  # the command has ended, or must be ended
        self.survivors: dict[Identity, str] = {}  # with their names
        self.left_nothing = False
        self.sample_at = self.store_at = now
        self._heard = bytearray()
        self._progress: tuple[float, float, tuple[int, int] | None] = (now, launch.cpu, None)

    @property
    def deadline(self) -> float | None:
        timeout = self.launch.limits.timeout
        return None if timeout is None or self.over.is_set() else self.launch.began_awake + timeout

    @property
    def seeks_browsers(self) -> bool:
        """A living subreaper is the parent of all that detaches, so no other browser is ours."""
        launch = self.launch
        return bool(launch.limits.chrome_profile) and (self.keeper_gone or not launch.subreaper)

    @property
    def reporting(self) -> bool:
        return self.link is not None and bool(self._heard)

    def hear(self, data: bytes) -> None:
        self._heard += data
        if self._heard.endswith(b"\n"):
            self.take_report(json.loads(self._heard))

    def take_report(self, report: Report) -> None:
        self.report = report
        if "group" in report and 0 <= time.time() - report["ended"] < FRESH_FOR:
            self.tree.note_group(report["group"])
        self.over.set()

    def poll(self) -> None:
        """Without a channel, the keeper is heard through its file."""
        # In this order, because a keeper writes its report before it exits.
        gone = self.keeper_gone or not living(*self.launch.keeper)
        if self.report is None:
            try:
                with open(self.report_path, "rb") as filed:
                    self.take_report(json.load(filed))
            except (FileNotFoundError, NotADirectoryError, ValueError):
                pass
            except OSError:
                return  # out of descriptors, perhaps, so `gone` proves nothing either
        if gone:
            self.keeper_gone = True
            self.over.set()

    def sample(self, now: float, may_measure: bool) -> bool:
        """Call just after a snapshot. Returns whether the costly reading was taken."""
        launch, limits = self.launch, self.launch.limits
        self.meter.sample(self.tree.members)
        wanted = self.meter.wants_measuring(now, limits.max_memory)
        if wanted and may_measure:
            self.meter.measure(self.tree.members, now)
        launch.cpu, launch.memory = self.meter.cpu, self.meter.peak
        longest = GUARDED_SAMPLE_GAP if limits.stall or limits.max_memory else SAMPLE_GAP
        postponed = wanted and not may_measure
        self.sample_at = now if postponed else now + min((now - launch.began_awake) / 3, longest)
        return wanted and may_measure

    def sample_last(self, now: float) -> None:
        """Before the tree is stopped. The keeper's figure leaves out what still runs."""
        self.meter.sample(self.tree.members, ended=(self.report or {}).get("cpu", 0.0))
        if self.meter.wants_measuring(now, None):
            self.meter.measure(self.tree.members, now)

    def broken_limit(self, now: float, sampled: bool) -> Cause | None:
        launch, limits = self.launch, self.launch.limits
        if limits.timeout is not None and now >= launch.began_awake + limits.timeout:
            return Cause(State.TIMEOUT, None, f"stopped at its timeout of {span(limits.timeout)}")
        if launch.caller and not living(*launch.caller):
            return Cause(State.CANCELLED, None, "the `slotctl exec` that ran it was killed")
        if limits.max_memory and self.meter.memory > limits.max_memory:
            detail = f"stopped at {size(self.meter.memory)}, over {size(limits.max_memory)}"
            return Cause(State.FAILED, Reason.MAX_MEMORY, detail)
        if limits.stall and sampled and self._still_for(now, limits.stall) >= limits.stall:
            detail = f"stopped after {span(limits.stall)} with no output and no CPU progress"
            return Cause(State.TIMEOUT, Reason.STALL, detail)
        return None

    def _still_for(self, now: float, stall: float) -> float:
        try:
            log = os.stat(self.log_path)
            output = log.st_size, log.st_mtime_ns
        except OSError:
            output = None
        since, cpu, known_output = self._progress
        worked = self.meter.cpu - cpu >= max(stall * IDLE_CPU_SHARE, LEAST_CPU_PROGRESS)
        if worked or output != known_output:
            self._progress = now, self.meter.cpu, output
            return 0.0
        return now - since
