"""Plain tables, with colour and a width only on a terminal."""

from __future__ import annotations

import os
import sys

from slotd.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

BOLD, DIM, RED, GREEN, YELLOW = "1", "2", "31", "32", "33"
STATE_COLOURS = {
    "failed": RED,
    "timeout": RED,
    "lost": RED,
    "limited": YELLOW,
    "skipped": YELLOW,
    "running": GREEN,
}


class Screen:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.width = self.height = sys.maxsize
        self.terminal = sys.stdout.isatty()
        self._colour = self.terminal and not os.environ.get("NO_COLOR")
        if self.terminal:
            columns, rows = os.get_terminal_size(sys.stdout.fileno())
            self.width, self.height = columns or 80, rows or 24
            self._colour &= os.environ.get("TERM") != "dumb"

    def add(self, text: str = "", style: str | None = None) -> None:
        """One line, cut to the width."""
        text = printable(text)
        if len(text) > self.width:
            text = text[: self.width - 1] + "…"
        self.lines.append(f"\x1b[{style}m{text}\x1b[0m" if style and self._colour else text)

    def add_wrapped(self, text: str, style: str | None = None) -> None:
        """For what must be read whole."""
        if len(text) <= self.width:
            self.add(text, style)
            return
        from textwrap import wrap

        for line in wrap(printable(text), self.width, subsequent_indent="    "):
            self.add(line, style)

    def table(
        self,
        heading: Sequence[str],
        rows: Sequence[Sequence[str]],
        styles: Sequence[str | None] = (),
    ) -> None:
        widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
        layout = "".join(f"%-{width}s  " for width in widths[:-1]) + "%s"
        self.add((layout % tuple(heading)).rstrip(), BOLD)
        lines = [(layout % tuple(row)).rstrip() for row in rows]
        if self.terminal:
            for line, style in zip(lines, styles or [None] * len(rows), strict=True):
                self.add(line, style)
        else:
            self.lines += map(printable, lines)

    def show(self) -> None:
        sys.stdout.write("\n".join(self.lines) + "\n")
