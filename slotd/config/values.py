"""The kinds of value in a job file: how each is read from text, and what editors should accept."""

import math
import os
import re
from collections.abc import Callable, Collection
from typing import Annotated, Any

from pydantic import BeforeValidator, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import core_schema

from slotd.config.document import Items, QuotedTilde
from slotd.schedule.cron import parse_cron, parse_weekdays
from slotd.schedule.zones import iana_zone
from slotd.text import did_you_mean, listing
from slotd.units import parse_duration, parse_size, parse_time_of_day, quoted

NONE_WORDS = ("none", "None", "NONE", "null", "Null", "NULL", "~")
OFF_WORDS = ("never", "off", "false", "no", "unlimited")
SYSTEM_ZONE = "system"
LONGEST_NAME = 200
MOST_ITEMS = 2000
SHELL = ("/bin/sh", "-c")

_NAME = re.compile(rf"[\w.:@-]{{1,{LONGEST_NAME}}}")
_HOME_VARIABLE = re.compile(r"^\$(?:HOME|\{HOME\})(?=/|$)")
_ABBREVIATED_ZONES = {
    word: name
    for name, words in {
        "America/Los_Angeles": "pst pdt pt",
        "America/Denver": "mdt mt",
        "America/Chicago": "cst cdt ct",
        "America/New_York": "edt et",
        "Europe/London": "bst",
        "Europe/Berlin": "cest",
        "Asia/Kolkata": "ist",
        "Asia/Seoul": "kst",
        "Asia/Tokyo": "jst",
        "Australia/Sydney": "aest aedt",
    }.items()
    for word in words.split()
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_STRING = {"type": "string"}
_NUMERIC = {"type": ["string", "number"]}
_SCALAR = {"type": ["string", "number", "boolean"]}


class Read:
    """Marks a type that `reader` makes from YAML, and whose form in an editor is `schema`."""

    def __init__(self, reader: Callable[[Any], object], schema: dict[str, Any]) -> None:
        self._reader, self._schema = reader, schema

    def __get_pydantic_core_schema__(self, _: Any, __: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_plain_validator_function(self._reader)

    def __get_pydantic_json_schema__(self, _: Any, __: GetJsonSchemaHandler) -> dict[str, Any]:
        return dict(self._schema)


def any_text(value: Any) -> str:
    if not isinstance(value, str):
        found = "a list" if isinstance(value, list) else "keys with values"
        raise ValueError(f"expected one value, not {found}; if it is text, put it in quotes")
    if "\0" in value:
        raise ValueError("a NUL character is not allowed")
    return str(value)


def _text(value: Any) -> str:
    text = any_text(value)
    if not text.strip():
        raise ValueError("has no value; give one, or remove the key")
    return text


def _from_text(parse: Callable[[str], object], schema: dict[str, Any] = _STRING) -> Read:
    return Read(lambda value: parse(_text(value)), schema)


def _boolean(text: str) -> bool:
    if text.lower() not in _BOOLEANS:
        raise ValueError(f"{quoted(text)} is neither true nor false")
    return _BOOLEANS[text.lower()]


def whole(low: int, high: int) -> Read:
    def parse(text: str) -> int:
        if re.fullmatch(r"[+-]?\d{1,12}", text) and low <= int(text) <= high:
            return int(text)
        raise ValueError(f"{quoted(text)} is not a whole number from {low:,} to {high:,}")

    bounds = {"minimum": low, "maximum": high, "pattern": r"^[+-]?\d+$"}
    return _from_text(parse, {"type": ["integer", "string"], **bounds})


def duration(least: float = 0, **words: object) -> Read:
    """A duration, or one of `words` in its place."""

    def parse(text: str) -> object:
        if text.lower() in words:
            return words[text.lower()]
        try:
            seconds = parse_duration(text)
        except ValueError as error:
            raise ValueError(f"{error}{did_you_mean(text, words)}") from None
        if seconds < least:
            advice = "; for no limit write `none`" if words else ""
            raise ValueError(f"{quoted(text)} is too short; the least is {least:g}s{advice}")
        return seconds

    return _from_text(parse, _SCALAR if words else _NUMERIC)


def _choose(text: str, known: Collection[str]) -> str:
    if text.lower() not in known:
        raise ValueError(
            f"{quoted(text)} is not one of {listing(known)}{did_you_mean(text, known)}"
        )
    return text.lower()


def choice(*known: str) -> Read:
    return _from_text(lambda text: _choose(text, known), {"enum": list(known)})


def several(commas: bool = False) -> BeforeValidator:
    """Let one value stand for a list of one, or with `commas` for a list of its parts."""

    def as_list(value: Any) -> Any:
        if isinstance(value, str) and commas:
            value = [part.strip() for part in value.split(",") if part.strip()] or [value]
        if isinstance(value, list) and len(value) > MOST_ITEMS:
            raise ValueError(f"a list has at most {MOST_ITEMS:,} items")
        return value if isinstance(value, list) else [value]

    return BeforeValidator(as_list)


def check_name(text: str) -> str:
    """The rule for the names of jobs, groups, quotas and locks."""
    if not _NAME.fullmatch(text):
        raise ValueError(
            f"a name has 1 to {LONGEST_NAME} letters, digits and ._:@- and nothing else"
        )
    return text


def _path(text: str) -> str:
    path = os.path.expanduser(_HOME_VARIABLE.sub("~", text))
    if path.startswith("~"):
        raise ValueError(f"{quoted(text)} names no user's home; did you mean '~/{text[1:60]}'?")
    return path


def _command(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        return (*SHELL, _text(value))
    if not isinstance(value, Items):
        raise ValueError("expected a command or a list of arguments; if it is text, quote it")
    if not value or value[0] == "":
        raise ValueError("the list must start with a program")
    argv = [any_text(word) for word in value]
    for index, word in enumerate(value):
        # As in a shell, quotes keep a `~`. A program's name has no use for one.
        if word.startswith("~") and not (index and isinstance(word, QuotedTilde)):
            argv[index] = os.path.expanduser(argv[index])
    return tuple(argv)


def _cron(text: str) -> str:
    try:
        parse_cron(text)
    except ValueError as error:
        if "“" in text or "’" in text:
            raise ValueError("use straight quotes around a cron expression") from None
        if len(text.split()) < 5 and "five" in str(error) and not str(error).endswith("?"):
            raise ValueError(f"{error}; if a comma inside [ ] or {{ }} cut it, quote it") from None
        raise
    return text


def _zone(text: str) -> str:
    if text.lower() in (SYSTEM_ZONE, "local"):
        return SYSTEM_ZONE
    # A Mac's disk would open "asia/tokyo" too, so lower case goes by the list of names.
    if text[0].isupper() and iana_zone(text):
        return text
    from zoneinfo import available_timezones

    names = {name.lower(): name for name in sorted(available_timezones())}
    wanted = text.lower().replace(" ", "_")
    if wanted in names:
        return names[wanted]
    cities = (name for lowered, name in names.items() if lowered.endswith(f"/{wanted}"))
    if meant := _ABBREVIATED_ZONES.get(wanted) or next(cities, None):
        advice = f"; did you mean '{meant}'?"
    elif re.search(r"\d|^[a-z]{1,4}$", wanted):
        # The nearest spelling of an offset or an abbreviation is hours away.
        advice = "; name a city, not an offset or an abbreviation"
    else:
        advice = did_you_mean(text, names.values())
    raise ValueError(f"{quoted(text)} is not an IANA time zone such as Asia/Tokyo{advice}")


def _umask(text: str) -> int:
    if not re.fullmatch(r"(0o?)?[0-7]{1,3}", text):
        raise ValueError(f"{quoted(text)} is not an octal mask such as 022")
    return int(text, 8)


def _memory(text: str) -> int | None:
    if text.lower() in OFF_WORDS:
        return None
    size = parse_size(text)
    if size < 2**20:
        raise ValueError(f"{quoted(text)} is under 1MB; give a unit, as in 500MB")
    return size


def _variable_name(value: str) -> str:
    if not re.fullmatch(r"[^\s=:\0]+", value):
        raise ValueError("write a variable as `NAME: value`, with no space, = or : in NAME")
    return value


def _url(scheme: str, example: str) -> Read:
    def parse(text: str) -> str:
        if not re.fullmatch(rf"(?i:{scheme})://[^\0-\x1f]+", text.strip()):
            raise ValueError(f"expected a URL that starts with a scheme such as {example}")
        return text.strip()

    return _from_text(parse)


def _preset(text: str) -> str:
    from slotd.quota.presets import PRESETS

    return _choose(text, PRESETS)


def _pattern(text: str) -> str:
    from slotd.quota.patterns import check_pattern

    check_pattern(text)
    return text


_OFF = dict.fromkeys(OFF_WORDS)
_ARGUMENT = {"type": ["string", "number", "boolean", "null"]}
_COMMAND = {"anyOf": [_SCALAR, {"type": "array", "items": _ARGUMENT, "minItems": 1}]}

Text = Annotated[str, Read(any_text, _ARGUMENT)]
Boolean = Annotated[bool, _from_text(_boolean, {"enum": [True, False, *_BOOLEANS]})]
Name = Annotated[str, _from_text(check_name, _NUMERIC)]
Path = Annotated[str, _from_text(_path)]
Argv = Annotated[tuple[str, ...], Read(_command, _COMMAND)]
Duration = Annotated[float, duration()]
Interval = Annotated[float, duration(1)]
TimeLimit = Annotated[float | None, duration(0.001, **_OFF)]
Lateness = Annotated[float | str, duration(0, today="today", never=math.inf, unlimited=math.inf)]
Count = Annotated[int, whole(1, 1_000_000_000)]
Cron = Annotated[str, _from_text(_cron)]
TimeOfDay = Annotated[int, _from_text(parse_time_of_day, _NUMERIC)]
Weekdays = Annotated[frozenset[int], _from_text(parse_weekdays, _NUMERIC)]
Zone = Annotated[str, _from_text(_zone)]
Umask = Annotated[int, _from_text(_umask, _NUMERIC)]
Memory = Annotated[int | None, _from_text(_memory, _SCALAR)]
VariableName = Annotated[str, Read(_variable_name, _STRING)]
ServiceUrl = Annotated[str, _url(r"[a-z][a-z0-9+.-]*", "ntfy")]
WebUrl = Annotated[str, _url("https?", "https")]
Preset = Annotated[str, _from_text(_preset)]
Regex = Annotated[str, _from_text(_pattern, _NUMERIC)]
