"""Checking one table of the document against its model."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from slotd.config.document import Items, Table
from slotd.config.models import NAMED_SECTIONS, SECTIONS, FileKeys, JobKeys
from slotd.config.problems import Problems
from slotd.config.values import NONE_WORDS, check_name
from slotd.text import did_you_mean

Keys = tuple[str, ...]
Settings = dict[str, Any]

_UNSET = frozenset(NONE_WORDS)
# Often left with every item commented out. Elsewhere a blank is more likely a slip.
_MAY_BE_BLANK = frozenset(("env", "locks", "needs", "urls", "patterns", "exit_codes"))
# What other schedulers call our keys.
_OTHER_WORDS = {
    **dict.fromkeys(("command", "cmd", "script", "program", "args", "exec"), "run"),
    **dict.fromkeys(("runatload", "reboot", "on_boot"), "on_start"),
    **dict.fromkeys(("interval", "startinterval"), "every"),
    **dict.fromkeys(("schedule", "crontab"), "cron"),
    **dict.fromkeys(("dir", "directory", "workdir", "working_directory"), "cwd"),
    **dict.fromkeys(("limit", "concurrency"), "max"),
    "time": "at",
    "environment": "env",
    "tz": "timezone",
    "tasks": "jobs",
}
_EXAMPLES = {
    "jobs": "; a command goes after `run:`",
    "groups": "; a cap goes after `max:`",
    "quotas": "; a preset goes after `preset:`",
}


@cache
def _adapter(model: type) -> TypeAdapter[Settings]:
    return TypeAdapter(model)


def _unknown_key(key: str, value: Any, model: type) -> str:
    top_level = [*FileKeys.__annotations__, *SECTIONS, *NAMED_SECTIONS]
    known = top_level if model is FileKeys else list(model.__annotations__)
    if _OTHER_WORDS.get(key.lower()) in known:
        return f"unknown key; did you mean '{_OTHER_WORDS[key.lower()]}'?"
    if key.lower() in ("disabled", "disable") and "enabled" in known:
        return "unknown key; to switch a job off, write `enabled: false`"
    if key in top_level:
        return "unknown key here; it belongs at the top level, with no indentation"
    if model is FileKeys and key in JobKeys.__annotations__:
        return "unknown key here; it belongs in a job, or under `defaults`"
    if model is FileKeys and isinstance(value, Table) and "run" in value:
        return "unknown key here; a job belongs under `jobs:`, indented"
    if ":" in key:
        return "unknown key; a colon needs a space after it, and a value with a comma needs quotes"
    return f"unknown key{did_you_mean(key, known)}"


def _place(table: Table, location: tuple[int | str, ...]) -> tuple[int, Keys]:
    key = str(location[0])
    value, inner = table[key], location[1] if len(location) > 1 else None
    if isinstance(value, Items) and isinstance(inner, int):
        return value.lines[inner], (key,)
    if isinstance(value, Table) and isinstance(inner, str):
        return value.lines[inner], (key, inner)
    return table.lines[key], (key,)


def _as_table(value: Any, line: int, keys: Keys, problems: Problems) -> Table | None:
    """None if it is reported as wrong."""
    if isinstance(value, Table):
        return value
    if not isinstance(value, list) and (not value or value in _UNSET):
        return Table()
    found = "a list" if isinstance(value, list) else "text"
    advice = ""
    if len(keys) == 2:
        misplaced = keys[1] in NAMED_SECTIONS[keys[0]].__annotations__
        advice = "; indent it further than the name above" if misplaced else _EXAMPLES[keys[0]]
    problems.add(line, keys, f"expected `key: value` lines, indented, and found {found}{advice}")
    return None


def validated(model: type, table: Table, keys: Keys, problems: Problems) -> Settings:
    """The keys that the table sets. One that is `none`, or is reported as wrong, maps to None."""
    if not table:
        return {}
    known = model.__annotations__
    given: Settings = {}
    unset: Settings = {}
    for key, value in table.items():
        if key not in known:
            problems.add(table.lines[key], (*keys, key), _unknown_key(key, value, model))
        elif isinstance(value, str) and value in _UNSET:
            unset[key] = None
        elif value or key not in _MAY_BE_BLANK or isinstance(value, list):
            given[key] = value
    try:
        return _adapter(model).validate_python(given) | unset
    except ValidationError as failure:
        for error in failure.errors(include_url=False, include_input=False):
            line, inner = _place(table, error["loc"])
            message = error.get("ctx", {}).get("error", "expected `NAME: value` lines")
            problems.add(line, (*keys, *inner), str(message))
            given.pop(inner[0], None)
            unset[inner[0]] = None
    return _adapter(model).validate_python(given) | unset


def section(document: Table, key: str, problems: Problems) -> Table:
    return _as_table(document.get(key, ""), document.lines.get(key, 1), (key,), problems) or Table()


def entries(document: Table, key: str, problems: Problems) -> Iterator[tuple[str, int, Table]]:
    """Each name under `jobs`, `groups` or `quotas`, with its line and table.

    The document lets go of each job, since freeing thousands at once would stall other threads.
    """
    named = section(document, key, problems)
    for name, line in named.lines.items():
        value = named[name]
        if key == "jobs":  # read last, so nothing that shares the table by an alias misses it
            named[name] = ""
        try:
            check_name(name)
        except ValueError as error:
            problems.add(line, (key, name), str(error))
        if key != "jobs" and name in _UNSET:
            problems.add(line, (key, name), "this word means 'not set'; choose another name")
        table = _as_table(value, line, (key, name), problems)
        # A wrong group or quota still exists, or each of its jobs would be one more error.
        if table is not None or key != "jobs":
            yield name, line, table or Table()


def present(settings: Settings) -> Settings:
    """Without what is unset, and with lists frozen: the arguments of a dataclass of the plan."""
    return {
        key: tuple(value) if type(value) is list else value
        for key, value in settings.items()
        if value is not None
    }
