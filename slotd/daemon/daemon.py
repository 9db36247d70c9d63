"""The loop that joins the core to clocks, disk and processes.

Every event goes the same way: `change` brings the core up to now, the event is applied, and `flush`
stores what followed, opens the gates and sets the timer.
"""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import sqlite3
import sys

from slotd.core.memory import Effects, Span
from slotd.core.run import Hold, Reason, Run
from slotd.core.scheduler import Scheduler
from slotd.core.transition import plans_between
from slotd.daemon.alarm import GET_READY, Alarm
from slotd.daemon.background import in_background, in_thread
from slotd.daemon.errands import Errands
from slotd.daemon.guests import Guests
from slotd.daemon.jobfile import JobFile
from slotd.daemon.journal import Journal
from slotd.daemon.lock import HomeLock, HomeTakenError
from slotd.daemon.notifier import Notifier
from slotd.daemon.presence import LONGEST_NAP, absence_between
from slotd.daemon.problems import JOB_FILE, Problems
from slotd.daemon.requests import Requests
from slotd.daemon.runner import Runner
from slotd.daemon.server import Server
from slotd.daemon.storage import Storage
from slotd.errors import SlotdError
from slotd.host import power, system
from slotd.host.clocks import awake, read_clocks
from slotd.host.files import trim_log
from slotd.host.zone import system_zone
from slotd.store.store import Store

TRY_AGAIN_AFTER = 1.0
BREATH = 0.002  # between the steps of a big edit
HOUSEKEEPING_GAP = 600.0
LONGEST_MAINTENANCE_WAKE = 300.0
log = logging.getLogger("slotd")


class Daemon:
    def __init__(self, lock: HomeLock, job_file: str, subreaper: bool) -> None:
        self.home = lock.home
        self._lock = lock
        self._loop = asyncio.get_running_loop()
        self.stopping: asyncio.Future[None] = self._loop.create_future()
        self._alarm = Alarm(self._tick, lambda: read_clocks().wall)
        self._flush_is_due = False
        self._try_again_at: float | None = None
        self._watchers: dict[int, list[asyncio.Future[None]]] = {}
        self._clocks = read_clocks()
        self._housekeeping_at = self._clocks.awake + LONGEST_NAP
        self._look_around_at = self._clocks.awake + LONGEST_NAP

        self.problems = Problems()
        self.store = Store(self.home)
        self.job_file = JobFile(job_file, self._take_edit)
        self._storage = Storage(self, lock)
        self.server = Server(self.home.socket, Requests(self).answer)
        self.guests = Guests(self)
        self.errands = Errands(self, self.store.found.launches)
        self._take_over(subreaper)
        self.journal = Journal(self.home, self.core.book, self.store, self.problems)
        self.notifier = Notifier(self)

    def now(self) -> float:
        """Read the clocks, and bring the core up to them."""
        before, self._clocks = self._clocks, read_clocks()
        now = max(self._clocks.wall, self._alarm.acting_for)
        if absence := absence_between(before, self._clocks):
            self.core.woke(now, absence.asleep_since)
            in_background(self._sit_out_maintenance_wake())
        self.core.advance(now)
        if absence:
            self.core.set_zone(system_zone())
        return now

    def change(self) -> Scheduler:
        """The core, up to date and about to be told something."""
        self.now()
        self.flush_soon()
        return self.core

    def flush_soon(self) -> None:
        if not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self._flush_if_due)

    def flush(self) -> str | None:
        """Carry out the core's effects. Returns why they could not be stored, if so."""
        self._flush_is_due = False
        if self.stopping.done():
            return "the daemon is stopping"
        self.now()
        if self._try_again_at is not None and self._clocks.awake >= self._try_again_at:
            self._try_again_at = None
            self.core.set_stoppage(None)
        effects = self.core.step()
        self.store.stage(effects)
        for run, job in effects.starts:
            self.runner.begin(run, job)
        self.runner.line_up()
        failure = self._commit()
        self._follow_up(effects)
        self._set_alarm(effects.wake_at)
        return failure

    def stop_starting(self, hold: Hold) -> None:
        """Hold every run for a moment, then try again."""
        self.problems.set(hold.reason, f"{hold.detail}; runs wait")
        self.core.set_stoppage(hold)
        self._try_again_at = self._clocks.awake + TRY_AGAIN_AFTER

    def listen_again(self) -> None:
        if not self.server.in_place and self._lock.in_place:
            in_background(self.server.listen())

    async def left_state(self, run: Run, state: str) -> None:
        while run.state == state:
            changed = self._loop.create_future()
            watchers = self._watchers.setdefault(run.id, [])
            watchers[:] = [*(waiting for waiting in watchers if not waiting.done()), changed]
            await changed

    def stop(self, error: SlotdError | None = None) -> None:
        if error is None:
            self.store.staged.notes["stopped"] = self.now()
            self.notifier.stage()
            self.core.set_stoppage(Hold(Reason.MISSED, "the daemon was stopped"))
            self.flush()
        if self.stopping.done():
            return
        if error:
            self.stopping.set_exception(error)
        else:
            self.stopping.set_result(None)

    def close(self) -> None:
        self._alarm.cancel()
        self.server.close()
        self.runner.supervisor.close()
        self.store.close()

    def _take_over(self, subreaper: bool) -> None:
        """Go on from where the last daemon stopped."""
        found, job_file, boot = self.store.found, self.job_file, system.boot_id()
        earlier = job_file.load_at_start(self._storage.last_good_job_file)
        cursors = [mark.cursor for mark in found.memory.marks.values()]
        self._clocks = read_clocks()
        now = self._clocks.wall
        if now > (last_seen := max([found.notes.get("stopped", 0), *cursors]) or now):
            self.store.staged.spans.append(Span("down", "", last_seen, now))

        self.core = Scheduler(earlier or job_file.plan, system_zone(), now, boot, found.memory)
        self.runner = Runner(self, boot, subreaper)
        self.runner.adopt(found.launches)
        if earlier and job_file.version:
            self.core.take_past_edit(job_file.plan, job_file.version.changed)
        self.core.advance(now)
        self.core.set_zone(system_zone())
        self._job_file_loaded()

    async def _take_edit(self) -> None:
        for plan in plans_between(self.core.book.plan, self.job_file.plan):
            self.change().configure(plan)
            await asyncio.sleep(BREATH)
        self._job_file_loaded()

    def _job_file_loaded(self) -> None:
        job_file, core = self.job_file, self.change()
        self.problems.set(JOB_FILE, job_file.error)
        if job_file.plan is not core.book.plan:
            core.configure(job_file.plan)
        self._storage.keep_job_file()

    def _flush_if_due(self) -> None:
        if self._flush_is_due:
            self.flush()

    def _commit(self) -> str | None:
        try:
            self._storage.commit()
        except (SlotdError, OSError, sqlite3.Error) as error:
            hold = Hold(Reason.STORAGE, str(error))
            self.stop_starting(hold)
            self.runner.commit_failed(hold)
            if isinstance(error, HomeTakenError):
                self.stop(error)
            return str(error)
        self._alarm.wait_for_the_clock()
        self.runner.committed()
        self.problems.clear(Reason.STORAGE)
        return None

    def _follow_up(self, effects: Effects) -> None:
        for job in effects.checks:
            in_background(self.errands.check_conditions(job))
        for run in effects.ended:
            if run.is_guest:
                self.guests.ended(run)
        for run_id in self._watchers.keys() & effects.runs.keys():
            for watcher in self._watchers.pop(run_id):
                if not watcher.done():
                    watcher.set_result(None)
        self.journal.note(effects)
        self.notifier.note(effects)

    def _set_alarm(self, wake_at: float | None) -> None:
        starts = self.runner.get_ready(self._clocks.wall + 2 * GET_READY)
        next_look = min(self._look_around_at, self._try_again_at or self._look_around_at)
        self._alarm.set(next_look - awake(), wake_at, starts)

    def _tick(self) -> None:
        # Set first, so that no error below can leave the daemon without a timer.
        self._alarm.set(TRY_AGAIN_AFTER)
        if awake() >= self._look_around_at - GET_READY:
            self._look_around()
        self.flush()

    def _look_around(self) -> None:
        now = self.now()
        self._look_around_at = self._clocks.awake + LONGEST_NAP
        self.core.set_zone(system_zone())
        self.job_file.notice_edit()
        self.listen_again()
        if self._clocks.awake >= self._housekeeping_at:
            self._housekeeping_at = self._clocks.awake + HOUSEKEEPING_GAP
            self.store.staged.drop_before = now - self.core.book.plan.retention.history
            self.runner.supervisor.release_strays()
            trim_log(self.home.daemon_log)
            with contextlib.suppress(OSError):
                self.home.create()

    async def _sit_out_maintenance_wake(self) -> None:
        """One may outlast wake_delay. The wait is bounded for a Mac that has no display."""
        delay = self.core.book.plan.wake_delay
        for _ in range(int(LONGEST_MAINTENANCE_WAKE / delay * 2) if delay >= 2 else 0):
            await asyncio.sleep(delay / 2)
            if not await in_thread(power.in_maintenance_wake):
                return
            self.change().woke(self._clocks.wall)


async def serve(lock: HomeLock, job_file: str, subreaper: bool) -> None:
    loop = asyncio.get_running_loop()
    with contextlib.closing(Daemon(lock, job_file, subreaper)) as daemon:
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, daemon.stop)
        loop.add_signal_handler(signal.SIGHUP, lambda: in_background(daemon.job_file.load()))
        await daemon.server.listen()
        jobs = len(daemon.job_file.plan.jobs)
        log.info("slotd is ready: pid %d, %d jobs from %s", os.getpid(), jobs, job_file)
        # A thread that reads a big job file must hand the interpreter back quickly.
        sys.setswitchinterval(0.001)
        gc.freeze()
        gc.enable()
        await daemon.stopping
