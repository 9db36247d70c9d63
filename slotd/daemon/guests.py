"""The daemon's side of `slotctl exec`. The caller forks the keeper, which is its child."""

from __future__ import annotations

import asyncio
import contextlib
import os
from typing import TYPE_CHECKING, NamedTuple

import psutil

from slotd.core.plan import Job, Limits
from slotd.core.run import Run, State
from slotd.daemon.background import in_background
from slotd.daemon.orders import run_variables
from slotd.errors import SlotdError
from slotd.host.clocks import awake
from slotd.process.launch import Cause
from slotd.process.table import GONE, Identity, identify, living
from slotd.process.watch import Watch

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon
    from slotd.process.protocol import Order

CALLER_CHECK_GAP = 1.0


class Caller(NamedTuple):
    process: Identity
    keeper: Identity


class CallersReport(NamedTuple):
    """The gist of a keeper's report, as its caller heard it."""

    status: int | None
    error: str | None
    tails: list[str]


def caller_of(pid: int, keeper_pid: int) -> Caller:
    """The keeper's session will be swept, so it must be the caller's own child."""
    with contextlib.suppress(*GONE):
        process, keeper = identify(pid), identify(keeper_pid)
        if process and keeper and psutil.Process(keeper_pid).ppid() == pid:
            return Caller(process, keeper)
    raise SlotdError(f"process {keeper_pid} is not a child of the caller")


class Guests:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._waiting: dict[int, Caller] = {}
        self._checking: asyncio.Task[None] | None = None

    def host_of(self, caller: Caller, named: int | None) -> Watch | None:
        """The run that the caller is inside: the one its environment names, or its session's."""
        running, watches = (
            self._daemon.core.admission.running,
            self._daemon.runner.supervisor.watches,
        )
        if named in running and named in watches:
            return watches[named]
        with contextlib.suppress(OSError):
            session = os.getsid(caller.process.pid)
            for run_id, watch in watches.items():
                if watch.launch.keeper.pid == session and run_id in running:
                    return watch
        return None

    def ask(
        self, job: Job, caller: Caller, wait: float, group_max: int | None, host: Watch | None
    ) -> Run:
        self._drop_abandoned()
        host_id = host.launch.id if host else None
        run = self._daemon.change().ask_as_guest(job, wait, group_max, host_id)
        self._waiting[run.id] = caller
        if self._checking is None or self._checking.done():
            self._checking = in_background(self._watch_callers())
        return run

    def admit(self, run: Run, job: Job) -> None:
        caller, runner = self._waiting.pop(run.id), self._daemon.runner
        runner.gate(
            runner.supervisor.prepare_guest(run.id, caller.keeper, caller.process, job.limits)
        )
        if host := runner.supervisor.watches.get(run.parent or 0):
            host.launch.ran_guest = True
            runner.store(host.launch)

    def order(self, run: Run) -> Order | None:
        """What the caller adds to its keeper's order, once the guest may start."""
        supervisor = self._daemon.runner.supervisor
        watch = supervisor.watches.get(run.id)
        if watch is None or watch.over.is_set():
            return None
        host = supervisor.watches.get(run.parent or 0)
        deadline = host.deadline if host else None
        timeout = max(round(deadline - awake()), 1) if deadline else watch.launch.limits.timeout
        return {
            "env": run_variables(self._daemon.home, run, timeout),
            "report": watch.report_path,
            "subreaper": supervisor.subreaper,
            "judged": run.quota is not None,
        }

    def give_back(self, run_id: int, heard: CallersReport) -> None:
        watch = self._daemon.runner.supervisor.watches.get(run_id)
        if watch is None or watch.launch.caller is None:
            return
        watch.poll()
        # On a full disk the keeper cannot file its report.
        if watch.report is None and heard.error:
            watch.take_report({"error": heard.error})
        elif watch.report is None and heard.status is not None:
            printed = sum(map(len, heard.tails))
            watch.take_report({"status": heard.status, "printed": printed, "tails": heard.tails})

    def ended(self, run: Run) -> None:
        self._waiting.pop(run.id, None)
        host = self._daemon.runner.supervisor.watches.get(run.parent or 0)
        if host and run.state == State.SKIPPED:
            detail = f"`slotctl exec {run.job}` was skipped: {run.detail}"
            host.launch.skipped_guest = Cause(State.SKIPPED, run.reason, detail)
            self._daemon.runner.store(host.launch)

    async def _watch_callers(self) -> None:
        while self._waiting:
            await asyncio.sleep(CALLER_CHECK_GAP)
            self._drop_abandoned()

    def _drop_abandoned(self) -> None:
        for run_id in [n for n, caller in self._waiting.items() if not living(*caller.process)]:
            core = self._daemon.change()
            if run := core.admission.waiting.get(run_id):
                core.cancel(run, "the `slotctl exec` that waited for it was killed")


def guest_limits(timeout: float | None, host: Watch | None) -> Limits:
    """Inside a run that has a timeout, that is the only one."""
    if host is None:
        return Limits(timeout=timeout)
    limits = host.launch.limits
    timeout = None if limits.timeout else timeout
    return Limits(timeout, limits.kill_after, leave_running=limits.leave_running)
