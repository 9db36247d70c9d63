"""Scripts, and the calls of programs that are found in them."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from slotd.errors import SlotdError
from slotd.host.files import read_regular
from slotd.migrate.found import program_name
from slotd.migrate.shell_words import known

_LONGEST_SCRIPT = 200_000


class Script(NamedTuple):
    path: str | None  # None: text given to a shell's -c
    data: bytes


class Word(NamedTuple):
    text: str
    span: tuple[int, int] | None = None  # its bytes in the script, if it is written there alone


@dataclass(frozen=True, slots=True)
class Call:
    """One program that a job may start."""

    words: list[Word]  # from the program on
    lead: Word  # its interpreter, or else the program
    env: dict[str, str]
    script: Script | None
    cwd: str
    manner: frozenset[str]  # "loop", "background", "sourced", "blind", "wrapped", "redirected"

    @property
    def name(self) -> str:
        return program_name(self.words[0].text)


class Inner(NamedTuple):
    """The command that a wrapper goes on to start."""

    words: list[Word]
    manner: tuple[str, ...] = ()


def read_script(path: str) -> Script | None:
    try:
        if known(path) and os.path.getsize(path) <= _LONGEST_SCRIPT:
            data = read_regular(path)
            return None if b"\0" in data else Script(os.path.realpath(path), data)
    except (OSError, UnicodeError, SlotdError):
        pass
    return None
