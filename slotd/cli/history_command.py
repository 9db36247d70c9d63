"""slotctl history"""

from __future__ import annotations

import contextlib
import json
import time

from slotd.cli import options
from slotd.cli.screen import STATE_COLOURS, Screen
from slotd.client import request
from slotd.errors import NoDaemonError, SlotdError
from slotd.paths import Home
from slotd.records import duration, for_json, outcome
from slotd.store.history import History
from slotd.text import clock, did_you_mean, size, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from slotd.records import Record

USUAL_NUMBER = 50
PATIENCE = 3.0


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", nargs="?", metavar="JOB")
    parser.add_argument(
        "-n", type=options.positive, help=f"how many (default: {USUAL_NUMBER}, or all with --since)"
    )
    parser.add_argument("--since", metavar="D", help="such as 24h, or a time")
    parser.add_argument("--json", action="store_true", help="print JSON")


def check_known(history: History, job: str) -> None:
    names = history.job_names()
    with contextlib.suppress(NoDaemonError):
        names += request("names", patience=PATIENCE)["jobs"]
    if job not in names:
        raise SlotdError(f"there is no job '{job}'{did_you_mean(job, names)}")


def run(args: Namespace) -> int:
    since = None if args.since is None else options.since(args.since)
    with History(Home()) as history:
        runs = history.runs(args.job, args.n or (None if since else USUAL_NUMBER), since)
        if args.job is not None and not runs:
            check_known(history, args.job)
    with contextlib.suppress(NoDaemonError):
        waiting = [run["id"] for run in runs if run["state"] == "waiting"]
        current = {run["id"]: run for run in request("waiting", patience=PATIENCE, runs=waiting)}
        runs = [current.get(run["id"], run) for run in runs]
    if args.json:
        print(json.dumps([for_json(run) for run in runs]))
    elif runs:
        screen, now = Screen(), time.time()
        heading = ("RUN", "JOB", "DUE", "OUTCOME", "WAITED", "TOOK", "MEMORY", "")
        styles = [STATE_COLOURS.get(run["state"]) for run in runs]
        screen.table(heading, [_row(run, now) for run in runs], styles)
        screen.show()
    else:
        print("no runs")
    return 0


def _row(run: Record, now: float) -> tuple[str, ...]:
    waited = 0 if run["count"] > 1 else (run["started"] or run["ended"] or now) - run["ready"]
    remarks = (run["attempt"] > 1 and f"attempt {run['attempt']}", run["detail"])
    return (
        str(run["id"]),
        run["job"],
        clock(run["due"], now),
        outcome(run["state"], run["reason"], run["exit_code"])
        + (f" x{run['count']:,}" if run["count"] > 1 else ""),
        span(waited) if waited >= 1 else "",
        duration(run, now),
        size(run["memory"]) if run["memory"] else "",
        "; ".join(filter(None, remarks)),
    )
