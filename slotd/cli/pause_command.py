"""slotctl pause"""

from argparse import ArgumentParser, Namespace

from slotd.cli import options
from slotd.cli.sentences import at, pause_sentence
from slotd.client import request
from slotd.text import listing, printable


def add_subjects(parser: ArgumentParser) -> None:
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="default: everything")
    parser.add_argument("--group", action="append", default=[], metavar="G", help="a whole group")
    parser.add_argument(
        "--catch-up", action="store_true", help="afterwards, run each job's latest skipped firing"
    )


def add_arguments(parser: ArgumentParser) -> None:
    add_subjects(parser)
    end = parser.add_mutually_exclusive_group()
    end.add_argument("--for", dest="length", metavar="D", help="such as 2h")
    end.add_argument("--until", metavar="T", help="such as 9:00 or 2027-03-01T09:00")
    parser.add_argument("--note", help="shown by status and why")


def run(args: Namespace) -> int:
    answer = request(
        "pause",
        jobs=args.jobs,
        groups=args.group,
        until=None if args.until is None else options.moment("--until", args.until),
        seconds=None if args.length is None else options.duration("--for", args.length),
        note=args.note,
        catch_up=args.catch_up,
    )
    now = answer["now"]
    for pause in answer["pauses"]:
        print(printable(pause_sentence(pause, now)))
    if answer["running"]:
        print(f"still running, and left to finish: {listing(answer['running'])}")
    if first := answer["first_skipped"]:
        print(f"first firing to be skipped: {first[1]} at {at(first[0], now)}")
    else:
        print("no firing falls inside the pause")
    return 0
