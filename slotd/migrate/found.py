"""What an import finds: originals, the jobs they become, and notes."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from slotd.process.environment import literal

Settings = dict[str, Any]  # keys of the job file, as they will be written
PLACEHOLDER = re.compile(
    r"\{\{[\w .-]{1,60}\}\}|__[A-Z][A-Z_\d]{0,60}__|@@\w{1,60}@@|/path/to/|\bYOUR_?[A-Z_]{1,60}"
)


@dataclass(slots=True)
class Original:
    """One agent or crontab line, and the job that it becomes."""

    kind: Literal["agent", "cron"]
    key: str  # how its scheduler knows it: the label, or the line
    where: str
    name: str
    job: Settings
    env: dict[str, str] = field(default_factory=dict, repr=False)
    notes: list[str] = field(default_factory=list)
    stays: str | None = None  # why `--apply` leaves it where it is
    retired: bool = False  # slotd does its work, so it becomes no job

    @property
    def argv(self) -> list[str]:
        run = self.job["run"]
        return ["/bin/sh", "-c", run] if isinstance(run, str) else list(run)

    def settings(self) -> Settings:
        """The whole job, with nothing that the original did not have."""
        settings = dict(self.job)
        settings["env"] = {name: literal(name, value) for name, value in self.env.items()}
        for key, value in (("slot", False), ("timeout", "none"), ("inherit", False)):
            settings.setdefault(key, value)
        return settings


@dataclass(frozen=True, slots=True)
class LeftOut:
    where: str
    reason: str


def job_name(text: str) -> str:
    return re.sub(r"[^\w.:@-]+", "-", text)[:190].strip("-.:@") or "job"


class Names:
    """Hands out job names that are not taken."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._last_number: dict[str, int] = {}

    def claim(self, wanted: str) -> str:
        name = wanted
        while name in self._taken:
            self._last_number[wanted] = self._last_number.get(wanted, 1) + 1
            name = f"{wanted}-{self._last_number[wanted]}"
        self._taken.add(name)
        return name


def duration(seconds: int) -> str:
    """An exact duration as a person would write it."""
    parts = []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        whole, seconds = divmod(seconds, size)
        parts += [f"{whole}{unit}"] if whole else []
    return "".join(parts) or "0s"


def decoded(data: bytes) -> str:
    """UTF-8 whatever the locale, such that `encoded` gives the same bytes again."""
    return data.decode(errors="surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def program_name(word: str | None) -> str:
    return os.path.basename(word or "")
