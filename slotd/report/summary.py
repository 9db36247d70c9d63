"""The figures of a period: in all, by job, by group and by reason."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from itertools import accumulate
from math import ceil
from typing import Any, NamedTuple

from slotd.core.run import State
from slotd.core.tally import Tally
from slotd.report import load
from slotd.report.period import LEAST_WAIT, Period, Row, counts_as_skip
from slotd.text import iso

UNFINISHED = (State.WAITING, State.RUNNING)


class Spread(NamedTuple):
    median: float
    p95: float
    max: float
    total: float
    runs: int


class Samples:
    """Measurements, kept apart by how many runs each stands for. Read them only once all are in."""

    def __init__(self) -> None:
        self.by_stride: dict[int, list[float]] = defaultdict(list)

    @cached_property
    def total(self) -> float:
        return sum(stride * sum(values) for stride, values in self.by_stride.items())

    @cached_property
    def max(self) -> float:
        return max(max(values, default=0) for values in self.by_stride.values())

    def __bool__(self) -> bool:
        return any(self.by_stride.values())

    @cached_property
    def spread(self) -> Spread | None:
        parts = {stride: values for stride, values in self.by_stride.items() if values}
        if not parts:
            return None
        runs = sum(stride * len(values) for stride, values in parts.items())
        if len(parts) == 1:
            [(stride, ordered)] = parts.items()
            ordered.sort()
            ranks: range | list[int] = range(stride, runs + 1, stride)
        else:
            pairs = sorted((value, stride) for stride, values in parts.items() for value in values)
            ordered, ranks = [pair[0] for pair in pairs], list(accumulate(p[1] for p in pairs))
        median, p95 = (ordered[bisect_left(ranks, ceil(runs * share))] for share in (0.5, 0.95))
        return Spread(
            round(median, 3), round(p95, 3), round(ordered[-1], 3), round(self.total, 3), runs
        )


@dataclass(slots=True)
class Figures:
    """Of one job, one group or everything."""

    states: Counter[str] = field(default_factory=Counter)
    skips: Counter[str] = field(default_factory=Counter)  # by reason
    lost: Counter[str] = field(default_factory=Counter)  # the skips that are in the skip rate
    tally: Tally = field(default_factory=Tally)
    waits: Samples = field(default_factory=Samples)
    durations: Samples = field(default_factory=Samples)  # of runs that ended well
    cpu: Samples = field(default_factory=Samples)
    memory: Samples = field(default_factory=Samples)

    @property
    def runs(self) -> int:
        return self.states.total()

    @property
    def measures(self) -> dict[str, Samples]:
        return {
            "wait": self.waits,
            "duration": self.durations,
            "cpu": self.cpu,
            "memory": self.memory,
        }

    def for_json(self) -> dict[str, Any]:
        tally = self.tally
        return {
            "runs": self.runs,
            "states": {state: self.states[state] for state in State},
            "skip_reasons": dict(self.skips.most_common()),
            "firings": asdict(tally),
            "skip_rate": round(tally.skip_rate, 6),
        } | {name: _for_json(samples.spread) for name, samples in self.measures.items()}


def _for_json(spread: Spread | None) -> dict[str, float] | None:
    return spread._asdict() if spread else None


class Summary:
    def __init__(self, period: Period) -> None:
        self.period = period
        self.total = Figures()
        self.jobs: dict[str, Figures] = defaultdict(Figures)
        self.groups: dict[str | None, Figures] = defaultdict(Figures)
        self.waits_by_reason: dict[str, Samples] = defaultdict(Samples)
        self._count()
        self._measure()
        self.hours = load.slot_use_by_hour(period)
        self.minutes = load.firings_by_minute(period)
        self.pile_ups = load.pile_ups(self.minutes)
        self.peak_memory = load.peak_memory(period)

    @property
    def peak_slots(self) -> int | None:
        peaks = [hour.peak for hour in self.hours]
        return None if None in peaks else max(filter(None, peaks), default=0)

    def reasons(self) -> list[tuple[str, int, Spread | None]]:
        """Each reason, the runs it skipped, and the waits of those that it only held up."""
        skips, waits = self.total.skips, self.waits_by_reason
        found = [(r, skips[r], waits[r].spread if r in waits else None) for r in {*skips, *waits}]
        return sorted(found, key=lambda r: (-r[1], -(r[2].total if r[2] else 0), r[0]))

    def seconds_in(self, kind: str) -> float:
        """The time covered by spans of one kind, which may overlap."""
        total, reached = 0.0, self.period.start
        for span in self.period.spans:
            if span.kind == kind and span.end > reached:
                total, reached = total + span.end - max(span.start, reached), span.end
        return total

    def for_json(self) -> dict[str, Any]:
        period = self.period
        return {
            "from": iso(period.start),
            "until": iso(period.end),
            "sampled": bool(period.strides),
            "totals": self.totals_for_json(),
            "jobs": [{"name": name} | self.jobs[name].for_json() for name in sorted(self.jobs)],
            "groups": [{"name": name} | own.for_json() for name, own in self.groups_in_order()],
            "reasons": [
                {"reason": reason, "skipped": skipped, "wait": _for_json(waits)}
                for reason, skipped, waits in self.reasons()
            ],
            "hours": [asdict(hour) for hour in self.hours],
            "minutes": [
                {"minute": m.minute, "firings": m.firings, "held": m.held, "skipped": m.skipped}
                for m in self.minutes
                if m.firings
            ],
            "spans": [
                span._asdict() | {"start": iso(span.start), "end": iso(span.end)}
                for span in period.spans
            ],
        }

    def totals_for_json(self) -> dict[str, Any]:
        return self.total.for_json() | {"peak_slots": self.peak_slots}

    def groups_in_order(self) -> list[tuple[str | None, Figures]]:
        return sorted(self.groups.items(), key=lambda item: (item[0] is None, item[0] or ""))

    def _owners(self, job: str, group: str | None) -> Iterable[Figures]:
        return self.total, self.jobs[job], self.groups[group]

    def _count(self) -> None:
        for kind, count in self.period.counts.items():
            for figures in self._owners(kind.job, kind.group):
                figures.states[kind.state] += count
                if kind.state == State.SKIPPED:
                    figures.skips[kind.reason or "unknown"] += count
                if kind.first and kind.state not in UNFINISHED:
                    figures.tally.add(kind.state, kind.reason, count)
                    if kind.state == State.SKIPPED and counts_as_skip(kind.reason):
                        figures.lost[kind.reason or "unknown"] += count

    def _measure(self) -> None:
        by_owner: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
        for row in self.period.rows:
            by_owner[row.job, row.group].append(row)
        for (job, group), rows in by_owner.items():
            stride = self.period.strides.get(job, 1)
            measured = waits, durations, cpu, memory = [list[float]() for _ in range(4)]
            for row in rows:
                if (started := row.started) is None:
                    continue
                # A clock that was set back can make either of these negative.
                waits.append(wait := started - row.ready if started > row.ready else 0.0)
                if row.state == "ok" and (ended := row.ended):
                    durations.append(ended - started if ended > started else 0.0)
                if row.cpu is not None:
                    cpu.append(row.cpu)
                if row.memory:
                    memory.append(row.memory)
                if wait >= LEAST_WAIT and row.held_by:
                    self.waits_by_reason[row.held_by].by_stride[stride].append(wait)
            for figures in self._owners(job, group):
                for samples, values in zip(figures.measures.values(), measured, strict=True):
                    samples.by_stride[stride] += values
