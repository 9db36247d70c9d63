"""From a job's definition to the order that its keeper gets."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from slotd.core.plan import Job
from slotd.core.run import Run
from slotd.host.priority import keep_awake_companion, priority_prefix
from slotd.paths import Home
from slotd.process.environment import own_variables, run_marker
from slotd.text import iso

if TYPE_CHECKING:
    from slotd.process.protocol import Order


def run_variables(home: Home, run: Run, timeout: float | None) -> dict[str, str]:
    return {
        **run_marker(home, run.id),
        "SLOTD_JOB": run.job,
        "SLOTD_DUE": iso(run.due) or "",
        "SLOTD_ATTEMPT": str(run.attempt),
        "SLOTD_TIMEOUT": seconds_text(timeout or 0),
    }


def seconds_text(seconds: float) -> str:
    return f"{seconds:.3f}".rstrip("0").rstrip(".")


class Orders:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._inherited = dict(os.environ)

    def own_variables(self, run: Run, job: Job) -> dict[str, str]:
        """Reads the job's `env_file`."""
        variables = run_variables(self._home, run, job.limits.timeout)
        return own_variables(job.command, self._inherited, variables)

    def environment(self, run: Run, job: Job) -> dict[str, str]:
        variables = run_variables(self._home, run, job.limits.timeout)
        own = own_variables(job.command, self._inherited, variables)
        return self._inherited | {"PWD": job.command.cwd} | own | variables

    def for_run(self, run: Run, job: Job) -> Order:
        command = job.command
        return {
            "argv": list(command.argv),
            "env": self.environment(run, job),
            "log": self._home.run_log(run.id),
            "cwd": command.cwd,
            "stdin": command.stdin,
            "stdout": command.stdout,
            "stderr": command.stderr,
            "umask": command.umask,
            "prefix": priority_prefix(command),
            "companion": keep_awake_companion() if command.keep_awake else [],
            "judged": job.quota is not None,
        }
