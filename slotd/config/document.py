"""YAML to tables, lists and text that know their lines.

Every scalar stays text, since YAML would read 9:00 as 540 and 0755 as 493. The tree is built from
libyaml's events: that bounds depth and aliases before they cost anything, and lets other threads
run throughout.
"""

import re
from typing import Any, NamedTuple, NoReturn

import yaml

from slotd.config.problems import Problems

DEEPEST = 32
MOST_VALUES = 3_000_000
_CHARACTERS_PER_VALUE = 100
_ODD_SPACE = re.compile(rb"^ *+(?:[\w.@-]++:)?(?:\xc2\xa0|\xe3\x80\x80)", re.MULTILINE)
_BARE_CRON = re.compile(rb" *cron: +([*@][\w*/, -]{1,100})")
_STANDARD_TAG = re.compile(r"tag:yaml\.org,2002:(str|int|float|bool|null|map|seq|merge)")


class Table(dict[str, Any]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}


class Items(list[Any]):
    __slots__ = ("lines",)

    def __init__(self) -> None:
        self.lines: list[int] = []


class QuotedTilde(str):
    """Text that starts with `~` and was written in quotes."""

    __slots__ = ()


class _Anchored(NamedTuple):
    value: Any
    weight: int


class _Builder:
    def __init__(self, data: bytes, problems: Problems) -> None:
        self._next_event: Any = yaml.CBaseLoader(data).get_event
        self._problems = problems
        self._anchors: dict[str, _Anchored] = {}
        self._keys: list[str] = []
        self._last_key = ("", 0)  # with its line
        self._weight = 0

    def document(self) -> Any:
        found = ""
        while type(event := self._next_event()) is not yaml.StreamEndEvent:
            if isinstance(event, yaml.NodeEvent):
                value = self._value(event, 0)
                if found and value:
                    self._stop(event, "a second YAML document starts here; remove the `---` above")
                found = found or value
        return found

    def _report(self, event: Any, message: str) -> None:
        self._problems.add(event.start_mark.line + 1, self._keys, message)

    def _stop(self, event: Any, message: str) -> NoReturn:
        self._report(event, message)
        raise self._problems.error()

    def _value(self, event: Any, depth: int) -> Any:
        kind, weight_before = type(event), self._weight
        self._weight += 1
        if self._weight > MOST_VALUES:
            self._stop(event, f"the file has over {MOST_VALUES:,} values, with aliases written out")
        if kind is yaml.AliasEvent:
            return self._alias(event)
        if event.tag and not _STANDARD_TAG.fullmatch(event.tag):
            self._report(event, "YAML takes a leading `!` for a tag; put the value in quotes")
        if kind is yaml.ScalarEvent:
            value = event.value
            self._weight += len(value) // _CHARACTERS_PER_VALUE
            if event.anchor and not (value or event.style):
                self._report(event, "YAML takes a leading `&` for an anchor; put it in quotes")
            if event.style and value.startswith("~"):
                value = QuotedTilde(value)
        elif depth >= DEEPEST:
            del self._keys[3:]
            self._stop(event, f"the file is nested more than {DEEPEST} deep")
        else:
            value = (self._table if kind is yaml.MappingStartEvent else self._items)(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(value, self._weight - weight_before)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            self._stop(
                event,
                "YAML takes a leading `*` for an alias, and no anchor (`&name`) of this name "
                "is complete above; if it is text, put it in quotes",
            )
        value, weight = self._anchors[event.anchor]
        self._weight += weight
        return value

    def _items(self, depth: int) -> Items:
        items = Items()
        while type(event := self._next_event()) is not yaml.SequenceEndEvent:
            items.lines.append(event.start_mark.line + 1)
            items.append(self._value(event, depth))
        return items

    def _table(self, depth: int) -> Table:
        table = Table()
        lines = table.lines
        merged: list[Table] = []
        while type(event := self._next_event()) is not yaml.MappingEndEvent:
            key = self._value(event, depth)
            if not isinstance(key, str):
                self._stop(event, "a key must be plain text; put `{` and `[` in quotes")
            self._last_key = key, event.start_mark.line + 1
            value_event = self._next_event()
            if value_event.end_mark.index == event.end_mark.index:
                self._report(event, _lone_word(key))
                continue
            self._keys.append(key)
            value = self._value(value_event, depth)
            if key == "<<":
                merged += self._merge_sources(event, value)
            elif key in table:
                self._report(event, f"duplicate key; the first is on line {lines[key]}")
            else:
                table[key], lines[key] = value, event.start_mark.line + 1
            self._keys.pop()
        for source in merged:
            for key, value in source.items():
                if key not in table:
                    table[key], lines[key] = value, source.lines[key]
        return table

    def _merge_sources(self, event: Any, value: Any) -> list[Table]:
        sources = value if isinstance(value, list) else [value]
        if all(isinstance(source, Table) for source in sources):
            return sources
        self._report(event, "only keys with values can be merged, as in `<<: *name`")
        return []

    def failed(self, error: yaml.MarkedYAMLError, data: bytes) -> NoReturn:
        """Report a syntax error in libyaml's words, which never quote the file."""
        if odd := _ODD_SPACE.search(data):
            message = "this line has a no-break or full-width space where YAML needs a plain one"
            self._problems.add(data.count(b"\n", 0, odd.end()) + 1, (), message)
        problem, context = error.problem or "", error.context or ""
        # What was left open is a better place to look than where libyaml gave up.
        left_open = any(word in context for word in ("flow", "quoted", "simple key"))
        mark = (left_open and error.context_mark) or error.problem_mark
        line = mark.line + 1 if mark else 1
        text = b"".join(data.splitlines()[line - 1 : line])
        message = f"not valid YAML: {problem} {context}".rstrip()
        # A value that cannot even begin fails before its key is among the open ones.
        key, key_line = self._last_key
        begun = key_line == line and text.lstrip().startswith(f"{key}: ".encode())
        keys = [*self._keys, key] if begun and self._keys[-1:] != [key] else self._keys
        self._problems.add(line, keys[:3], f"{message}; {_advice(message, text)}")
        raise self._problems.error() from None


def _lone_word(word: str) -> str:
    """YAML would take {max:3} for one key, and cut {A: x,y} into two, without a word."""
    if re.match(r"\w+[:=]", word):
        return "inside { }, write `key: value` with a space, and quote a value that has a comma"
    return "inside { }, a comma ends a value; put the value in quotes"


def _advice(message: str, line: bytes) -> str:
    if cron := _BARE_CRON.match(line):
        return f'quote it, as in cron: "{cron[1].decode().rstrip()}"'
    if re.match(rb" *\t", line):
        return "indent with spaces, not tabs"
    if "nesting" in message:
        return f"the file is nested more than {DEEPEST} deep"
    if "alias" in message or "anchor" in message or "cannot start" in message:
        return "a value that starts with * & @ % [ { or ` needs quotes, so quote it"
    if "mapping values" in message:
        return "check the indentation, and if a value contains `: `, quote it"
    if "escape" in message or "hexdecimal" in message:
        return "use single quotes around text with a backslash"
    if "quoted" in message or "flow" in message:
        return "close the quote or bracket that opens here, or quote the value"
    if "simple key" in message:
        return "write `key: value`, with a space after the colon"
    return "check the indentation; if the value starts with a quote or bracket, quote all of it"


def read_document(data: bytes, problems: Problems) -> Any:
    """The file's one document, or "" if it has none. Raises ConfigError if it cannot go on."""
    builder = _Builder(data, problems)
    try:
        return builder.document()
    except yaml.MarkedYAMLError as error:
        builder.failed(error, data)
    except yaml.reader.ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        problems.add(line, (), f"not plain UTF-8 text: {error.reason}")
    except UnicodeError:
        problems.add(None, (), "a value that starts with `!` is not a valid tag; quote it")
    raise problems.error()
