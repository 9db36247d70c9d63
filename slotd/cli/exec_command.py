"""slotctl exec"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import socket
import sys
import time

from slotd.cli import options
from slotd.cli.following import exit_code_of, wait_while
from slotd.client import request
from slotd.errors import NoDaemonError, SlotdError
from slotd.process.keeper import become_keeper
from slotd.process.protocol import GO, SIGNAL, encode
from slotd.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from slotd.process.protocol import Order, Report
    from slotd.records import Record

NOT_EXECUTABLE, NOT_FOUND = 126, 127
_PASSED_ON = (signal.SIGINT, signal.SIGQUIT, signal.SIGWINCH)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "slotctl exec LABEL [--group G] [--group-max N] [--quota NAME] -- CMD..."
    parser.add_argument("label", metavar="LABEL", help="one command at a time holds a label")
    parser.add_argument("--group", metavar="G", help="default: $BROWSER_SLOT_GROUP")
    parser.add_argument(
        "--group-max", metavar="N", help="default: $BROWSER_SLOT_GROUP_MAX; 0 is no cap"
    )
    parser.add_argument("--quota", metavar="NAME", help="obey and trip this quota")
    parser.set_defaults(verbatim=[])
    parser.epilog = (
        "It waits $BROWSER_SLOT_WAIT_SEC (600) for a slot, then prints SKIP and exits 0."
        " After $BROWSER_SLOT_TIMEOUT_SEC (900) the command is stopped, with exit code 124."
    )


def run(args: argparse.Namespace) -> int:
    terms = _terms(args)
    _fill_closed_streams()
    channel, keepers_end = socket.socketpair()
    # The keeper is this process's child, so the command inherits all that a child would.
    if (keeper := os.fork()) == 0:
        channel.close()
        become_keeper(keepers_end)
    keepers_end.close()
    with channel:
        guest = _borrow(terms | {"caller": os.getpid(), "keeper": keeper})
        if guest["state"] == "skipped":
            print(printable(f"SKIP: {args.label}: {guest['reason']}: {guest['detail']}"))
            return 0
        if not guest.get("order"):
            raise SlotdError(f"{args.label} was {guest['state']}: {guest['detail']}")
        report = _run_command(channel, args.verbatim, guest["order"])
        gist = report.get("status"), report.get("error"), report.get("tails", [])
        with contextlib.suppress(NoDaemonError):  # the next daemon finds the keeper's report
            guest = wait_while(request("give_back", run=guest["id"], report=gist), "running")
    return _exit_code(guest, report)


def _fill_closed_streams() -> None:
    """Or the keeper's channel would take the number of one, and be used as that stream."""
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(spare, True)
    os.close(spare)


def _terms(args: argparse.Namespace) -> dict[str, Any]:
    def seconds(name: str, default: str) -> float:
        return options.duration(name, os.environ.get(name) or default)

    group_max = args.group_max or os.environ.get("BROWSER_SLOT_GROUP_MAX") or "0"
    if not group_max.isdecimal() or len(group_max) > 9:
        raise SlotdError(f"the group's max must be a whole number, not '{group_max}'")
    group = args.group or os.environ.get("BROWSER_SLOT_GROUP")
    return {
        "label": _word("label", args.label),
        "group": _word("group", group) if group else None,
        "group_max": int(group_max) or None,
        "quota": args.quota,
        "wait": seconds("BROWSER_SLOT_WAIT_SEC", "600"),
        "timeout": seconds("BROWSER_SLOT_TIMEOUT_SEC", "900") or None,
        "host": options.surrounding_run(),
    }


def _word(kind: str, text: str) -> str:
    if not 0 < len(text) <= 200 or not text.isprintable():
        raise SlotdError(f"a {kind} is 1 to 200 printable characters")
    return text.replace(" ", "_")  # slot.log is split at spaces


def _borrow(terms: dict[str, Any]) -> Record:
    deadline = time.monotonic() + terms["wait"]
    while True:
        guest = wait_while(request("borrow", **terms), "waiting")
        terms["wait"] = deadline - time.monotonic()
        # A daemon that restarts forgets who was waiting, so ask the new one.
        if guest["reason"] != "missed" or terms["wait"] <= 0:
            return guest


def _run_command(channel: socket.socket, argv: list[str], granted: Order) -> Report:
    def pass_on(number: int, _: object) -> None:
        with contextlib.suppress(OSError):
            channel.sendall(b"%s%d\n" % (SIGNAL, number))

    # A nested `exec` must find this one, but the job is still the surrounding run's.
    kept = {name: os.environ[name] for name in granted["env"] if name in os.environ}
    env = (
        dict(os.environ) | granted["env"] | kept | {"SLOTD_RUN_ID": granted["env"]["SLOTD_RUN_ID"]}
    )
    order: Order = {**granted, "argv": argv, "env": env, "guest": True}
    with contextlib.suppress(OSError), channel.makefile("rb") as replies:
        channel.sendall(encode(order) + GO + b"\n")
        on_interrupt = signal.getsignal(signal.SIGINT)
        for number in _PASSED_ON:
            # A shell's background command ignores the interrupts meant for the foreground.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, pass_on)
        report: Report = json.loads(replies.readline() or "{}")
        signal.signal(signal.SIGINT, on_interrupt)
        return report
    return {}


def _exit_code(guest: Record, report: Report) -> int:
    if "error" in report:
        print(printable(f"slotctl: {report['error']}"), file=sys.stderr)
        return (
            NOT_FOUND
            if "not found" in report["error"] or "exist" in report["error"]
            else NOT_EXECUTABLE
        )
    if guest["state"] in ("timeout", "cancelled", "lost"):
        print(printable(f"slotctl: {guest['job']}: {guest['detail']}"), file=sys.stderr)
        return exit_code_of(guest)
    status = report.get("status", 1)
    return status if status >= 0 else 128 - status
