"""The runs that lack only room to start, in the order in which they get it.

Runs with equal needs share a heap, so choosing costs one look for each lane, not for each run.
A run found waiting for a lock moves to a side heap, which is passed over while the lock is taken.
"""

from typing import Any, NamedTuple

from slotd.core.capacity import Capacity, Claim, Lane
from slotd.core.heap import Heap
from slotd.core.run import Run


class Rank(NamedTuple):
    last_probed: float  # zero unless the run would be a probe
    unreserved: bool
    low_priority: int
    owed: float
    last_started: float
    run_id: int


class Entry(NamedTuple):
    run: Run
    lane: Lane
    locks: list[Claim]
    rank: Rank
    behind: Claim | None = None


class Queue:
    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self._entries: dict[int, Entry] = {}
        self._heaps: dict[tuple[Lane, Claim | None], Heap[int, tuple[Any, ...]]] = {}
        self.stagger_ends: float | None = None  # when `next` is worth asking again

    def __len__(self) -> int:
        return len(self._entries)

    def get(self, run: Run) -> Entry | None:
        return self._entries.get(run.id)

    def add(self, entry: Entry) -> None:
        self.remove(entry.run)
        self._entries[entry.run.id] = entry
        key = entry.lane, entry.behind
        if key not in self._heaps:
            self._heaps[key] = Heap()
        self._heaps[key].set(entry.run.id, entry.rank)

    def remove(self, run: Run) -> None:
        if entry := self._entries.pop(run.id, None):
            key = entry.lane, entry.behind
            self._heaps[key].set(run.id, None)
            if not self._heaps[key]:
                del self._heaps[key]

    def next(self, now: float) -> Entry | None:
        """The first run that can start now."""
        while entry := self._best_head(now):
            taken = next(filter(self._capacity.is_full, entry.locks), None)
            if taken is None:
                return entry
            self.add(entry._replace(behind=taken))
        return None

    def _best_head(self, now: float) -> Entry | None:
        capacity = self._capacity
        self.stagger_ends = None
        best: dict[str | None, Entry] = {}
        for (lane, behind), heap in self._heaps.items():
            if (behind and capacity.is_full(behind)) or any(map(capacity.is_full, lane.claims)):
                continue
            clear = max(map(capacity.clear_at, lane.staggers), default=now)
            if clear > now:
                self.stagger_ends = min(clear, self.stagger_ends or clear)
            elif first := heap.first():
                head = self._entries[first[1]]
                if lane.probes not in best or head.rank < best[lane.probes].rank:
                    best[lane.probes] = head
        # Each quota has chosen its probe; that run now competes like any other.
        return min(best.values(), key=lambda entry: entry.rank[1:], default=None)
