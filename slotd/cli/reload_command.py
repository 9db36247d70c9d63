"""slotctl reload"""

from argparse import ArgumentParser, Namespace

from slotd.client import request
from slotd.text import plural, printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog = "The daemon also notices an edit by itself, within about ten seconds."


def run(args: Namespace) -> int:
    answer = request("reload")
    print(f"loaded {plural(answer['jobs'], 'job')} from {printable(answer['config'])}")
    return 0
