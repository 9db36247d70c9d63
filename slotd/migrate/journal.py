"""The record of what `import --apply` moved. It is written before each change that it describes."""

import fcntl
import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from slotd.errors import SlotdError
from slotd.host.files import replace_file
from slotd.paths import Home


@dataclass(slots=True)
class Move:
    kind: str  # "agent" or "cron"
    key: str  # the label, or the crontab line
    where: str
    job: str | None  # None: slotd does its work, so it became no job
    argv: list[str]
    lookalikes: list[str]  # other jobs with that command, so that a renamed job can be told
    switched: bool  # False: it was off already, or its scheduler is not on this machine
    was_loaded: bool
    starts_at_load: bool
    done: bool = False


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@dataclass(slots=True)
class Journal:
    path: str
    config: str = ""
    before: str | None = None  # the job file before the first move, unless edited since
    versions: list[str] = field(default_factory=list)  # of the job file, that hold no user's edit
    moves: dict[str, Move] = field(default_factory=dict)

    @classmethod
    def load(cls, home: Home) -> "Journal":
        path = os.path.join(home.root, "moved.json")
        try:
            with open(path, "rb") as file:
                saved = json.load(file)
            moves = {identity: Move(**move) for identity, move in saved["moves"].items()}
            return cls(path, saved["config"], saved["before"], saved["versions"], moves)
        except FileNotFoundError:
            return cls(path)
        except (ValueError, LookupError, TypeError, AttributeError):
            raise SlotdError(f"{path}, the record of what was moved, is damaged") from None

    def save(self) -> None:
        replace_file(self.path, json.dumps(asdict(self), indent=1).encode())

    def begin(self, config: str, text: str) -> None:
        if not self.moves:
            self.config, self.before, self.versions = config, text, [_digest(text)]
        elif os.path.realpath(config) != os.path.realpath(self.config):
            raise SlotdError(f"earlier jobs were moved to {self.config}; use that file, or --undo")

    def is_unedited(self, text: str) -> bool:
        return self.before is not None and _digest(text) in self.versions

    def write_job_file(self, old: str, new: str) -> None:
        if not self.is_unedited(old):
            self.before = None
        self.versions.append(_digest(new))
        self.save()
        replace_file(self.config, new.encode())

    def switched_labels(self) -> list[str]:
        return [move.key for move in self.moves.values() if move.kind == "agent" and move.switched]


@contextmanager
def locked(home: Home) -> Iterator[None]:
    home.create()
    with open(os.path.join(home.root, "moved.lock"), "wb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SlotdError("another `slotctl import` is moving jobs right now") from None
        yield
