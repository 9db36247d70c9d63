"""`make demo`: the real daemon on config/demo.yaml, in a temporary home."""

import contextlib
import os
import subprocess
import tempfile
from pathlib import Path

from tests.support.commands import BIN, eventually
from tests.support.daemon import Daemon

JOBS = Path(__file__).parent.parent / "config" / "demo.yaml"


def show(daemon, caption, *words):
    print(f"\n# {caption}\n$ slotctl {' '.join(words)}", flush=True)
    subprocess.run([BIN / "slotctl", *words], env=os.environ | daemon.env, check=True)


def demonstrate(daemon):
    daemon.start(JOBS.read_text())
    eventually(lambda: daemon.runs("publish"))
    show(
        daemon,
        "feed-3 waits for a slot, publish has the reserved one, a quota has tripped",
        "status",
    )
    daemon.ended("feed-2")
    show(daemon, "feed-2 hung, and was stopped", "why", "feed-2")
    eventually(lambda: all(run["ended"] for run in daemon.runs()))
    show(daemon, "the quota came back, and its jobs were caught up one at a time", "history")
    daemon.stop()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Daemon(folder)) as daemon:
        demonstrate(daemon)
    print("\nThe daemon has stopped, and its temporary home is gone.")
