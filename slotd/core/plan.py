"""What the job file asks for, with every default applied and every path absolute.

Durations are seconds and moments are seconds since the epoch, here and in all of the core.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from slotd.schedule.timetable import Timetable


@dataclass(frozen=True, slots=True)
class Command:
    """How a run's first process is started."""

    argv: tuple[str, ...]
    cwd: str
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    env_file: str | None = None
    stdin: str | None = None
    stdout: str | None = None
    stderr: str | None = None
    umask: int | None = None
    nice: int = 0
    low_priority_io: bool = False
    background: bool = False
    keep_awake: bool = False


@dataclass(frozen=True, slots=True)
class Limits:
    """When and how a run's tree is stopped."""

    timeout: float | None = 900.0
    kill_after: float = 5.0
    stall: float | None = None
    max_memory: int | None = None
    leave_running: bool = False
    chrome_profile: str | None = None


@dataclass(frozen=True, slots=True)
class Job:
    name: str
    command: Command
    limits: Limits = field(default_factory=Limits)
    timetable: Timetable = field(default_factory=Timetable)
    timezone: str | None = None  # the job's or else the file's; None follows the system
    on_start: bool = False
    start_when_added: bool = True  # False: `on_start` waits for the next boot
    jitter: float = 0.0
    group: str | None = None
    quota: str | None = None
    priority: int = 0
    slot: bool = True
    locks: tuple[str, ...] = ()
    max_late: float | Literal["today"] | None = None  # None: by the gap to the next firing
    overlap: Literal["skip", "queue"] = "skip"
    retries: int = 0
    retry_delay: float = 60.0
    rerun_limited: bool | None = None  # None: only if the run was short
    needs: tuple[str, ...] = ()
    when: tuple[str, ...] | None = None  # argv
    expect: float | None = None
    enabled: bool = True
    description: str = ""


@dataclass(frozen=True, slots=True)
class Group:
    max: int | None = None
    stagger: float = 0.0
    reserved: bool = False


@dataclass(frozen=True, slots=True)
class Quota:
    preset: str | None = None
    patterns: tuple[str, ...] = ()
    exit_codes: tuple[int, ...] = ()
    margin: float = 90.0
    backoff: float = 300.0
    max: int | None = None


@dataclass(frozen=True, slots=True)
class Notify:
    desktop: bool = True
    command: tuple[str, ...] | None = field(default=None, repr=False)  # argv
    urls: tuple[str, ...] = field(default=(), repr=False)
    heartbeat: str | None = field(default=None, repr=False)
    heartbeat_every: float = 300.0
    after_failures: int = 3


@dataclass(frozen=True, slots=True)
class Retention:
    history: float = 90 * 86400.0
    runs_per_job: int = 20_000
    logs_per_job: int = 50


@dataclass(frozen=True, slots=True)
class Plan:
    jobs: Mapping[str, Job] = field(default_factory=dict)
    slots: int = 6
    reserve: int = 0
    timezone: str | None = None
    stagger: float = 0.0
    wake_delay: float = 30.0
    groups: Mapping[str, Group] = field(default_factory=dict)
    quotas: Mapping[str, Quota] = field(default_factory=dict)
    slot_log: str | None = None
    notify: Notify = field(default_factory=Notify)
    retention: Retention = field(default_factory=Retention)
