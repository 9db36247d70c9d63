"""What `slotctl doctor` reports."""

from typing import Literal, NamedTuple

Level = Literal["ok", "warning", "error"]
STORAGE_FIX = "free some disk space, and check the permissions of the state folder"
FORK_FIX = "end some processes, or raise their limit (`ulimit -u`)"


class Finding(NamedTuple):
    check: str
    level: Level  # "error" only if a run will fail, be lost or start twice
    message: str
    fix: str | None = None
    jobs: tuple[str, ...] = ()


def merged(findings: list[Finding]) -> list[Finding]:
    """One finding for all the jobs that share it."""
    jobs: dict[Finding, dict[str, None]] = {}
    for finding in findings:
        jobs.setdefault(finding._replace(jobs=()), {}).update(dict.fromkeys(finding.jobs))
    return [finding._replace(jobs=tuple(names)) for finding, names in jobs.items()]
