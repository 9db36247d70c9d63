import gc
import itertools
import json
import textwrap
import time
from pathlib import Path

import pytest

from slotd.cli.main import command_parser
from slotd.core.memory import Effects
from slotd.core.plan import Retention
from slotd.core.run import Run
from slotd.paths import Home, job_file
from slotd.store.store import Store

CROWDED = """
    slots: 3
    groups: {post: {reserved: true}}
    defaults: {run: "true", expect: 5m}
    jobs:
      a: {cron: "17 * * * *"}
      b: {cron: "17 * * * *"}
      c: {cron: "17 * * * *"}
      d: {cron: "17 * * * *", max_late: 12m}
      e: {cron: "17 * * * *", max_late: 12m}
      publish: {cron: "18 9 * * *", group: post}
"""


@pytest.fixture(autouse=True)
def commands_leave_no_trace(private_home):
    """They run in this process here, where they must not keep the collector off."""
    time.tzset()
    yield
    gc.enable()


@pytest.fixture
def jobs():
    """Write today's job file, or another."""

    def write(text=CROWDED, path=None):
        path = Path(path or job_file())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    return write


@pytest.fixture
def ctl(capsys):
    """Run a command in this process, and give what it printed: parsed, if that is JSON."""

    def call(name, *words):
        args = command_parser(name).parse_args([*map(str, words)])
        assert args.command(args) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in words else printed

    return call


class Past:
    """Runs made to order, stored as the daemon stores them."""

    def __init__(self):
        self.origin = time.time() // 3600 * 3600 - 48 * 3600
        self.effects = Effects()
        self._ids = itertools.count(1)

    def add(self, job, at=0, state="ok", wait=0, took=10, **fields):
        due = self.origin + at
        run = Run(next(self._ids), job, due, due, state=state, **{"slot": True} | fields)
        if state not in ("waiting", "skipped"):
            run.started = due + wait
        if state not in ("waiting", "running"):
            run.ended = due + wait + (0 if state == "skipped" else took)
        self.effects.runs[run.id] = run

    def store(self, **notes):
        Home().create()
        store = Store(Home())
        store.stage(self.effects)
        store.staged.notes |= notes
        store.commit(Retention())
        store.close()


@pytest.fixture
def past():
    return Past()
