"""Carries out the core's starts, and brings their outcomes back to it."""

from __future__ import annotations

import asyncio
import contextlib
from itertools import islice
from typing import TYPE_CHECKING

from slotd.core.plan import Job
from slotd.core.run import Hold, Outcome, Reason, Run, State
from slotd.daemon import endings
from slotd.daemon.background import in_background, in_thread
from slotd.daemon.orders import Orders, seconds_text
from slotd.errors import SlotdError
from slotd.host.clocks import awake
from slotd.process import chrome
from slotd.process.launch import Cause, Launch
from slotd.process.pool import MOST_READY
from slotd.process.supervisor import Supervisor
from slotd.process.watch import Watch

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon
    from slotd.process.protocol import Order

PREPARE_WITHIN = 20.0
GATES_AT_ONCE = 8  # so that the first of a crowd need not wait for the keepers of the last
CANCELLED = Cause(State.CANCELLED, None, "stopped by `slotctl cancel`")
_GATE_SHUT = Hold(Reason.MISSED, "the daemon stopped just before it would have started")


def profile_hold(job: Job) -> Hold | None:
    profile = job.limits.chrome_profile
    if profile and (pid := chrome.profile_user(profile)):
        return Hold(Reason.PROFILE_IN_USE, f"another Chrome (pid {pid}) has {profile} open")
    return None


class Runner:
    """A launch is stored before its gate opens, and its keeper released after its outcome is."""

    def __init__(self, daemon: Daemon, boot: str, subreaper: bool) -> None:
        self._daemon = daemon
        self._boot = boot
        self.orders = Orders(daemon.home)
        self.supervisor = Supervisor(daemon.home, boot, subreaper, self.store, self._on_done)
        self._definitions: dict[int, Job] = {}  # of running runs, as they were at the start
        self._preparing: dict[int, asyncio.Task[None]] = {}
        self._ordered: dict[int, tuple[Run, Order | None]] = {}
        self._at_gate: list[Watch] = []
        self._done: list[Watch] = []
        self._fork_failed_at = 0.0

    def adopt(self, launches: list[Launch]) -> None:
        core = self._daemon.core
        self.supervisor.adopt(launches)
        for run in list(core.admission.running.values()):
            if run.id not in self.supervisor.watches:
                core.never_started(run, _GATE_SHUT)

    def begin(self, run: Run, job: Job) -> None:
        if run.is_guest:
            self._daemon.guests.admit(run, job)
            return
        self._definitions[run.id] = job
        if job.command.env_file or job.limits.chrome_profile:
            self._preparing[run.id] = in_background(self._prepare_slowly(run, job))
        else:
            self._ordered[run.id] = run, None

    def line_up(self) -> None:
        """Before a commit: bring the next few runs to their gates."""
        for run_id in list(islice(self._ordered, GATES_AT_ONCE)):
            (run, order), job = self._ordered.pop(run_id), self._definitions[run_id]
            try:
                order = order or self.orders.for_run(run, job)
                self.gate(self.supervisor.prepare(run_id, order, job.limits))
            except OSError as error:
                self._cannot_fork(run, error.strerror or "the fork helper does not answer")
        if self._ordered:
            self._daemon.flush_soon()

    def get_ready(self, until: float) -> int:
        """Have keepers for the runs that come due by then, whose number this returns."""
        core = self._daemon.core
        queued = bool(self._ordered or (core.admission.queued and core.admission.running))
        starts = core.agenda.likely_starts(until, MOST_READY)
        self.supervisor.pool.expect(starts + queued)
        return starts

    def gate(self, watch: Watch) -> None:
        self._daemon.store.staged.launches[watch.launch.id] = watch.launch
        self._at_gate.append(watch)

    def committed(self) -> None:
        while self._at_gate:
            self.supervisor.open_gate(self._at_gate.pop(0))
        while self._done:
            self.supervisor.release(self._done.pop())

    def commit_failed(self, hold: Hold) -> None:
        at_gate, self._at_gate = self._at_gate, []
        for watch in at_gate:
            self._forget(watch)
            self.supervisor.release(watch)
            if run := self._daemon.core.admission.running.get(watch.launch.id):
                self._owe_again(run, hold)
            else:
                self._daemon.errands.finish(watch)

    def cancel(self, run: Run) -> None:
        if watch := self.supervisor.watches.get(run.id):
            self.supervisor.stop(watch, CANCELLED)
            return
        self._ordered.pop(run.id, None)
        if preparing := self._preparing.pop(run.id, None):
            preparing.cancel()
        self._finish(run, Outcome(State.CANCELLED, self._daemon.now(), detail=CANCELLED.detail))

    def store(self, launch: Launch) -> None:
        if launch.members and launch.began_awake > self._fork_failed_at:
            self._daemon.problems.clear(Reason.NO_KEEPER)
        staged = self._daemon.store.staged.launches
        if staged.get(launch.id, launch):
            staged[launch.id] = launch
            self._daemon.flush_soon()

    async def _prepare_slowly(self, run: Run, job: Job) -> None:
        def prepare() -> Order | Hold:
            hold = profile_hold(job)
            return hold if hold and not run.force else self.orders.for_run(run, job)

        daemon = self._daemon
        result: Order | Hold | str
        try:
            result = await asyncio.wait_for(in_thread(prepare), PREPARE_WITHIN)
        except SlotdError as error:
            result = str(error)
        except TimeoutError:
            result = "its env_file or chrome_profile could not be read in time"
        except OSError as error:
            result = Hold(Reason.PROFILE_IN_USE, f"its profile cannot be checked: {error.strerror}")
        del self._preparing[run.id]
        if isinstance(result, str):
            self._finish(run, Outcome(State.FAILED, daemon.now(), Reason.CANNOT_START, result))
        elif isinstance(result, Hold):
            self._owe_again(run, result)
        else:
            self._ordered[run.id] = run, result
            daemon.flush_soon()

    def _on_done(self, watch: Watch) -> None:
        daemon, report = self._daemon, watch.report or {}
        now = daemon.now()
        run = daemon.core.admission.running.get(watch.launch.id)
        if run is None:
            daemon.errands.finish(watch)
        elif report.get("unopened") and not watch.launch.cause:
            if "error" in report:
                self._cannot_fork(run, report["error"])
            else:
                self._owe_again(run, _GATE_SHUT)
        else:
            daemon.problems.clear(Reason.NO_KEEPER)
            outcome = endings.outcome_of(watch, self._boot, now)
            if run.quota or outcome.reason == Reason.WRAPPER:
                in_background(self._read_output(run, watch, outcome))
                return
            self._finish(run, outcome, watch)
        self._let_go(watch)

    async def _read_output(self, run: Run, watch: Watch, outcome: Outcome) -> None:
        book = self._daemon.core.book
        job = self._definitions.get(run.id) or book.plan.jobs.get(run.job)
        try:
            if quota := book.plan.quotas.get(run.quota or ""):
                outcome, problem = await in_thread(endings.judged, watch, outcome, quota, book.zone)
                self._daemon.problems.set(f"pattern:{run.quota}", problem)
            if job and outcome.detail and outcome.state in (State.LIMITED, State.SKIPPED):
                # The detail quotes the job's output, which may repeat a secret.
                secrets = list(job.command.env.values())
                with contextlib.suppress(SlotdError):
                    secrets += (await in_thread(self.orders.own_variables, run, job)).values()
                outcome = outcome._replace(detail=endings.redacted(outcome.detail, secrets))
        finally:
            # If the daemon is stopping, the next one finds the report and reads it.
            if not self._daemon.stopping.done():
                self._finish(run, outcome, watch)
                self._let_go(watch)

    def _finish(self, run: Run, outcome: Outcome, watch: Watch | None = None) -> None:
        self._definitions.pop(run.id, None)
        if watch and outcome.state == State.TIMEOUT:
            limits = watch.launch.limits
            limit = limits.stall if outcome.reason == Reason.STALL else limits.timeout
            run.usage = f"{seconds_text(limit or 0)}s"
        self._daemon.change().finished(run, outcome)

    def _forget(self, watch: Watch) -> None:
        self._daemon.store.staged.launches[watch.launch.id] = None
        del self.supervisor.watches[watch.launch.id]

    def _let_go(self, watch: Watch) -> None:
        self._forget(watch)
        self._done.append(watch)
        self._daemon.flush_soon()

    def _owe_again(self, run: Run, hold: Hold) -> None:
        self._definitions.pop(run.id, None)
        self._daemon.change().never_started(run, hold)

    def _cannot_fork(self, run: Run, why: str) -> None:
        hold = Hold(Reason.NO_KEEPER, f"no process can be started: {why}")
        self._fork_failed_at = awake()
        self._daemon.stop_starting(hold)
        self._owe_again(run, hold)
