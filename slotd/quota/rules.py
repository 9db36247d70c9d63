"""A preset's data, compiled."""

import os
import re
import tomllib
from dataclasses import dataclass
from functools import cache
from typing import Any

from slotd.quota import presets


@dataclass(frozen=True, slots=True)
class Rules:
    agent: bool  # the tool writes prose and JSON events, which may quote a limit
    bare_time_is_today: bool
    exit_codes: tuple[int, ...]  # a limit, unless the output names another failure
    messages: re.Pattern[str]  # a limit's sentence, from its first word
    sequels: re.Pattern[str]  # what an agent's tool, unlike its prose, says after that sentence
    signs: re.Pattern[str]  # codes and statuses that show a limit inside an error
    markers: re.Pattern[str]  # a line that a script prints in place of doing its work
    failures: re.Pattern[str]  # other failures, which outrank a limit in or before their message
    lookalikes: re.Pattern[str]  # messages that say nothing about this quota
    retries: re.Pattern[str]  # the program went on after this
    recoveries: re.Pattern[str]
    surrenders: re.Pattern[str]  # the retries before this all failed
    own_errors: re.Pattern[str]  # once one is seen, lines of another form are only echoes
    continuations: re.Pattern[str]  # lines that belong to the message above them
    resets: re.Pattern[str]  # what stands just before a reset that has no usual cue
    in_utc: re.Pattern[str]  # messages whose times are in UTC without saying so


@cache
def load_rules(preset: str | None) -> Rules:
    """The rules of a preset. With None, only those that all presets share."""
    own = _read(preset) if preset else {}
    layers = [_read("common"), own]
    if own.get("agent"):
        layers.append(_read("agents"))
    return Rules(
        agent=own.get("agent", False),
        bare_time_is_today=own.get("bare_time_is_today", False),
        exit_codes=tuple(own.get("exit_codes", ())),
        **{
            key: _any_of([pattern for layer in layers for pattern in layer.get(key, ())])
            for key, kind in Rules.__annotations__.items()
            if kind == re.Pattern[str]
        },
    )


def _read(name: str) -> dict[str, Any]:
    with open(os.path.join(os.path.dirname(presets.__file__), f"{name}.toml"), "rb") as file:
        return tomllib.load(file)


def _any_of(patterns: list[str]) -> re.Pattern[str]:
    return re.compile("|".join(patterns) or "(?!)", re.IGNORECASE)
