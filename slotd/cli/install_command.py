"""slotctl install, and what `restart` and `uninstall` share with it."""

import argparse
import sys

from slotd.host import service
from slotd.host.agent import Step
from slotd.paths import Home
from slotd.text import printable


def add_dry_run(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dry-run", action="store_true", help="show the steps and do nothing")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="the job file for the daemon")
    add_dry_run(parser)


def take(steps: list[Step], dry_run: bool) -> None:
    for step in steps:
        print(f"{'would ' if dry_run else ''}{printable(step.says)}", flush=True)
        if not dry_run:
            step.do()


def report_daemon(home: Home) -> None:
    if answer := service.ping(home):
        print(f"slotd is running (pid {answer['pid']}) on {printable(answer['config'])}")
        for line in (answer["config_error"] or "").splitlines():
            print(f"warning: {printable(line)}", file=sys.stderr)


def run(args: argparse.Namespace) -> int:
    manager = service.manager()
    agent = service.wanted(manager, args.config)
    take(service.install_steps(manager, agent), args.dry_run)
    if args.dry_run:
        print(f"\n{printable(manager.file)} would hold:\n{manager.render(agent).decode()}", end="")
    else:
        report_daemon(Home(agent.home))
    return 0
