"""What is stored about a started command, so that the next daemon can take it over."""

from dataclasses import dataclass, field
from typing import NamedTuple

from slotd.core.plan import Limits
from slotd.process.table import Identity


class Cause(NamedTuple):
    """Why the daemon stopped a command."""

    state: str
    reason: str | None
    detail: str


@dataclass(slots=True)
class Launch:
    id: int  # the run's; negative for the daemon's own errands, such as a `when` command
    boot: str
    keeper: Identity
    subreaper: bool
    limits: Limits
    began_awake: float
    began_birth_clock: float
    caller: Identity | None = None  # the `slotctl exec` that waits for it
    members: dict[int, tuple[float, int]] = field(default_factory=dict)
    cause: Cause | None = None
    opened_quota: bool = False  # it called `slotctl quota open` on its own quota
    skipped_guest: Cause | None = None  # a `slotctl exec` inside it was turned away
    ran_guest: bool = False
    cpu: float = 0.0
    memory: int = 0
