"""slotctl cancel"""

from argparse import ArgumentParser, Namespace

from slotd.cli.following import wait_while
from slotd.client import request
from slotd.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="+", metavar="JOB")


def run(args: Namespace) -> int:
    for cancelled in request("cancel", jobs=args.jobs):
        ended = wait_while(cancelled, "running")
        detail = f" ({ended['detail']})" if ended["detail"] else ""
        print(printable(f"{ended['job']}: run {ended['id']} is {ended['state']}{detail}"))
    return 0
