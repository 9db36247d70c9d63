"""What the core remembers across restarts, and the effects that it hands to its driver."""

from dataclasses import dataclass, field
from typing import NamedTuple

from slotd.core.breaker import Breaker
from slotd.core.pauses import Pause
from slotd.core.plan import Job
from slotd.core.run import Run


@dataclass(slots=True)
class Mark:
    """How far one job has come."""

    cursor: float  # every firing up to here is accounted for
    anchor: float  # intervals count from here
    schedule: str = ""  # changes when an edit changes the calendar or its zone
    every: float | None = None
    floor: float | None = None  # the highest wall time reached in an earlier system zone
    boot: str | None = None  # the boot for which `on_start` has fired
    off_since: float | None = None  # when it was removed or disabled
    last_started: float = 0.0
    last_probed: float = 0.0
    slow_to_limit: bool = False  # its last limited run was too long to be run again
    paused_run: int | None = None  # the latest firing that a pause skipped
    paused_due: float | None = None
    last_state: str | None = None
    last_reason: str | None = None
    last_exit_code: int | None = None
    last_ended: float | None = None
    failure_streak: int = 0


@dataclass(slots=True)
class Ledger:
    """What belongs to no single job or run."""

    zone: str | None = None  # the system's, when last seen
    pauses: list[Pause] = field(default_factory=list)
    breakers: dict[str, Breaker] = field(default_factory=dict)
    last_starts: dict[str, float] = field(default_factory=dict)  # by stagger


@dataclass(slots=True)
class Memory:
    ledger: Ledger = field(default_factory=Ledger)
    marks: dict[str, Mark] = field(default_factory=dict)
    unfinished: list[Run] = field(default_factory=list)
    last_run_id: int = 0


class Span(NamedTuple):
    """A finished stretch of time in which runs were held."""

    kind: str  # "pause", "quota", "sleep" or "down"
    name: str
    start: float
    end: float


@dataclass(slots=True)
class Effects:
    """What the driver must do. The records go to disk, together, before anything starts."""

    runs: dict[int, Run] = field(default_factory=dict)
    marks: dict[str, Mark | None] = field(default_factory=dict)  # None: forget the job
    ledger: Ledger | None = None
    spans: list[Span] = field(default_factory=list)

    starts: list[tuple[Run, Job]] = field(default_factory=list)
    checks: list[Job] = field(default_factory=list)  # whose conditions to test
    ended: list[Run] = field(default_factory=list)
    not_rerun: list[Run] = field(default_factory=list)  # limited, and will not be run again
    quota_held: list[Run] = field(default_factory=list)  # newly held or skipped by a quota
    quota_changes: list[str] = field(default_factory=list)  # quotas that opened or closed
    wake_at: float | None = None
