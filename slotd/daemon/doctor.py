"""The checks of `slotctl doctor` that only the daemon can make."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

import psutil

import slotd
from slotd.core.run import Reason
from slotd.daemon.doctor_findings import FORK_FIX, STORAGE_FIX, Finding
from slotd.daemon.doctor_probes import probe_jobs
from slotd.daemon.doctor_selftest import self_test
from slotd.daemon.problems import JOB_FILE
from slotd.daemon.views import View, status_view
from slotd.host import desktop
from slotd.notify.channels import Channel, Desktop, Service, web_call
from slotd.notify.messages import Kind, compose
from slotd.text import plural

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon

_STOPPAGES = {Reason.STORAGE: STORAGE_FIX, Reason.NO_KEEPER: FORK_FIX}
_CHANNEL_FIX = "correct it in the job file, then try `slotctl doctor --notify`"


async def examine(daemon: Daemon, notify: bool) -> View:
    parts = await asyncio.gather(
        probe_jobs(daemon.core.book.plan.jobs.values(), dict(os.environ)),
        self_test(daemon.errands),
        _channels(daemon, notify),
    )
    findings = [*_own_state(daemon), *(finding for part in parts for finding in part)]
    return {"findings": findings}


def _own_state(daemon: Daemon) -> Iterator[Finding]:
    job_file, current = daemon.job_file, daemon.problems.current
    yield Finding("daemon", "ok", f"it answers, as pid {os.getpid()}")
    if _was_upgraded():
        message = "slotd has been upgraded or moved since the daemon started"
        yield Finding("daemon", "warning", message, "run `slotctl install`; running jobs go on")
    keys = {sentence: key for key, sentence in current.items()}
    for sentence in status_view(daemon)["problems"]:
        key = keys.get(sentence, "")
        if key in _STOPPAGES:
            yield Finding("daemon", "error", sentence, _STOPPAGES[Reason(key)])
        elif not key.startswith("notify."):
            yield Finding("daemon", "warning", sentence, "remove the cause; `status` then drops it")
    if job_file.error:
        fix = "correct it; `slotctl check` lists every error"
        if not os.path.lexists(job_file.path):
            fix = "write one with `slotctl init`"
        yield Finding(JOB_FILE, "error", job_file.error.partition("\n")[0], fix)
    else:
        jobs = plural(len(job_file.plan.jobs), "job")
        yield Finding(JOB_FILE, "ok", f"{job_file.path} is in force, with {jobs}")


def _was_upgraded() -> bool:
    try:
        return os.path.getmtime(slotd.__file__) > psutil.Process().create_time() + 1
    except OSError:
        return True


async def _channels(daemon: Daemon, notify: bool) -> list[Finding]:
    outbox = daemon.notifier.outbox
    usable = [c for c in outbox.channels if not isinstance(c, Desktop) or desktop.notifier()]
    findings = list(await asyncio.gather(*(_channel(daemon, c, notify) for c in usable)))
    if not usable and outbox.channels:
        message = "nothing would tell you of a failure: the PATH has no osascript or notify-send"
        fix = "install notify-send, or set `notify.command` or `notify.urls`"
        findings.append(Finding("notify", "warning", message, fix))
    if problem := daemon.problems.current.get("notify.heartbeat"):
        fix = "check the URL and the network; the daemon keeps trying"
        findings.append(Finding("notify", "warning", problem, fix))
    return findings


async def _channel(daemon: Daemon, channel: Channel, notify: bool) -> Finding:
    outbox, failure = daemon.notifier.outbox, None
    if notify:
        await outbox.deliver(channel, compose(Kind.TEST, False, {"": "Notifications reach you."}))
    elif isinstance(channel, Service):
        failure = await outbox.perform(web_call("check", channel.url))
    problem = daemon.problems.current.get(channel.name)
    if problem := f"{channel.name}: {failure.phrase}" if failure else problem:
        return Finding("notify", "error" if notify else "warning", problem, _CHANNEL_FIX)
    return Finding("notify", "ok", f"{channel.name} {'took the test' if notify else 'is set up'}")
