"""A stretch of time and what happened in it, whether recorded or simulated."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from typing import NamedTuple

from slotd.core.memory import Span
from slotd.core.run import Reason

DAY = 86400.0
LONGEST_PERIOD = 3660 * DAY
# The holds that come from too many runs at once.
CROWDING = frozenset(
    (Reason.GLOBAL_LIMIT, Reason.GROUP_LIMIT, Reason.QUOTA_LIMIT, Reason.LOCK, Reason.STAGGER)
)
LEAST_WAIT = 1.0  # anything shorter is the time that a start takes


class Row(NamedTuple):
    """The fields of a run that statistics need."""

    job: str
    group: str | None
    state: str
    reason: str | None
    attempt: int
    parent: int | None
    count: int  # type: ignore[assignment]
    held_by: str | None
    slot: bool
    due: float
    ready: float
    started: float | None
    ended: float | None
    cpu: float | None
    memory: int | None


class Kind(NamedTuple):
    """Runs that are counted together."""

    job: str
    group: str | None
    state: str
    reason: str | None
    first: bool  # a firing's own first attempt, which is what the skip rate counts


def count_kinds(rows: Iterable[Row]) -> Counter[Kind]:
    counts: Counter[Kind] = Counter()
    for fields, records in Counter(row[:7] for row in rows).items():
        job, group, state, reason, attempt, parent, count = fields
        counts[Kind(job, group, state, reason, attempt == 1 and parent is None)] += records * count
    return counts


@dataclass(slots=True)
class Period:
    start: float
    end: float
    zone: tzinfo
    counts: Counter[Kind]  # of every run, even where `rows` is a sample
    rows: Sequence[Row]
    strides: dict[str, int] = field(default_factory=dict)  # for a sampled job: one row in so many
    spans: Sequence[Span] = ()

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def in_words(self) -> str:
        start, end = self.local(self.start), self.local(self.end)
        return f"{start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M %Z}"
