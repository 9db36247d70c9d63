"""What a service manager is asked to run, and the means that both managers share."""

import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from slotd.errors import SlotdError

STOP_SECONDS = 20  # from SIGTERM to SIGKILL
PATIENCE = STOP_SECONDS + 10.0


@dataclass(frozen=True, slots=True)
class Agent:
    """The daemon as a service."""

    program: tuple[str, ...]
    config: str
    home: str
    search_path: str

    @property
    def argv(self) -> list[str]:
        return [*self.program, "--config", self.config]

    @property
    def env(self) -> dict[str, str]:
        return {"PATH": self.search_path, "SLOTD_HOME": self.home}

    @classmethod
    def of(cls, argv: list[str], env: dict[str, str]) -> "Agent | None":
        """The agent that an installed file describes, if slotd wrote that file."""
        if argv[-2:-1] != ["--config"] or not {"PATH", "SLOTD_HOME"} <= env.keys():
            return None
        return cls(tuple(argv[:-2]), argv[-1], env["SLOTD_HOME"], env["PATH"])


class Step(NamedTuple):
    says: str
    do: Callable[[], object]


def call(*argv: str, stdin: bytes = b"") -> subprocess.CompletedProcess[str]:
    """Run a system tool. Its output is decoded so that encoding it again gives the same bytes."""
    try:
        done = subprocess.run(argv, input=stdin, capture_output=True, timeout=2 * PATIENCE)
    except subprocess.TimeoutExpired:
        raise SlotdError(f"`{' '.join(argv)}` did not finish") from None
    out, err = (data.decode(errors="surrogateescape") for data in (done.stdout, done.stderr))
    return subprocess.CompletedProcess(argv, done.returncode, out, err)


def checked(done: subprocess.CompletedProcess[str], advice: str = "") -> str:
    """The tool's output, or an error that says how it failed."""
    if done.returncode:
        said = (done.stderr or done.stdout).strip()
        failure = f"`{' '.join(done.args)}` failed with exit code {done.returncode}"
        raise SlotdError("\n".join(filter(None, (failure, said, advice))))
    return done.stdout


def wait_until(probe: Callable[[], object], seconds: float) -> bool:
    deadline, pause = time.monotonic() + seconds, 0.02
    while not probe():
        if time.monotonic() >= deadline:
            return False
        time.sleep(pause)
        pause = min(pause * 1.5, 0.5)
    return True
