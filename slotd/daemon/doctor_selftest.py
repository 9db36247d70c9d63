"""Proof on this very machine that a run's whole tree is ended at its timeout."""

from __future__ import annotations

import os
import re
import sys
from typing import TYPE_CHECKING

from slotd.core.plan import Limits
from slotd.daemon.doctor_findings import FORK_FIX, STORAGE_FIX, Finding
from slotd.process.table import identify, living
from slotd.text import listing

if TYPE_CHECKING:
    from slotd.daemon.errands import Errands
    from slotd.process.protocol import Order
    from slotd.process.watch import Watch

CHECK = "self-test"
TIMEOUTS = (0.5, 8.0)  # a busy machine gets a second, longer try
ROLES = ("command", "detached", "orphan")
# Each process ends by itself after a while, so a failed test leaves nothing for good.
PROGRAM = """
import os, signal, time

def stay(role):
    os.write(1, f"{role} {os.getpid()}\\n".encode())
    time.sleep(30)
    os._exit(0)

if os.fork() == 0:
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    stay("detached")
if os.fork() == 0:
    os.setpgid(0, 0)
    if os.fork() == 0:
        stay("orphan")
    os._exit(0)
stay("command")
"""
_RESTART = "run `slotctl install` again; if that does not help, see daemon.log in the state folder"


def _pids(watch: Watch) -> dict[str, int]:
    output = "".join((watch.report or {}).get("tails", []))
    return {role: int(pid) for role, pid in re.findall(r"^(\w+) (\d+)$", output, re.MULTILINE)}


def verdict(watch: Watch) -> Finding:
    pids = _pids(watch)
    found = {role: identify(pid) for role, pid in pids.items()}
    if left := [f"{role} (pid {who.pid})" for role, who in found.items() if who and living(*who)]:
        fix = "these end by themselves in 30s, but a job's would not; report this as a bug in slotd"
        return Finding(CHECK, "error", f"a timeout did not end the test's {listing(left)}", fix)
    if watch.report is None and not watch.over.is_set():
        return Finding(
            CHECK, "error", "nothing starts, as the database cannot be written", STORAGE_FIX
        )
    if not watch.launch.cause or pids.keys() != set(ROLES):
        why = (watch.report or {}).get("error", "it did not start its children")
        return Finding(CHECK, "error", f"the test command did not run: {why}", _RESTART)
    message = "a command timed out, and it, a detached child and an orphan are all gone"
    return Finding(CHECK, "ok", message)


async def self_test(errands: Errands) -> list[Finding]:
    order: Order = {"argv": [sys.executable, "-IS", "-c", PROGRAM], "env": dict(os.environ)}
    for timeout in TIMEOUTS:
        try:
            watch = await errands.run(order, Limits(timeout=timeout, kill_after=0.2))
        except OSError:
            return [Finding(CHECK, "error", "no process can be started", FORK_FIX)]
        if not watch.launch.cause or len(_pids(watch)) == len(ROLES):
            break
    return [verdict(watch)]
