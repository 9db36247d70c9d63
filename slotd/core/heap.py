"""A priority queue whose entries can be changed or withdrawn."""

import heapq
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

Key = TypeVar("Key", int, str)
Rank = TypeVar("Rank", float, tuple[Any, ...])


class Heap(Generic[Key, Rank]):
    def __init__(self) -> None:
        self._ranks: dict[Key, Rank] = {}
        self._entries: list[tuple[Rank, Key]] = []

    def __len__(self) -> int:
        return len(self._ranks)

    def get(self, key: Key) -> Rank | None:
        return self._ranks.get(key)

    def set(self, key: Key, rank: Rank | None) -> None:
        """Give `key` a new rank, or withdraw it with None."""
        if rank is None:
            self._ranks.pop(key, None)
        elif self._ranks.get(key) != rank:
            self._ranks[key] = rank
            heapq.heappush(self._entries, (rank, key))
        # Outdated entries are left in place, until they are most of the heap.
        if len(self._entries) > 2 * len(self._ranks) + 64:
            self._entries = [(rank, key) for key, rank in self._ranks.items()]
            heapq.heapify(self._entries)

    def first(self) -> tuple[Rank, Key] | None:
        while self._entries:
            rank, key = self._entries[0]
            if self._ranks.get(key) == rank:
                return self._entries[0]
            heapq.heappop(self._entries)
        return None

    def up_to(self, last: Rank, most: int) -> list[Key]:
        """Some keys that rank no later than `last`, found without a look at the others."""
        found: list[Key] = []
        places = [0]
        while places and len(found) < most:
            place = places.pop()
            if place < len(self._entries) and self._entries[place][0] <= last:
                rank, key = self._entries[place]
                if self._ranks.get(key) == rank:
                    found.append(key)
                places += 2 * place + 1, 2 * place + 2
        return found

    def take_up_to(self, last: Rank) -> Iterator[Key]:
        while (first := self.first()) and first[0] <= last:
            del self._ranks[first[1]]
            yield first[1]
