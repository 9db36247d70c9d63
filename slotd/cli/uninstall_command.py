"""slotctl uninstall."""

import argparse
import sys

from slotd.cli.install_command import add_dry_run, take
from slotd.host import service
from slotd.migrate.journal import Journal
from slotd.text import plural, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    manager = service.manager()
    home = service.installed_home(manager)
    steps = service.uninstall_steps(manager)
    take(steps, args.dry_run)
    if not steps:
        print("slotd is not installed")
    elif not args.dry_run:
        print(
            f"slotd is uninstalled. The job file and {printable(home.root)} are kept, "
            "and running jobs finish unwatched."
        )
    if moves := Journal.load(home).moves:
        print(
            f"warning: {plural(len(moves), 'original')} switched off by `import --apply` will "
            "not run either; `slotctl import --undo` restores them",
            file=sys.stderr,
        )
    return 0
