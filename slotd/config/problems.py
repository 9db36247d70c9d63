"""What is wrong with a job file, gathered so that the user sees it all at once."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from slotd.errors import SlotdError
from slotd.text import printable

MOST_PROBLEMS = 200

_URL = re.compile(r"://[^\s'\"]*")
_KEY_TAIL = re.compile(r"(?:(?<==)|(?<=://)|(?<=^.{200})).+", re.DOTALL)


class Problem(NamedTuple):
    line: int | None
    key: str
    message: str

    def located(self, path: str) -> str:
        place = f"{path}:{self.line}" if self.line else path
        return printable(": ".join(filter(None, (place, self.key, self.message))))


class ConfigError(SlotdError):
    """The job file cannot be used. Its text has one problem a line."""

    def __init__(self, path: str, problems: Iterable[Problem]) -> None:
        self.path = path
        self.problems = list(problems)
        super().__init__("\n".join(problem.located(path) for problem in self.problems))


def dotted(keys: Sequence[str]) -> str:
    """A path of keys. A slip can turn a secret into a key, so odd ones are cut short."""
    if "env" in keys[:-1]:
        name_at = keys.index("env") + 1
        keys = [*keys[:name_at], keys[name_at] if keys[name_at].isidentifier() else "…"]
    return ".".join(_KEY_TAIL.sub("…", key, count=1) for key in keys)


class Problems:
    def __init__(self, path: str) -> None:
        self._path = path
        self._found: dict[object, Problem] = {}

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, line: int | None, keys: Sequence[str], message: str) -> None:
        problem = Problem(line, dotted(keys), _URL.sub("://…", message))
        # A mistake under an anchor is one problem, however many jobs use the anchor.
        self._found.setdefault((line, *keys[-1:], message), problem)
        if len(self._found) >= MOST_PROBLEMS:
            raise self.error(Problem(None, "", f"stopped looking after {MOST_PROBLEMS} problems"))

    def error(self, *last: Problem) -> ConfigError:
        in_order = sorted(self._found.values(), key=lambda problem: problem.line or 0)
        return ConfigError(self._path, (*in_order, *last))
