"""slotctl restart."""

import argparse

from slotd.cli.install_command import add_dry_run, report_daemon, take
from slotd.host import service


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_dry_run(parser)


def run(args: argparse.Namespace) -> int:
    manager = service.manager()
    take(service.restart_steps(manager), args.dry_run)
    if not args.dry_run:
        report_daemon(service.installed_home(manager))
    return 0
