"""slotctl init: write a first job file."""

import argparse
import os

import slotd.config
from slotd.errors import SlotdError
from slotd.paths import job_file
from slotd.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="where to write it")


def run(args: argparse.Namespace) -> int:
    path = job_file(args.config)
    with open(os.path.join(slotd.config.__path__[0], "example.yaml"), "rb") as source:
        example = source.read()
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise SlotdError(f"{path} exists already, and was left as it is") from None
    try:
        with open(descriptor, "wb") as file:
            file.write(example)
    except OSError:
        os.unlink(path)  # half a file would stop the next try
        raise
    print(f"Wrote {printable(path)}")
    print("Add your jobs, run `slotctl check`, then start the daemon with `slotctl install`.")
    return 0
