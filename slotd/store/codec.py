"""The core's objects as rows and JSON. A field that is absent reads as its default."""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from itertools import compress
from operator import attrgetter, ne
from typing import Any

from slotd.core.breaker import Breaker
from slotd.core.memory import Ledger, Mark
from slotd.core.pauses import Pause
from slotd.core.plan import Limits
from slotd.core.run import Run
from slotd.process.launch import Cause, Launch
from slotd.process.table import Identity
from slotd.records import FIELDS

_columns_of = attrgetter(*FIELDS)
_DETAIL = FIELDS.index("detail")


@cache
def _layout(kind: type) -> tuple[list[str], Callable[[object], tuple[object, ...]], list[object]]:
    stored = [f for f in fields(kind) if kind is not Run or f.name not in FIELDS]
    names = [f.name for f in stored]
    return names, attrgetter(*names), [f.default for f in stored]


def _fields_of(value: object) -> dict[str, object]:
    kind: type = type(value)
    names, values_of, defaults = _layout(kind)
    values = values_of(value)
    return dict(compress(zip(names, values, strict=True), map(ne, values, defaults)))


encode = json.JSONEncoder(default=_fields_of, separators=(",", ":"), check_circular=False).encode


def row_of(run: Run) -> list[object]:
    row = [*_columns_of(run), encode(run) if run.ended is None else None]
    if run.detail and not run.detail.isascii():
        # SQLite refuses a lone surrogate, and one bad row would fail every commit.
        row[_DETAIL] = run.detail.encode(errors="replace").decode()
    return row


def run_from(row: Sequence[Any]) -> Run:
    run = Run(**dict(zip(FIELDS, row, strict=False)), **json.loads(row[-1]))
    run.resources = tuple(run.resources)
    return run


def mark_from(text: str) -> Mark:
    return Mark(**json.loads(text))


def ledger_from(text: str) -> Ledger:
    stored = json.loads(text)
    stored["pauses"] = [Pause(**pause) for pause in stored["pauses"]]
    stored["breakers"] = {name: Breaker(**breaker) for name, breaker in stored["breakers"].items()}
    return Ledger(**stored)


def launch_from(text: str) -> Launch:
    stored = json.loads(text)
    kinds = {"keeper": Identity, "caller": Identity, "cause": Cause, "skipped_guest": Cause}
    stored |= {name: kind(*stored[name]) for name, kind in kinds.items() if name in stored}
    stored["limits"] = Limits(**stored["limits"])
    stored["members"] = {int(pid): tuple(member) for pid, member in stored["members"].items()}
    return Launch(**stored)
