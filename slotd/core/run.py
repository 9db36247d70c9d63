"""A run: one attempt at one firing, from the moment it is owed to its one outcome."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple


class State(StrEnum):
    WAITING = "waiting"
    RUNNING = "running"
    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    LIMITED = "limited"
    CANCELLED = "cancelled"
    LOST = "lost"
    SKIPPED = "skipped"


class Reason(StrEnum):
    """What holds a waiting run, last held a skipped one, or ended one that did not finish."""

    GLOBAL_LIMIT = "global-limit"
    GROUP_LIMIT = "group-limit"
    QUOTA_LIMIT = "quota-limit"
    LOCK = "lock"
    STAGGER = "stagger"
    JITTER = "jitter"
    RETRY = "retry"
    OVERLAP = "overlap"
    QUOTA = "quota"
    CATCH_UP = "catch-up"
    PAUSED = "paused"
    CONDITION = "condition"
    PROFILE_IN_USE = "profile-in-use"
    MISSED = "missed"
    REMOVED = "removed"
    DISABLED = "disabled"
    STORAGE = "storage"
    NO_KEEPER = "no-keeper"
    WRAPPER = "wrapper"
    CANNOT_START = "cannot-start"
    SIGNAL = "signal"
    STALL = "stall"
    MAX_MEMORY = "max-memory"


class Trigger(StrEnum):
    SCHEDULE = "schedule"
    START = "start"
    HAND = "hand"
    EXEC = "exec"


class Hold(NamedTuple):
    """Why a run cannot start yet."""

    reason: str
    detail: str
    until: float | None = None  # set where time alone ends the hold
    usage: str | None = None  # "in use/cap", for a full cap


@dataclass(slots=True, eq=False)
class Run:
    id: int
    job: str
    due: float
    ready: float  # the earliest start: due time plus jitter, or the end of a retry's delay
    trigger: str = Trigger.SCHEDULE
    attempt: int = 1
    count: int = 1  # a skipped record may stand for many firings, from `ready` to `due`
    state: str = State.WAITING
    reason: str | None = None
    detail: str | None = None
    held_by: str | None = None  # what last held it, kept after it has started
    group: str | None = None
    quota: str | None = None
    slot: bool = False
    parent: int | None = None  # the run inside which `slotctl exec` was called
    started: float | None = None
    ended: float | None = None
    exit_code: int | None = None
    signal: int | None = None
    cpu: float | None = None
    memory: int | None = None
    logged: bool = False

    # The rest matters only until the run has ended.
    owed: float = 0.0  # its place in the queue
    expires: float | None = None
    overlap_at: float | None = None  # dropped if the job's last run still goes on then
    failures: int = 0  # earlier attempts that cost a retry
    by_hand: bool = False
    force: bool = False
    missed: bool = False  # came due while asleep or down
    late: bool = False  # a catch-up: within a quota these go one at a time
    on_time: bool = False
    trips_seen: int = 0  # its quota's trips before it began
    resources: tuple[str, ...] = ()  # what it occupies while running
    group_max: int | None = None  # a cap given to `slotctl exec`
    usage: str | None = None  # for slot.log: the full cap or the timeout that it met

    @property
    def is_guest(self) -> bool:
        """A guest is a command given to `slotctl exec`. It has a label, not a job."""
        return self.trigger == Trigger.EXEC


class Outcome(NamedTuple):
    """How a started run ended."""

    state: str
    ended: float
    reason: str | None = None
    detail: str | None = None
    exit_code: int | None = None
    signal: int | None = None
    cpu: float | None = None
    memory: int | None = None
    logged: bool = False
    reset: float | None = None  # for `limited`: the time in the message
