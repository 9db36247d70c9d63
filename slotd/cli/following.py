"""Staying with one run: waiting for it across a restart of the daemon, and showing its output."""

from __future__ import annotations

import codecs
import re
import sys
import time

from slotd.client import request
from slotd.errors import NoDaemonError
from slotd.paths import Home
from slotd.store.logs import LogReader
from slotd.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from slotd.records import Record

RESTART_PATIENCE = 15.0
LONG_WAIT = 20.0
OUTPUT_GAP = 0.1
TIMEOUT_EXIT = 124


def next_view(run: Record, seconds: float) -> Record:
    """`run` once its state has changed, or after `seconds`."""
    gone_since = None
    while True:
        asked = time.monotonic()
        try:
            view: Record = request("wait", run=run["id"], state=run["state"], seconds=seconds)
        except NoDaemonError:
            gone_since = gone_since or time.monotonic()
            if time.monotonic() - gone_since > RESTART_PATIENCE:
                raise
            time.sleep(0.1)
            continue
        if view["state"] == run["state"]:
            # A daemon with many such callers answers at once.
            time.sleep(max(min(seconds, 0.5) - (time.monotonic() - asked), 0))
        return view


def wait_while(run: Record, state: str) -> Record:
    while run["state"] == state:
        run = next_view(run, LONG_WAIT)
    return run


def exit_code_of(run: Record) -> int:
    """As a shell would give it, but never 0 for a run that was not ok."""
    if run["state"] == "ok":
        return 0
    if run["state"] == "timeout":
        return TIMEOUT_EXIT
    return int(run["exit_code"] or (128 + run["signal"] if run["signal"] else 1))


class Output:
    """Copies a run's log to standard output: exactly to a pipe, and as mere text to a terminal."""

    def __init__(self, run_id: int) -> None:
        self._log = LogReader(Home().run_log(run_id))
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode

    def copy(self) -> None:
        data = self._log.read()
        if sys.stdout.isatty():
            text = re.sub(r"\x1b\[[0-9;]*m|\r(?=\n)", "", self._decode(data))
            sys.stdout.write(re.sub(r"[^\n\t]+", lambda piece: printable(piece[0]), text))
        else:
            sys.stdout.buffer.write(data)
        sys.stdout.flush()

    def follow(self, run: Record) -> Record:
        """Copy until the run has ended."""
        while run["ended"] is None:
            run = next_view(run, OUTPUT_GAP)
            self.copy()
        self.copy()
        return run
