"""Follows every started command until its last process is gone."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from slotd.core.plan import Limits
from slotd.host import system
from slotd.host.clocks import awake
from slotd.host.processes import birth_clock
from slotd.paths import Home
from slotd.process.launch import Cause, Launch
from slotd.process.pool import KeeperPool, Link
from slotd.process.protocol import GO, RELEASE, encode
from slotd.process.scanner import Scanner
from slotd.process.stopping import Sweep
from slotd.process.table import Identity, living
from slotd.process.watch import Watch

if TYPE_CHECKING:
    from slotd.process.protocol import Order

SNAPSHOT_GAP = 1.0
STORE_GAP = 30.0
MOST_CHANNELS = 100  # launchd allows 256 open files; further keepers are heard through theirs


class Supervisor:
    def __init__(
        self,
        home: Home,
        boot: str,
        subreaper: bool,
        on_change: Callable[[Launch], None],
        on_done: Callable[[Watch], None],
    ) -> None:
        self.watches: dict[int, Watch] = {}
        self._home = home
        self._boot = boot
        self.subreaper = subreaper and not system.MACOS
        self.pool = KeeperPool()
        self._on_change = on_change
        self._on_done = on_done
        self._scanner = Scanner(on_change)
        self._survivors: dict[Identity, tuple[int, str]] = {}
        self._loop = asyncio.get_running_loop()
        self._tasks: set[asyncio.Task[None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = self._snapshot_at = 0.0
        self._channels = 0

    def prepare(self, run_id: int, order: Order, limits: Limits) -> Watch:
        """Bring a keeper to the gate. Store the launch, then call `open_gate` or `release`."""

        def first_words(keeper: Identity) -> bytes:
            report = self._home.keeper_report(run_id, keeper.pid)
            return encode({**order, "report": report, "subreaper": self.subreaper})

        link = self.pool.take(first_words)
        return self._new_watch(run_id, link.identity, limits, link)

    def prepare_guest(
        self, run_id: int, keeper: Identity, caller: Identity, limits: Limits
    ) -> Watch:
        """The caller has forked the keeper, and opens its gate."""
        watch = self._new_watch(run_id, keeper, limits, None)
        watch.launch.caller = caller
        return watch

    def open_gate(self, watch: Watch) -> None:
        watch.launch.began_awake = awake()
        self._scanner.add(watch)
        if link := watch.link:
            self._channels += 1
            self._loop.add_reader(link.channel.fileno(), self._read, watch, link)
            try:
                link.channel.sendall(GO + b"\n")
            except OSError:
                watch.take_report({"unopened": True})
            if self._channels > MOST_CHANNELS:
                self._hang_up(watch)
        self._follow(watch)

    def adopt(self, launches: list[Launch]) -> None:
        """Take over from an earlier daemon."""
        watches = [Watch(launch, self._home, None, awake()) for launch in launches]
        for watch in watches:
            self.watches[watch.launch.id] = watch
            if watch.launch.boot != self._boot:
                watch.keeper_gone = watch.left_nothing = True
            watch.poll()
        self._scanner.resume([watch for watch in watches if not watch.left_nothing])
        for watch in watches:
            if watch.launch.cause:
                watch.over.set()
            self._follow(watch)
        self._snapshot_at = awake()
        self._look_at(self._snapshot_at)
        self.release_strays()

    def stop(self, watch: Watch, cause: Cause) -> None:
        # A daemon that was held up must not call a run that has ended by itself a timeout.
        if watch.link:
            self._read(watch, watch.link)
        else:
            watch.poll()
        if not watch.over.is_set() and not watch.reporting:
            watch.launch.cause = cause
            self._on_change(watch.launch)
            watch.over.set()

    def release(self, watch: Watch) -> None:
        """The outcome is on disk, or the gate will stay shut: the keeper may go."""
        link, watch.link = watch.link, None
        if link is None:
            with contextlib.suppress(OSError):
                os.unlink(watch.report_path)
            return
        if watch.over.is_set():
            self._loop.remove_reader(link.channel.fileno())
            self._channels -= 1
        with contextlib.suppress(OSError):
            link.channel.sendall(RELEASE + b"\n")
        # One that drains the output of an unseen process could not serve the next run.
        if watch.left_nothing and watch.report and not watch.report.get("draining"):
            self.pool.give_back(link)
        else:
            link.channel.close()

    def survivors(self) -> list[tuple[int, int, str]]:
        """Run, pid and name of each process that could not be ended and still runs."""
        self._survivors = {who: of for who, of in self._survivors.items() if living(*who)}
        return [(run_id, who.pid, name) for who, (run_id, name) in self._survivors.items()]

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._timer:
            self._timer.cancel()
        for watch in self.watches.values():
            if watch.link:
                self._hang_up(watch)
        self.pool.close()

    def _new_watch(self, run_id: int, keeper: Identity, limits: Limits, link: Link | None) -> Watch:
        now = awake()
        launch = Launch(run_id, self._boot, keeper, self.subreaper, limits, now, birth_clock())
        watch = self.watches[run_id] = Watch(launch, self._home, link, now)
        return watch

    def release_strays(self) -> None:
        """A daemon that died just after storing an outcome has left its keeper waiting."""
        expected = {watch.report_path for watch in self.watches.values()}
        with contextlib.suppress(OSError):
            for entry in os.scandir(self._home.reports):
                if entry.path.removesuffix(".new") not in expected:
                    os.unlink(entry.path)

    def _read(self, watch: Watch, link: Link) -> None:
        try:
            data = os.read(link.channel.fileno(), 2**18)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        if data:
            watch.hear(data)
        else:
            self._hang_up(watch)
            watch.keeper_gone = True
            watch.poll()

    def _hang_up(self, watch: Watch) -> None:
        if link := watch.link:
            self._loop.remove_reader(link.channel.fileno())
            self._channels -= 1
            link.channel.close()
            watch.link = None

    def _follow(self, watch: Watch) -> None:
        task = self._loop.create_task(self._see_out(watch))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        if self._timer is None:
            self._snapshot_at = awake() + SNAPSHOT_GAP
        self._look_at(min(self._snapshot_at, watch.deadline or self._snapshot_at))

    async def _see_out(self, watch: Watch) -> None:
        await watch.over.wait()
        launch, report = watch.launch, watch.report or {}
        if launch.cause:
            await asyncio.sleep(0)  # the cause goes to disk before the first signal
        if report.get("alone") or report.get("unopened"):
            watch.left_nothing = True
        spared = launch.limits.leave_running and watch.report and not launch.cause
        if not watch.left_nothing and not spared:
            await Sweep(watch, self._scanner).carry_out()
            self._survivors |= {who: (launch.id, name) for who, name in watch.survivors.items()}
        self._scanner.remove(watch)
        self._on_done(watch)

    def _look_at(self, moment: float) -> None:
        if self._timer is None or moment < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer_at = moment
            self._timer = self._loop.call_later(max(moment - awake(), 0) + 0.002, self._look)

    def _look(self) -> None:
        self._timer, now = None, awake()
        active = [watch for watch in self._scanner.watches() if not watch.over.is_set()]
        if snapshot := now >= self._snapshot_at:
            self._snapshot_at = now + SNAPSHOT_GAP
            try:
                self._scanner.scan()
            except OSError:  # out of descriptors; the timeouts must still be kept
                snapshot = False
        may_measure = True  # one tree a snapshot, so that the loop never stalls for long
        for watch in sorted(active, key=lambda watch: watch.sample_at):
            if not watch.link:
                watch.poll()
            sampled = snapshot and now >= watch.sample_at and not watch.over.is_set()
            if sampled and watch.sample(now, may_measure or bool(watch.launch.limits.max_memory)):
                may_measure = False
            if cause := watch.broken_limit(now, sampled):
                self.stop(watch, cause)
            elif sampled and now >= watch.store_at and watch.tree.members:
                watch.store_at = now + STORE_GAP
                self._on_change(watch.launch)
        if active:
            deadlines = (watch.deadline for watch in active)
            self._look_at(min([self._snapshot_at, *filter(None, deadlines)]))
