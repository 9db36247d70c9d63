"""slotctl resume"""

import time
from argparse import ArgumentParser, Namespace

from slotd.cli.pause_command import add_subjects
from slotd.cli.sentences import pause_sentence
from slotd.client import request
from slotd.text import listing, printable


def add_arguments(parser: ArgumentParser) -> None:
    add_subjects(parser)


def run(args: Namespace) -> int:
    answer = request("resume", jobs=args.jobs, groups=args.group, catch_up=args.catch_up)
    resumed = listing(pause["subject"] for pause in answer["resumed"])
    print(f"resumed {resumed}" if resumed else "nothing was paused")
    if answer["caught_up"]:
        print(f"catching up: {listing(answer['caught_up'])}")
    for pause in answer["still_paused"]:
        print(printable(f"but {pause_sentence(pause, time.time())}"))
    return 0
