"""A stream's text, cleaned and cut into messages: a line with what continues it, or JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from slotd.quota.rules import Rules

LONGEST_MESSAGE = 12_000
MOST_LINES = 5_000

_ESCAPE = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]{0,40}[ -/]{0,4}[@-~]|\x1b[\]P_^][^\x07\x1b\n]*+(?:\x07|\x1b\\)?"
    r"|\x1b[ -/]{0,4}[0-~]|[\x00-\x08\x0e-\x1f\x7f\u200b\ufeff]"
)
_CURSOR_FORWARD = re.compile(r"\x1b\[\d{0,3}C")  # drawn in place of spaces
_FRAME = re.compile(r"\s+(?:at \S|File \")")
_NESTED_ESCAPE = re.compile(r"\\++(?:(?P<space>[nrt]|u00b7)|(?P<apostrophe>u2019|u0027))?")
_RESULT = re.compile(r'"type": ?"result"')
_RESULT_TRIES = 20
_MOST_BODIES = 1_000


class Message(NamedTuple):
    text: str  # as printed
    document: dict[str, Any] | None = None


def clean(output: str) -> str:
    text = _ESCAPE.sub("", _CURSOR_FORWARD.sub(" ", output))
    return text.replace("\r\n", "\n").replace("\r", "\n")


def flatten(text: str) -> str:
    """One bounded line as the rules see it, without the escapes of JSON quoted in JSON."""
    if len(text) > LONGEST_MESSAGE:
        text = f"{text[: LONGEST_MESSAGE // 2]} {text[-LONGEST_MESSAGE // 2 :]}"
    text = _NESTED_ESCAPE.sub(
        lambda it: " " if it["space"] else "'" if it["apostrophe"] else "", text
    )
    return " ".join(text.replace("’", "'").split())


def split_messages(text: str, rules: Rules) -> list[Message]:
    blocks = ["\n".join(it) for it in _blocks(text.rstrip().split("\n")[-MOST_LINES:], rules)]
    if rules.agent and blocks and _is_cut_event(blocks[0]):
        blocks[0] = _result_at_end(blocks[0])
    return [message for block in blocks for message in _messages(block)]


def _blocks(lines: list[str], rules: Rules) -> Iterator[list[str]]:
    block: list[str] = []
    depth = 0
    for line in lines:
        if not (stripped := line.strip()):
            continue
        if block and block[-1].lstrip().startswith('File "') and line.startswith("    "):
            block.append("")  # a traceback's line of source says nothing about what happened
            continue
        inside = depth > 0 and (line[0].isspace() or line[0] in '}]"')
        if block and not (inside or _FRAME.match(line) or rules.continuations.match(stripped)):
            yield block
            block, depth = [], 0
        block.append(line)
        depth += sum(map(line.count, "{[")) - sum(map(line.count, "}]"))
    if block:
        yield block


def _messages(block: str) -> Iterator[Message]:
    """A response body often ends with no newline, so more can follow it on its line."""
    rest = block.lstrip().removeprefix("data: ")
    for _ in range(_MOST_BODIES):
        value, end = _decode(rest)
        items = value[-MOST_LINES:] if isinstance(value, list) else [value]
        if not (documents := [item for item in items if isinstance(item, dict)]):
            break
        printed, rest = rest[:end], rest[end:].lstrip()
        yield from (Message(printed, document) for document in documents)
    if rest:
        yield Message(rest)


def _is_cut_event(block: str) -> bool:
    return len(block) > LONGEST_MESSAGE and block.endswith(("}", "}]")) and not _decode(block)[1]


def _result_at_end(block: str) -> str:
    """The result that ends a line of events whose start was cut off, if it is whole."""
    start = max((found.start() for found in _RESULT.finditer(block)), default=0)
    for _ in range(_RESULT_TRIES):
        if (start := block.rfind("{", 0, start)) < 0:
            break
        value, length = _decode(block[start:])
        if isinstance(value, dict) and value.get("type") == "result":
            return block[start : start + length]
    return ""


def _decode(text: str) -> tuple[object, int]:
    if text.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.JSONDecoder(strict=False).raw_decode(text)
    return None, 0
