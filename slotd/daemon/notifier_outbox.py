"""Carries messages to their channels, and sends the heartbeat. Each goes at its own pace."""

from __future__ import annotations

import asyncio
import importlib.util
import os
import random
from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from slotd.core.plan import Limits, Notify
from slotd.core.run import Reason
from slotd.daemon.background import in_background, in_thread
from slotd.notify.channels import Call, Channel, Service, channels_of, web_call
from slotd.notify.messages import Message, clipped
from slotd.notify.web import HOPELESS, NO_APPRISE, URL_VARIABLE
from slotd.text import span

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon
    from slotd.process.protocol import Order
    from slotd.process.watch import Watch

LIMITS = Limits(timeout=20.0, kill_after=1.0)
LONGEST_QUEUE = 20
RETRY_DELAYS = (5.0, 30.0, 120.0, 600.0, 1800.0)
HEARTBEAT = "notify.heartbeat"
HEARTBEAT_RETRY = 60.0


class Failure(NamedTuple):
    phrase: str
    may_pass: bool  # trying again may help, and repeats nothing that a user's command did


class Outbox:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._queues: dict[Channel, deque[Message]] = {}
        self._carriers: dict[Channel, asyncio.Task[None]] = {}
        self._heartbeat: tuple[str | None, float] = None, 0.0
        self._beating: asyncio.Task[None] | None = None

    @property
    def channels(self) -> list[Channel]:
        return list(self._queues)

    def configure(self, settings: Notify) -> None:
        problems, wanted = self._daemon.problems, channels_of(settings)
        for gone in self._queues.keys() - set(wanted):
            del self._queues[gone]
            problems.clear(gone.name)
            if carrier := self._carriers.pop(gone, None):
                carrier.cancel()
        for channel in wanted:
            self._queues.setdefault(channel, deque(maxlen=LONGEST_QUEUE))
            if isinstance(channel, Service) and not importlib.util.find_spec("apprise"):
                problems.set(channel.name, f"{channel.name}: {NO_APPRISE}")
        if (heartbeat := (settings.heartbeat, settings.heartbeat_every)) != self._heartbeat:
            self._heartbeat = url, every = heartbeat
            problems.clear(HEARTBEAT)
            if self._beating:
                self._beating.cancel()
            self._beating = in_background(self._beat(url, every)) if url else None

    def post(self, message: Message) -> None:
        for channel, queue in self._queues.items():
            queue.append(message)
            if channel not in self._carriers:
                self._carriers[channel] = in_background(self._carry(channel, queue))

    async def deliver(self, channel: Channel, message: Message) -> Failure | None:
        """One try. `status` shows its failure until a later one succeeds."""
        call = await in_thread(channel.call, message)
        failure = await self.perform(call) if call else None
        if channel in self._queues:
            sentence = failure and f"{channel.name}: a notification was not sent: {failure.phrase}"
            self._daemon.problems.set(channel.name, sentence)
        return failure

    async def perform(self, call: Call, despite_storage: bool = True) -> Failure | None:
        daemon = self._daemon
        folder = os.path.dirname(daemon.job_file.path)
        order: Order = {
            "argv": call.argv,
            "env": {**os.environ, **call.variables},
            "cwd": folder if await in_thread(os.path.isdir, folder) else "/",
        }
        try:
            if Reason.STORAGE not in daemon.problems.current:
                watch = await daemon.errands.run(order, LIMITS)
                if watch.over.is_set():  # or else its gate stayed shut
                    return _failure_of(watch, call)
            if despite_storage:
                return _failure_of(await self._run_unrecorded(order), call)
        except OSError:
            return Failure("no process can be started", True)
        return Failure("the database cannot be written", True)

    async def _run_unrecorded(self, order: Order) -> Watch:
        """Like an errand, but its gate does not wait for the database, which is the bad news."""
        supervisor = self._daemon.runner.supervisor
        errand_id = -random.randrange(2**40, 2**50)
        watch = supervisor.prepare(errand_id, order, LIMITS)
        supervisor.open_gate(watch)
        await watch.over.wait()
        while errand_id in supervisor.watches:
            await asyncio.sleep(0.05)
        return watch

    async def _carry(self, channel: Channel, queue: deque[Message]) -> None:
        try:
            while queue:
                message = queue.popleft()
                for delay in (*RETRY_DELAYS, None):
                    failure = await self.deliver(channel, message)
                    if not failure or not failure.may_pass or delay is None:
                        break
                    await asyncio.sleep(delay)
        finally:
            if self._carriers.get(channel) is asyncio.current_task():
                del self._carriers[channel]

    async def _beat(self, url: str, every: float) -> None:
        """A beat is stored and forked as a run is, so only a daemon that can run jobs sends one."""
        daemon, loop = self._daemon, asyncio.get_running_loop()
        while True:
            began = loop.time()
            failure: Failure | None = Failure("no job file has been loaded", True)
            if daemon.job_file.source is not None:
                failure = await self.perform(web_call("beat", url), despite_storage=False)
            daemon.problems.set(HEARTBEAT, failure and f"{HEARTBEAT}: not sent: {failure.phrase}")
            gap = min(every, HEARTBEAT_RETRY) if failure and failure.may_pass else every
            await asyncio.sleep(max(began + gap - loop.time(), gap / 2))


def _failure_of(watch: Watch, call: Call) -> Failure | None:
    report, is_web = watch.report or {}, URL_VARIABLE in call.variables
    if watch.launch.cause:
        return Failure(f"it took over {span(LIMITS.timeout or 0)}", is_web)
    if "status" not in report:
        return Failure(report.get("error", "it was interrupted"), report.get("unopened", is_web))
    if not (status := report["status"]):
        return None
    if is_web and (phrase := report["tails"][0].strip()):
        return Failure(clipped(phrase), status != HOPELESS)
    # What a user's command printed stays out of `status`, as it may hold a token.
    ending = f"exited with {status}" if status > 0 else f"was killed by signal {-status}"
    return Failure(f"{os.path.basename(call.argv[0])} {ending}", is_web)
