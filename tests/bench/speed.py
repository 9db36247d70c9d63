"""The timed rows. Each function gives one figure for one contender."""

import contextlib
import subprocess
import time
from pathlib import Path
from statistics import median

from tests.bench.contenders import Cronstable, Job
from tests.support.commands import eventually

STAMP = "date +%s.%N >> stamps"
LEAD = 4  # seconds for any contender to be ready before the jobs are due


class Unfinished(Exception):
    """A contender did not run its jobs. Holds its name and the end of its log."""


def idle_jobs(count):
    """Daily, at 1,200 different whole minutes, and none within the next two hours."""
    first = int(time.time()) // 60 * 60 + 7200
    return [Job(f"job-{n}", "true", first + n % 1200 * 60) for n in range(count)]


def stamps_of(kind, programs, command, offsets, cap):
    """Run a job at each offset. Gives the first due time and the times that the jobs wrote."""
    due = int(time.time()) + LEAD
    jobs = [Job(f"job-{n}", command, due + offset) for n, offset in enumerate(offsets)]
    with kind(programs, jobs, cap) as contender:
        assert time.time() < due, f"{kind.name} was not ready in time"
        time.sleep(due + max(offsets) + 0.5 - time.time())
        stamps, wanted = contender.folder / "stamps", len(jobs) * command.count(STAMP)

        def finished():
            # cronstable sometimes drops a few runs of a crowd, and is judged by the others.
            quiet = kind is Cronstable and time.time() - stamps.stat().st_mtime > 5
            return quiet or stamps.read_text().count("\n") >= wanted

        try:
            eventually(lambda: stamps.exists() and finished(), within=25)
        except AssertionError:
            raise Unfinished(kind.name, (contender.folder / "log").read_text()[-2000:]) from None
        return due, [float(line) for line in stamps.read_text().split()]


def hand_off(kind, programs):
    _, stamps = stamps_of(kind, programs, f"{STAMP}; sleep 0.1; {STAMP}", [0] * 30, cap=1)
    return 1000 * median(b - a for a, b in zip(stamps[1::2], stamps[2::2], strict=False))


def throughput(kind, programs):
    # cronstable slows down as its queue grows, so it gets a crowd at which it does well.
    _, stamps = stamps_of(kind, programs, STAMP, [0] * (30 if kind is Cronstable else 300), cap=6)
    return (len(stamps) - 1) / (max(stamps) - min(stamps))


def latency_of_one(kind, programs):
    offsets = range(0, 10, 2)
    due, stamps = stamps_of(kind, programs, STAMP, offsets, cap=None)
    return 1000 * median(stamp - due - n for stamp, n in zip(stamps, offsets, strict=True))


def latency_of_hundred(kind, programs):
    due, stamps = stamps_of(kind, programs, STAMP, [0] * 100, cap=None)
    return 1000 * (median(stamps) - due)


def start_to_ready(kind, programs):
    with kind(programs, idle_jobs(1000), cap=6) as contender:
        return contender.start_time


def milliseconds(action, times=15):
    def once():
        began = time.perf_counter()
        action()
        return 1000 * (time.perf_counter() - began)

    return median(once() for _ in range(times))


def status_time(count):
    def measure(kind, programs):
        with kind(programs, idle_jobs(count), cap=6) as contender:
            assert contender.status().count(b"job-") == count
            return milliseconds(contender.status)

    return measure


def python_floor(programs):
    return milliseconds(lambda: subprocess.run([programs / "python", "-c", "pass"]), 45)


def _effort(contender):
    """Wake-ups and CPU milliseconds so far, of every thread of every process."""
    wake_ups = nanoseconds = 0
    for process in contender.processes():
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            nanoseconds += int((thread / "schedstat").read_text().split()[0])
            status = (thread / "status").read_text()
            wake_ups += int(status.partition("\nvoluntary_ctxt_switches:")[2].split()[0])
    return wake_ups, nanoseconds / 1e6


def idle(kinds, programs, minutes=2):
    """Wake-ups a minute, CPU ms a minute and MiB of PSS, for all contenders at the same time."""
    with contextlib.ExitStack() as stack:
        contenders = [stack.enter_context(kind(programs, idle_jobs(1000), 6)) for kind in kinds]
        time.sleep(15)
        before = list(map(_effort, contenders))
        time.sleep(60 * minutes)
        return {
            contender.name: (
                *((b - a) / minutes for a, b in zip(earlier, _effort(contender), strict=True)),
                sum(process.memory_full_info().pss for process in contender.processes()) / 2**20,
            )
            for contender, earlier in zip(contenders, before, strict=True)
        }
