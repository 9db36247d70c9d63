"""slotctl status"""

from __future__ import annotations

import gc
import json

from slotd.cli.status_screen import draw
from slotd.client import request
from slotd.errors import SlotdError
from slotd.records import for_json
from slotd.text import iso, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from slotd.records import Record

FLAGS = {"--json": "print JSON", "--watch": "keep the screen up to date"}


def add_arguments(parser: ArgumentParser) -> None:
    how = parser.add_mutually_exclusive_group()
    for flag, meaning in FLAGS.items():
        how.add_argument(flag, action="store_true", help=meaning)


def run(args: Namespace) -> int:
    if args.watch:
        _watch(request("status"))
        return 0
    gc.disable()  # thousands of rows, and no garbage
    status = request("status")
    if args.json:
        print(json.dumps(_for_json(status), check_circular=False))
    else:
        draw(status).show()
    return 0


def _for_json(status: Record) -> Record:
    def with_times(view: Record) -> Record:
        return view | {"since": iso(view["since"]), "until": iso(view["until"])}

    jobs = [
        {
            "name": name,
            "next": iso(due),
            "enabled": enabled,
            "last": state
            and {"state": state, "reason": why, "exit_code": code, "ended": iso(ended)},
        }
        for name, due, enabled, ended, state, why, code in status["jobs"]
    ]
    return status | {
        "now": iso(status["now"]),
        "running": [for_json(run) for run in status["running"]],
        "waiting": [for_json(run) for run in status["waiting"]],
        "quotas": [with_times(quota) for quota in status["quotas"]],
        "pauses": [with_times(pause) for pause in status["pauses"]],
        "jobs": jobs,
    }


def _watch(status: Record) -> None:
    import contextlib
    import time

    from rich.live import Live
    from rich.text import Text

    live = Live(auto_refresh=False, screen=True, redirect_stdout=False)
    picture = "\n".join(draw(status).lines)
    with contextlib.suppress(KeyboardInterrupt), live:
        while True:
            if live.console.is_terminal:
                live.update(Text.from_ansi(picture, no_wrap=True), refresh=True)
            else:
                print(picture, end="\n\n", flush=True)
            time.sleep(1)
            try:
                picture = "\n".join(draw(request("status")).lines)
            except SlotdError as error:
                picture = f"{printable(str(error))}\nStill trying."
