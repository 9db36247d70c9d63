"""slotctl logs"""

import os
import sys
import time
from argparse import ArgumentParser, Namespace

from slotd.cli import options
from slotd.cli.following import OUTPUT_GAP, Output
from slotd.cli.history_command import check_known
from slotd.errors import SlotdError
from slotd.paths import Home
from slotd.store.history import History
from slotd.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("-f", "--follow", action="store_true", help="go on until the run ends")
    parser.add_argument("--run", type=options.positive, metavar="ID", help="default: the latest")


def run(args: Namespace) -> int:
    home = Home()
    with History(home) as history:
        chosen = history.run(args.run) if args.run else history.last_started(args.job)
        if args.run and (chosen is None or chosen["job"] != args.job):
            raise SlotdError(f"{args.job} has no run {args.run}")
        if chosen is None:
            check_known(history, args.job)
            print(printable(f"{args.job} has not run yet"), file=sys.stderr)
        while chosen is None and args.follow:
            time.sleep(OUTPUT_GAP)
            chosen = history.last_started(args.job)
        if chosen is None:
            return 0
        # What `slotctl exec` runs inside a run writes to that run's log.
        while chosen["parent"] and (host := history.run(chosen["parent"])):
            chosen = host
        run_id = chosen["id"]
        output = Output(run_id)
        output.copy()
        # The keeper writes the log, so this works while the daemon is down.
        while args.follow and chosen and chosen["ended"] is None and not _reported(home, run_id):
            time.sleep(OUTPUT_GAP)
            chosen = history.run(run_id)
            output.copy()
        output.copy()
    if chosen and not os.path.exists(home.run_log(run_id)):
        detail = f": {chosen['detail']}" if chosen["detail"] else ""
        print(printable(f"run {run_id} has no output ({chosen['state']}{detail})"), file=sys.stderr)
    return 0


def _reported(home: Home, run_id: int) -> bool:
    return any(name.startswith(f"{run_id}-") for name in os.listdir(home.reports))
