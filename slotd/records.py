"""A run as it is stored, sent to clients and shown. `slotctl status` imports this."""

from __future__ import annotations

from slotd.text import iso, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from slotd.core.run import Run

    Record = dict[str, Any]

FIELDS = (
    *("id", "job", "due", "attempt", "state", "reason", "started", "ended", "exit_code", "count"),
    *("detail", "signal", "trigger", "ready", "held_by", "group", "quota", "slot", "parent"),
    *("cpu", "memory", "logged"),
)
_MOMENTS = ("due", "ready", "started", "ended", "expires", "until")
TROUBLE = ("failed", "timeout", "lost", "limited")


def record_of(run: Run) -> Record:
    return {name: getattr(run, name) for name in FIELDS}


def for_json(record: Record) -> Record:
    shown = record | {name: iso(record[name]) for name in _MOMENTS if name in record}
    return shown | {"slot": bool(record["slot"]), "logged": bool(record["logged"])}


def outcome(state: str, reason: str | None, exit_code: int | None) -> str:
    """A few words, such as "failed (exit 2)" or "skipped (quota)"."""
    because = reason or (f"exit {exit_code}" if exit_code and state == "failed" else None)
    return f"{state} ({because})" if because else state


def duration(record: Record, now: float) -> str:
    started = record["started"]
    return "" if started is None else span(max((record["ended"] or now) - started, 0))
