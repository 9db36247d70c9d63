"""slotctl quota: open or close a quota by hand, or judge a limit message."""

from __future__ import annotations

import argparse
import json
import os
import sys
import time

from slotd.cli import options
from slotd.client import request
from slotd.errors import SlotdError
from slotd.quota.presets import PRESETS
from slotd.text import clock, did_you_mean, iso, listing, printable, relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from slotd.core.plan import Quota


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True)
    opening = actions.add_parser("open", help="hold the quota's jobs")
    opening.add_argument(
        "--for", dest="duration", metavar="D", help="how long, as in 2h (default: the backoff)"
    )
    closing = actions.add_parser("close", help="let the quota's jobs run again")
    for action in (opening, closing):
        action.add_argument("name", metavar="NAME", help="a quota in the job file")
    test = actions.add_parser("test", help="judge the output on standard input")
    test.add_argument(
        "name", metavar="PRESET", help=f"{', '.join(PRESETS)}, or a quota in the job file"
    )
    test.add_argument(
        "--exit-code", type=int, required=True, metavar="N", help="how the command ended"
    )
    test.add_argument("--now", metavar="T", help="when the output was printed (default: now)")
    test.add_argument("--config", metavar="FILE", help="the job file")
    for action in (opening, closing, test):
        action.add_argument("--json", action="store_true", help="answer in JSON")


def run(args: argparse.Namespace) -> int:
    if args.action == "test":
        _test(args)
    else:
        _switch(args)
    return 0


def _switch(args: argparse.Namespace) -> None:
    if args.action == "open":
        quota = request(
            "quota_open",
            name=args.name,
            seconds=None if args.duration is None else _seconds(args.duration),
            run=options.surrounding_run(),
        )
    else:
        quota = request("quota_close", name=args.name)
    if args.json:
        print(json.dumps({**quota, "until": iso(quota["until"])}))
        return
    until = f" until {_when(quota['until'], time.time())}" if quota["until"] else ""
    owed = f" Owed: {listing(quota['owed'])}." if quota["owed"] else ""
    print(printable(f"Quota {quota['name']} is {quota['state']}{until}.{owed}"))


def _seconds(duration: str) -> float:
    seconds = options.duration("--for", duration)
    if seconds <= 0:
        raise SlotdError("--for: the time must be more than zero")
    return seconds


def _test(args: argparse.Namespace) -> None:
    from slotd.host.zone import system_zone
    from slotd.quota.judge import JUDGED_BYTES, judge

    quota = _find_quota(args.name, args.config)
    stated = None if args.now is None else options.moment("--now", args.now)
    output = _end_of_input(JUDGED_BYTES)
    now = time.time() if stated is None else stated
    verdict = judge(quota, args.exit_code, [output], now, system_zone())
    if verdict.problem:
        print(f"slotctl: {printable(verdict.problem)}", file=sys.stderr)
    if args.json:
        answer = {"limited": verdict.limited, "reset": iso(verdict.reset)}
        print(json.dumps(answer))
    elif not verdict.limited:
        print("Not limited.")
    elif verdict.reset is None:
        print(f"Limited, with no readable reset time.\n  {printable(verdict.line)}")
    else:
        print(f"Limited until {_when(verdict.reset, now)}.\n  {printable(verdict.line)}")


def _find_quota(name: str, config: str | None) -> Quota:
    """A quota may share its preset's name; `--config` says that the file's is meant."""
    from slotd.core.plan import Quota
    from slotd.paths import job_file

    quotas = {preset: Quota(preset=preset) for preset in PRESETS}
    path = job_file(config)
    if config or (name not in quotas and os.path.exists(path)):
        from slotd.config.load import load_plan

        quotas.update(load_plan(path).quotas)
    if name not in quotas:
        hint = did_you_mean(name, quotas) or f"; there are {listing(quotas)}"
        raise SlotdError(f"no preset or quota is named '{name}'{hint}")
    return quotas[name]


def _end_of_input(most: int) -> str:
    if sys.stdin is None:
        raise SlotdError("standard input is closed; pipe the command's output in")
    if sys.stdin.isatty():
        print("Paste the output, then press Ctrl-D.", file=sys.stderr)
    end = b""
    while chunk := sys.stdin.buffer.read(most):
        end = (end + chunk)[-most:]
    return end.decode(errors="replace")


def _when(moment: float, now: float) -> str:
    return f"{clock(moment, now)} ({relative(moment, now)})"
