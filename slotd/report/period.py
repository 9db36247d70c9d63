"""A stretch of time and what happened in it, whether recorded or simulated."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, tzinfo
from functools import cached_property, partial
from operator import itemgetter
from typing import NamedTuple

from slotd.core.memory import Span
from slotd.core.run import Reason, State
from slotd.core.tally import Tally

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


def rows_from(fields: Iterable[tuple[object, ...]]) -> list[Row]:
    return list(map(partial(tuple.__new__, Row), fields))  # `Row._make`, at a third of the cost


def counts_as_skip(reason: str | None) -> bool:
    """False for pauses and sleep, which the skip rate leaves out."""
    probe = Tally()
    probe.add(State.SKIPPED, reason, 1)
    return bool(probe.skipped)


def kind_of(
    job: str, group: str | None, state: str, reason: str | None, attempt: int, parent: int | None
) -> Kind:
    return Kind(job, group, state, reason, attempt == 1 and parent is None)


def count_kinds(rows: Iterable[Row]) -> Counter[Kind]:
    counts: Counter[Kind] = Counter()
    for (*kind, count), records in Counter(map(itemgetter(slice(7)), rows)).items():
        counts[kind_of(*kind)] += records * count
    return counts


@dataclass
class Period:
    start: float
    end: float
    zone: tzinfo
    counts: Counter[Kind]  # of every run, even where `rows` is a sample
    rows: Sequence[Row]
    strides: dict[str, int] = field(default_factory=dict)  # for a sampled job: one row in so many
    spans: Sequence[Span] = ()  # in order of start

    @cached_property
    def _absences(self) -> list[tuple[float, float]]:
        return [(span.start, span.end) for span in self.spans if span.kind in ("sleep", "down")]

    def back_at(self, moment: float) -> float | None:
        """If the machine slept or the daemon was down at `moment`, when that ended."""
        begun = bisect_left(self._absences, (moment,))
        return end if begun and (end := self._absences[begun - 1][1]) > moment else None

    def rows_by_stride(self) -> dict[int, Sequence[Row]]:
        if not self.strides:
            return {1: self.rows}
        found: dict[int, list[Row]] = defaultdict(list)
        for row in self.rows:
            found[self.strides.get(row.job, 1)].append(row)
        return dict(found)

    def local(self, moment: float) -> datetime:
        return datetime.fromtimestamp(moment, self.zone)

    def in_words(self) -> str:
        start, end = self.local(self.start), self.local(self.end)
        return f"{start:%a %Y-%m-%d %H:%M} to {end:%a %Y-%m-%d %H:%M %Z}"
