"""Settings as YAML that a person would have written."""

import re
from collections.abc import Mapping
from typing import Any

import yaml

from slotd.text import printable

_ORDER = (
    *("description", "enabled", "run", "cron", "every", "on_start", "start_when_added"),
    *("timezone", "group", "quota", "locks", "slot", "timeout", "max_late", "overlap", "needs"),
    *("cwd", "env", "stdin", "stdout", "stderr"),
)
_PLAIN_ITEM = re.compile(r"(?:-*[\w/.])[\w/.=+@-]*")
_PLAIN_VALUE = re.compile(r"[\w/.$](?:[^:#]|:(?=\S)|(?<=\S)#)*(?<! )")
_OTHER_TYPES = re.compile(r"[-+.\d][\w.:+-]*|y|n|yes|no|on|off|true|false|null", re.IGNORECASE)
_WORDLIKE = re.compile(r"(?:\d+[dhms])+|--?[a-z].*", re.IGNORECASE)
_WIDTH = 100


def _quoted(text: str) -> str:
    if not text.isprintable():
        return str(yaml.dump(text, default_style='"', width=2**30, allow_unicode=True)).strip()
    if '"' in text or "\\" in text:
        return "'" + text.replace("'", "''") + "'"
    return f'"{text}"'


def _scalar(value: object, plain: re.Pattern[str] = _PLAIN_ITEM) -> str:
    if not isinstance(value, str):
        return str(value).lower()
    is_text = _WORDLIKE.fullmatch(value) or not _OTHER_TYPES.fullmatch(value)
    return value if is_text and value.isprintable() and plain.fullmatch(value) else _quoted(value)


def flow(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{_scalar(k)}: {flow(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    return _scalar(value)


def _after(head: str, value: object) -> list[str]:
    """A key or a dash, and its value: a script keeps its lines."""
    if isinstance(value, str) and re.match(r"\n*\S.*\n", value):
        lines = value.removesuffix("\n").split("\n")
        if lines[-1].strip() and all(line.isprintable() for line in lines):
            style = "|" if value.endswith("\n") else "|-"
            return [f"{head} {style}", *(f"  {line}" if line else "" for line in lines)]
    is_phrase = isinstance(value, str) and not value.startswith("-")
    return [f"{head} {_scalar(value, _PLAIN_VALUE) if is_phrase else flow(value)}"]


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" if line else "" for line in lines]


class JobSettings(dict[str, Any]):
    """A job's keys in the usual order, with a comment to go above them."""

    def __init__(self, settings: Mapping[str, Any], comment: str) -> None:
        super().__init__({key: settings[key] for key in _ORDER if key in settings} | dict(settings))
        self.comment = comment


def block(settings: Mapping[str, Any]) -> list[str]:
    lines: list[str] = []
    for key, value in settings.items():
        head = f"{_scalar(key)}:"
        if isinstance(value, JobSettings):
            lines += [*([""] if lines else []), f"# {printable(value.comment)}"]
        elif key == "jobs" and isinstance(value, Mapping) and lines:
            lines.append("")
        if isinstance(value, Mapping) and value:
            lines += [head, *_indented(block(value))]
        elif isinstance(value, list) and (len(text := flow(value)) > _WIDTH or "\\n" in text):
            lines += [head, *_indented([line for item in value for line in _after("-", item)])]
        elif key == "cron" and isinstance(value, str):
            lines.append(f"{head} {_quoted(value)}")
        else:
            lines += _after(head, value)
    return lines


def document(settings: Mapping[str, Any]) -> str:
    return "".join(f"{line}\n" for line in block(settings))
