"""Finding, by means that slotd does not share, the processes that a test has caused."""

import contextlib
import json
import sqlite3
import sys
import textwrap

import psutil

from tests.support.commands import eventually


def wait_until(probe, within):
    with contextlib.suppress(AssertionError):
        return eventually(probe, within)


def _running(matches):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if matches(process) and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def carrying_home(daemon):
    """The daemon, its helper and keepers, and all that runs have started but for browsers."""
    return _running(lambda process: process.environ().get("SLOTD_HOME") == daemon.home.root)


def mentioning(text):
    return _running(lambda process: str(text) in " ".join(process.cmdline()))


def start(daemon, job):
    """Run a job by hand, and give its view in `status` once it has a keeper."""
    run_id = daemon.ask("run", jobs=[job])[0]["id"]
    return eventually(
        lambda: [r for r in daemon.ask("status")["running"] if r["id"] == run_id and "keeper" in r]
    )[0]


def waiting_for(daemon, reason):
    return eventually(
        lambda: [run for run in daemon.ask("status")["waiting"] if run["reason"] == reason]
    )[0]


def launches(daemon):
    """What the daemon has stored about its running commands."""
    with contextlib.closing(sqlite3.connect(daemon.home.database)) as database:
        return [json.loads(text) for (text,) in database.execute("SELECT launch FROM launches")]


def edit_launches(daemon, change):
    """While the daemon is down, stand in for what cannot be caused: a reboot, a reused pid."""
    stored = launches(daemon)
    with contextlib.closing(sqlite3.connect(daemon.home.database)) as database, database:
        for launch in stored:
            change(launch)
            row = launch["id"], json.dumps(launch)
            database.execute("REPLACE INTO launches VALUES (?, ?)", row)


def patched(code):
    """A `prefix` for the daemon that first runs `code` inside it."""
    return [sys.executable, "-c", f"{textwrap.dedent(code)}\n{_RUN_DAEMON}"]


_RUN_DAEMON = "import sys; del sys.argv[0]; from slotd.daemon.main import main; sys.exit(main())"
