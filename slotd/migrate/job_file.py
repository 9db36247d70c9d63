"""Editing the user's job file as text, so that all else in it stays as they typed it."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import yaml

from slotd.config.document import read_document
from slotd.config.load import parse_plan, read_job_file
from slotd.config.problems import Problems
from slotd.config.values import NONE_WORDS
from slotd.core.plan import Plan
from slotd.errors import SlotdError
from slotd.migrate import render

ORIGIN = "imported from "

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n\x85\u2028\u2029]*(?:\r\n|[\r\n\x85\u2028\u2029]|\Z)")

Change = tuple[int, int, str]  # replace from here to there with this


@dataclass(slots=True)
class _Node:
    """Where a value is in the text."""

    start: int
    end: int
    is_flow: bool = False
    entries: dict[str, tuple["_Node", "_Node"]] | None = None  # key and value, if a mapping


@dataclass(slots=True)
class _Layout:
    text: str
    line_starts: list[int] = field(init=False)
    root: _Node | None = field(init=False, default=None)

    def __post_init__(self) -> None:
        self.line_starts = [line.start() for line in _LINE.finditer(self.text)]
        events = yaml.parse(self.text, Loader=yaml.CBaseLoader)
        for event in events:
            if isinstance(event, yaml.NodeEvent) and (node := self._node(event, events)).entries:
                self.root = node

    def _offset(self, mark: Any) -> int:
        return int(self.line_starts[mark.line] + mark.column)

    def _node(self, event: Any, events: Iterator[Any]) -> _Node:
        node = _Node(self._offset(event.start_mark), self._offset(event.end_mark))
        if not isinstance(event, yaml.CollectionStartEvent):
            return node
        children = []
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            children.append((getattr(inner, "value", ""), self._node(inner, events)))
        node.is_flow = bool(event.flow_style)
        node.end = self._offset(inner.end_mark) if node.is_flow else children[-1][1].end
        if isinstance(event, yaml.MappingStartEvent):
            pairs = zip(children[::2], children[1::2], strict=True)
            node.entries = {name: (key, value) for (name, key), (_, value) in pairs}
        return node

    def line_start(self, offset: int) -> int:
        return self.text.rfind("\n", 0, offset) + 1

    def next_line(self, offset: int) -> int:
        return self.text.index("\n", offset - 1) + 1

    def lines(self, settings: Mapping[str, Any], indent: int) -> str:
        return "".join(
            f"{' ' * indent}{line}\n" if line else "\n" for line in render.block(settings)
        )

    def additions(self, node: _Node, new: Mapping[str, Any]) -> Iterator[Change]:
        """Changes that add `new` to a mapping. Those at one place come in the text's order."""
        entries = node.entries or {}
        fresh = {name: value for name, value in new.items() if name not in entries}
        for name, (key, value) in entries.items():
            if name not in new:
                continue
            if value.entries:
                yield from self.additions(value, new[name])
            elif node.is_flow:
                yield value.start, value.end, f" {render.flow(new[name])}"
            else:
                indent, below = key.start - self.line_start(key.start), self.next_line(value.end)
                yield self.text.index(":", key.end) + 1, value.end, ""
                yield below, below, self.lines(new[name], indent + 2)
        if not fresh:
            return
        first = next(iter(entries.values()))[0].start
        if node.is_flow:
            yield first, first, f"{render.flow(fresh)[1:-1]}, "
            return
        lines, at = self.lines(fresh, first - self.line_start(first)), self.next_line(node.end)
        if node is self.root and "jobs" in entries:
            at = self.line_start(entries["jobs"][0].start)
            while at and self.text.startswith("#", above := self.line_start(at - 1)):
                at = above
            # Comments at the very top are about the file, not about its jobs.
            at, lines = at or self.line_start(first), f"{lines}\n"
        elif at > node.end and (node is self.root or lines.lstrip().startswith("#")):
            # Not after a block of text, which ends at a line's start and might keep a blank line.
            lines = f"\n{lines}"
        yield at, at, lines

    def removals(self, names: Collection[str]) -> Iterator[Change]:
        key, jobs = (self.root.entries or {})["jobs"] if self.root else (None, None)
        if not (key and jobs and jobs.entries):
            return
        starts = [entry[0].start for entry in jobs.entries.values()]
        ends = [entry[1].end for entry in jobs.entries.values()]
        for (name, (own, value)), previous, following in zip(
            jobs.entries.items(), [0, *ends[:-1]], [*starts[1:], jobs.end - 1], strict=True
        ):
            if name in names and jobs.is_flow:
                yield own.start, following, ""
            elif name in names:
                start = self.line_start(own.start)
                above = self.line_start(start - 1)
                if self.text[above:start].lstrip().startswith(f"# {ORIGIN}"):
                    blank = self.line_start(above - 1)
                    start = above if self.text[blank:above].strip() or previous > blank else blank
                last = own.start + len(self.text[own.start : value.end].rstrip())
                yield start, self.next_line(last), ""
        if not jobs.is_flow and all(name in names for name in jobs.entries):
            colon = self.text.index(":", key.end) + 1
            yield colon, colon, " {}"

    def changed(self, changes: Iterator[Change]) -> str:
        newline = "\r\n" if "\r\n" in self.text else "\n"
        pieces, position = [], 0
        for start, end, text in sorted(changes, key=lambda change: change[0]):
            pieces += [self.text[position:start], text.replace("\n", newline)]
            position = max(position, end)
        return "".join(pieces) + self.text[position:]


def _merged(old: Any, new: Any) -> Any:
    if not isinstance(new, dict) or not isinstance(old, dict):
        return new
    return old | {key: _merged(old.get(key), value) for key, value in new.items()}


class JobFile:
    """One version of the job file. Every version is valid, and differs only as was asked."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self.text = path, text
        self.keys: dict[str, Any] = read_document(text.encode(), Problems(path)) or {}
        self.plan = parse_plan(text.encode(), path) if self.keys else Plan()

    @classmethod
    def read(cls, path: str) -> "JobFile":
        try:
            return cls(path, read_job_file(path).decode() if os.path.exists(path) else "")
        except UnicodeError:
            raise SlotdError(f"{path} must be saved as UTF-8 to be edited") from None

    def _layout(self) -> _Layout:
        text = self.text.removeprefix(_BOM)
        return _Layout(text if text.endswith("\n") or not text else f"{text}\n")

    def _successor(self, text: str, expected: dict[str, Any]) -> "JobFile":
        try:
            new = JobFile(self.path, (_BOM if self.text.startswith(_BOM) else "") + text)
        except SlotdError as error:
            raise SlotdError(
                f"the edit would break the job file, so it is not made:\n{error}"
            ) from None
        if new.keys != expected:
            raise SlotdError(
                f"{self.path} cannot be edited without changing what else is in it; "
                "write its `jobs`, `groups` and `quotas` without aliases, and try again"
            )
        return new

    def missing(self, settings: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
        """Those of `settings` that the file does not have. Where it differs, it wins."""

        def within(wanted: Mapping[str, Any], have: Any, place: str) -> dict[str, Any]:
            lacking = {}
            for key, value in wanted.items():
                if not isinstance(have, dict) or key not in have:
                    lacking[key] = value
                elif isinstance(value, dict):
                    if inner := within(value, have[key], f"{place}{key}."):
                        lacking[key] = inner
                elif str(have[key]).lower() != str(value).lower():
                    notes.append(f"the job file's `{place}{key}: {have[key]}` is kept, not {value}")
            return lacking

        lacking = within(settings, self.keys, "")
        if lacking.get("slots", self.plan.slots) <= self.plan.reserve:
            notes.append(f"`slots: {lacking.pop('slots')}` is not added: it is within `reserve`")
        if "reserve" in lacking:
            lacking["reserve"] = min(lacking["reserve"], lacking.get("slots", self.plan.slots) - 1)
        return lacking

    def adding(self, settings: Mapping[str, Any]) -> "JobFile":
        """`settings` holds only what the file lacks."""
        layout = self._layout()
        if layout.root:
            text = layout.changed(layout.additions(layout.root, settings))
        else:
            text = layout.text + render.document(settings)
        added = read_document(render.document(settings).encode(), Problems(self.path))
        return self._successor(text, _merged(self.keys, added))

    def without(self, names: Collection[str]) -> "JobFile":
        """To the daemon an empty file is a mistake, so the least that is left is `jobs: {}`."""
        jobs = self.keys.get("jobs")
        if not jobs or jobs in NONE_WORDS:
            return self if self.keys else self.adding({"jobs": {}})
        layout = self._layout()
        kept = {name: job for name, job in jobs.items() if name not in names}
        return self._successor(layout.changed(layout.removals(names)), self.keys | {"jobs": kept})
