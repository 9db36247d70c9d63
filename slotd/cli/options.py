"""Values that several commands take."""

from __future__ import annotations

import os
import time

from slotd.errors import SlotdError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    T = TypeVar("T")


def parsed(option: str, parse: Callable[[str], T], text: str) -> T:
    try:
        return parse(text)
    except ValueError as error:
        raise SlotdError(f"{option}: {error}") from None


def duration(option: str, text: str) -> float:
    from slotd.units import parse_duration

    return parsed(option, parse_duration, text)


def moment(option: str, text: str, past: bool = False) -> float:
    from slotd.units import parse_moment

    return parsed(option, lambda text: parse_moment(text, time.time(), past=past), text)


def since(text: str) -> float:
    """`--since` takes a length of time, or a time."""
    try:
        return time.time() - duration("--since", text)
    except SlotdError as not_a_duration:
        try:
            return moment("--since", text, past=True)
        except SlotdError:
            raise not_a_duration from None


def positive(text: str) -> int:
    """An argparse type."""
    if not 0 < int(text) < 2**31:
        raise ValueError(text)
    return int(text)


def surrounding_run() -> int | None:
    """The run that this command was called from, if any."""
    run_id = os.environ.get("SLOTD_RUN_ID", "")
    return int(run_id) if run_id.isdecimal() and len(run_id) < 18 else None
