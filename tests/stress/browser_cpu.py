"""Measure the daemon's CPU use while six Chromium trees run among 500 other processes.

python -m tests.stress.browser_cpu [--seconds 120] [--no-subreaper] [--guarded]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time

import psutil

from tests.support.browser import Site, browse
from tests.support.commands import eventually
from tests.support.daemon import Daemon

BROWSERS, BYSTANDERS = 6, 500
TARGET = 1.0  # percent of a core


def cpu_of(processes):
    total = 0.0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:2])
    return total


def measure(daemon, site, seconds, guards):
    jobs = {}
    for name in (f"browser-{n}" for n in range(BROWSERS)):
        profile = str(daemon.folder / name)
        jobs[name] = {"run": browse("plain", profile, site.url(name)), "chrome_profile": profile}
    daemon.start({"defaults": guards, "jobs": jobs})
    own = psutil.Process(daemon.process.pid)
    at_launch, launched = cpu_of([own]), time.monotonic()
    daemon.ask("run", jobs=list(jobs))
    eventually(lambda: len(site.loaded) == BROWSERS, 120)
    keepers = [psutil.Process(run["keeper"]) for run in daemon.ask("status")["running"]]
    before = cpu_of([own]), cpu_of(keepers)
    time.sleep(seconds)
    after = cpu_of([own]), cpu_of(keepers)
    overall = (after[0] - at_launch) / (time.monotonic() - launched)
    print(f"processes on the machine: {len(psutil.pids())}")
    print(f"daemon, with the launches: {overall:.2%} of a core")
    print(f"keepers: {(after[1] - before[1]) / seconds:.2%} of a core")
    daemon.ask("cancel", jobs=list(jobs))
    print("peak MB:", *(daemon.ended(name)["memory"] // 2**20 for name in jobs))
    return (after[0] - before[0]) / seconds * 100


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=120)
    parser.add_argument("--no-subreaper", action="store_true")
    parser.add_argument("--guarded", action="store_true", help="with stall and max_memory")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        daemon = stack.enter_context(contextlib.closing(Daemon(folder)))
        site = stack.enter_context(contextlib.closing(Site()))
        for _ in range(BYSTANDERS):
            stack.callback(stack.enter_context(subprocess.Popen(["sleep", "86400"])).kill)
        daemon.env["HOME"] = folder
        daemon.flags = ["--no-subreaper"] * args.no_subreaper
        guards = {"stall": "1h", "max_memory": "800MB"} if args.guarded else {}
        percent = measure(daemon, site, args.seconds, guards | {"timeout": "none"})
    print(f"daemon, once the pages are open: {percent:.2f}% of a core (target: {TARGET}%)")
    return percent > TARGET


if __name__ == "__main__":
    sys.exit(main())
