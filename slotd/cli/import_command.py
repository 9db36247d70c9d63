"""slotctl import."""

import argparse
import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress

from slotd.errors import SlotdError
from slotd.host import launchd
from slotd.host.files import read_limited
from slotd.host.service import ping
from slotd.migrate import crontab, notes
from slotd.migrate.apply import Mover
from slotd.migrate.found import LeftOut, Original, decoded, encoded
from slotd.migrate.gather import gather, read_agents
from slotd.migrate.journal import Journal, locked
from slotd.migrate.undo import Restorer
from slotd.migrate.wrappers import patch
from slotd.paths import Home, job_file
from slotd.text import plural, printable
from slotd.units import parse_duration

_INSTALLED = ""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="a plist, or a folder of them")
    parser.add_argument(
        "--crontab",
        nargs="?",
        const=_INSTALLED,
        action="append",
        default=[],
        metavar="FILE",
        help="a crontab; - is standard input, and no FILE is the one that cron runs",
    )
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument(
        "--apply", action="store_true", help="add to the job file and switch the originals off"
    )
    mode.add_argument("--undo", action="store_true", help="take back every --apply")
    mode.add_argument("--edits", action="store_true", help="print the scripts' edits as a patch")
    parser.add_argument("--config", metavar="FILE", help="the job file that --apply adds to")
    parser.add_argument(
        "--wait",
        default="30s",
        metavar="DURATION",
        help="how long --apply and --undo wait for a job that is running (default 30s)",
    )
    parser.set_defaults(usage_error=parser.error)


def _say(text: str) -> None:
    print(printable(text), flush=True)


def _tell(text: str) -> None:
    print(text, file=sys.stderr)


def _crontab_text(file: str) -> str:
    if file == _INSTALLED:
        return crontab.installed()
    if os.path.abspath(file).startswith(("/etc/cron", "/private/etc/cron")):
        raise SlotdError("it is a system crontab, whose lines run as other users")
    try:
        with nullcontext(sys.stdin.buffer) if file == "-" else open(file, "rb") as stream:
            return decoded(read_limited(stream))
    except OSError as error:
        raise SlotdError(f"it cannot be read: {error.strerror}") from None


def _entries(
    args: argparse.Namespace, journal: Journal, failures: list[str]
) -> Iterator[Original | LeftOut]:
    failures += [f"{path} does not exist" for path in args.paths if not os.path.exists(path)]
    overrides = {}
    if args.paths and launchd.available():
        # Without a desktop session, a preview can still go by the plists alone.
        with nullcontext() if args.apply else suppress(SlotdError):
            overrides = launchd.overrides()
    yield from read_agents(args.paths, overrides | dict.fromkeys(journal.switched_labels(), False))
    for file in dict.fromkeys(args.crontab):
        source = "crontab" if file in (_INSTALLED, "-") else file
        try:
            yield from crontab.read_crontab(_crontab_text(file), source, bool(journal.moves))
        except SlotdError as error:
            failures.append(f"{source}: {error}")


def _preview(args: argparse.Namespace, home: Home) -> list[str]:
    failures: list[str] = []
    findings = gather(_entries(args, Journal.load(home), failures))
    if args.edits:
        sys.stdout.buffer.write(encoded(patch(findings.edits)))
        return failures
    sys.stdout.buffer.write(findings.job_file().encode())
    sys.stdout.flush()
    jobs = sum(not original.retired for original in findings.originals)
    summary = f"{plural(jobs, 'job')}, {len(findings.left_out):,} left out. Nothing has changed"
    _tell("\n".join([*notes.report(findings), f"{summary}: --apply does the move."]))
    return failures


def _apply(args: argparse.Namespace, home: Home, wait: float) -> list[str]:
    journal, daemon = Journal.load(home), ping(home)
    named = args.config or os.environ.get("SLOTD_CONFIG")
    config = job_file(
        named or (journal.moves and journal.config) or (daemon and daemon["config"]) or None
    )
    if daemon and os.path.realpath(daemon["config"]) != os.path.realpath(config):
        raise SlotdError(
            f"the daemon reads {daemon['config']}, so it would not run jobs in {config}"
        )
    failures: list[str] = []
    findings = gather(_entries(args, journal, failures), to_move=True)
    failures += Mover(findings, journal, config, home, _say).apply(wait)
    for line in notes.report(findings):
        _tell(line)
    if not journal.moves:
        _say("nothing was moved")
    else:
        _say(f"The jobs are in {config}. `slotctl import --undo` goes back.")
        if not daemon:
            _tell("warning: no daemon is running, so nothing runs them yet: `slotctl install`")
    return failures


def _undo(home: Home, wait: float) -> list[str]:
    journal = Journal.load(home)
    if not journal.moves:
        _say("nothing to undo")
        return []
    failures = Restorer(journal, home, _say).undo(wait)
    _say("A script that you edited to call `slotctl exec` needs the daemon until you edit it back.")
    return failures


def run(args: argparse.Namespace) -> int:
    if not (args.undo or args.paths or args.crontab):
        args.usage_error("name plists, a folder such as ~/Library/LaunchAgents, or --crontab")
    try:
        wait = parse_duration(args.wait)
    except ValueError as error:
        args.usage_error(f"--wait: {error}")
    home = Home()
    if args.apply or args.undo:
        with locked(home):
            try:
                failures = _undo(home, wait) if args.undo else _apply(args, home, wait)
            except KeyboardInterrupt:
                _tell("\ninterrupted: some jobs may run nowhere until you repeat this command")
                raise
    else:
        failures = _preview(args, home)
    if failures:
        raise SlotdError("\n".join(failures))
    return 0
