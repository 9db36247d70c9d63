"""What each contender does about a detached child, and about its own crash."""

import contextlib
import time

import psutil

from tests.bench.contenders import Job
from tests.bench.speed import LEAD
from tests.support.commands import eventually
from tests.support.daemon import alive


def _begin(contender, due, file):
    time.sleep(max(due - time.time(), 0))
    contender.start_job("first")
    path = contender.folder / file
    return eventually(lambda: path.exists() and path.read_text().strip())


def detached_child(kind, programs):
    due = int(time.time()) + LEAD
    script = "(setsid sleep 120 > /dev/null 2>&1 & echo $! > pid); sleep 60"
    with kind(programs, [Job("first", script, due)]) as contender:
        child = psutil.Process(int(_begin(contender, due, "pid")))
        time.sleep(2)
        contender.stop_job("first")
        time.sleep(3)
        left = alive(child.pid)
        with contextlib.suppress(psutil.Error):
            child.kill()
    return "left running" if left else "ended"


def crash(kind, programs):
    """Kill the daemon under a 40 s job that holds the only slot, and start it again."""
    due = int(time.time()) + LEAD
    first = Job("first", "echo first >> starts; sleep 40; echo end >> starts; exit 77", due)
    second = Job("second", "echo second >> starts", due + 10)
    with kind(programs, [first, second], cap=1) as contender:
        _begin(contender, due, "starts")
        time.sleep(1)
        contender.process.kill()
        contender.process.wait()
        contender.start()
        contender.start_job("first")
        starts = contender.folder / "starts"
        eventually(lambda: "end" in starts.read_text(), 60)
        time.sleep(3)
        meanwhile = starts.read_text().partition("end")[0].split()[1:]
        findings = [
            "a second copy started" if "first" in meanwhile else "no second copy",
            *(["cap broken"] if "second" in meanwhile else []),
        ]
        if "first" not in meanwhile:
            findings.append(
                f"exit code {'known' if contender.knows_exit_code('first', 77) else 'lost'}"
            )
    return ", ".join(findings)
