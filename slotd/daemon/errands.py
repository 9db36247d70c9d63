"""The daemon's own commands, such as a job's `when`. They get a keeper, but no slot or record."""

from __future__ import annotations

import asyncio
import dataclasses
from typing import TYPE_CHECKING

from slotd.core.conditions import LONGEST_CHECK
from slotd.core.plan import Job, Limits
from slotd.core.run import Hold, Reason, Run
from slotd.daemon.background import in_thread
from slotd.daemon.runner import profile_hold
from slotd.errors import SlotdError
from slotd.host import power
from slotd.process.environment import run_marker
from slotd.process.launch import Launch
from slotd.process.watch import Watch
from slotd.text import span

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon
    from slotd.process.protocol import Order

MOST_AT_ONCE = 16
_WHEN_LIMITS = Limits(timeout=LONGEST_CHECK, kill_after=1.0)
_NEEDS = {
    "network": (power.has_default_route, "it needs a network, and there is no route"),
    "ac_power": (power.on_ac_power, "it needs AC power, and the machine is on battery"),
}


class Errands:
    def __init__(self, daemon: Daemon, adopted: list[Launch]) -> None:
        self._daemon = daemon
        self._last_id = min([0, *(launch.id for launch in adopted)])
        self._awaited: dict[int, asyncio.Future[None]] = {}
        self._turns = asyncio.Semaphore(MOST_AT_ONCE)

    async def run(self, order: Order, limits: Limits) -> Watch:
        """Run a command, and return once its whole tree is gone. May raise OSError."""
        self._last_id -= 1
        errand_id, runner = self._last_id, self._daemon.runner
        marker = run_marker(self._daemon.home, errand_id)
        watch = runner.supervisor.prepare(
            errand_id, {**order, "env": order["env"] | marker}, limits
        )
        done = self._awaited[errand_id] = asyncio.get_running_loop().create_future()
        runner.gate(watch)
        self._daemon.flush_soon()
        await done
        return watch

    def finish(self, watch: Watch) -> None:
        done = self._awaited.pop(watch.launch.id, None)
        if done and not done.done():
            done.set_result(None)

    async def check_conditions(self, job: Job) -> None:
        unmet: Hold | None = Hold(Reason.CONDITION, "its conditions could not be checked")
        try:
            async with self._turns:
                unmet = await self._unmet(job)
        except (SlotdError, OSError) as error:
            unmet = Hold(Reason.CONDITION, f"its conditions could not be checked: {error}")
        finally:
            self._daemon.change().checked(job.name, unmet)

    async def _unmet(self, job: Job) -> Hold | None:
        admission = self._daemon.core.admission
        if admission.capacity.in_use(f"profile:{job.limits.chrome_profile}"):
            # One of our own runs has the profile, and the lock says so.
            job = dataclasses.replace(job, limits=Limits())
        unmet = await in_thread(_unmet_need, job)
        run = admission.owed_by_job.get(job.name)
        if unmet or not job.when:
            return unmet
        if run is None:
            return Hold(Reason.CONDITION, "its `when` command has not been run")
        why = await self._why_not(run, job, list(job.when))
        if why and admission.stoppage:  # nothing can start, so the command is not to blame
            return admission.stoppage
        return Hold(Reason.CONDITION, f"its `when` command {why}") if why else None

    async def _why_not(self, run: Run, job: Job, argv: list[str]) -> str | None:
        env = await in_thread(self._daemon.runner.orders.environment, run, job)
        watch = await self.run({"argv": argv, "env": env, "cwd": job.command.cwd}, _WHEN_LIMITS)
        report = watch.report or {}
        if watch.launch.cause:
            return f"took over {span(LONGEST_CHECK)}"
        if "status" not in report:
            return f"did not run: {report.get('error', 'it was interrupted')}"
        return f"exited with {report['status']}" if report["status"] else None


def _unmet_need(job: Job) -> Hold | None:
    for need in job.needs:
        is_met, sentence = _NEEDS[need]
        if not is_met():
            return Hold(Reason.CONDITION, sentence)
    return profile_hold(job)
