"""slotctl run"""

import json
import sys
from argparse import ArgumentParser, Namespace

from slotd.cli.following import Output, exit_code_of, wait_while
from slotd.client import request
from slotd.records import for_json, outcome
from slotd.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="+", metavar="JOB")
    parser.add_argument(
        "--wait", action="store_true", help="show output, and pass the exit code on"
    )
    parser.add_argument(
        "--force", action="store_true", help="ignore pause, quota and conditions, but never a cap"
    )
    parser.add_argument(
        "--json", action="store_true", help="print the runs as JSON, not their output"
    )


def run(args: Namespace) -> int:
    runs = request("run", jobs=args.jobs, force=args.force)
    notices = sys.stderr if args.wait or args.json else sys.stdout
    for run in runs:
        if run["state"] == "waiting":
            queued = f"{run['job']}: run {run['id']} waits ({run['reason']}): {run['detail']}"
            print(printable(queued), file=notices)
        elif notices is sys.stdout:
            print(f"{run['job']}: run {run['id']} started")
    if args.wait:
        for index, run in enumerate(runs):
            while args.json and run["ended"] is None:
                run = wait_while(run, run["state"])
            run = runs[index] = run if args.json else Output(run["id"]).follow(run)
            if run["state"] != "ok":
                words = outcome(run["state"], run["reason"], run["exit_code"])
                detail = f": {run['detail']}" if run["detail"] else ""
                print(printable(f"{run['job']}: {words}{detail}"), file=sys.stderr)
    if args.json:
        print(json.dumps([for_json(run) for run in runs]))
    return next(filter(None, map(exit_code_of, runs)), 0) if args.wait else 0
