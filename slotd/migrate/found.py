"""What an import finds: originals, the jobs they become, and notes."""

import os
import re
from collections.abc import Container
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

from slotd.process.environment import literal

Settings = dict[str, Any]  # keys of the job file, as they will be written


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
    return re.sub(r"[^A-Za-z0-9._:@-]+", "-", text)[:100].strip("-.:@") or "job"


def unique(name: str, taken: Container[str]) -> str:
    if name not in taken:
        return name
    return next(free for number in count(2) if (free := f"{name}-{number}") not in taken)


def duration(seconds: int) -> str:
    """An exact duration as a person would write it."""
    parts = []
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        whole, seconds = divmod(seconds, size)
        parts += [f"{whole}{unit}"] if whole else []
    return "".join(parts) or "0s"


def program_name(word: str | None) -> str:
    return os.path.basename(word or "")
