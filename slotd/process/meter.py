"""The CPU time and memory of a tree, measured no more than a laptop's battery can afford."""

import contextlib
from collections.abc import Iterable

from slotd.host.processes import footprint, quick_usage
from slotd.process.table import GONE

GROWTH_WORTH_MEASURING = 1.1
MEASURE_AT_LEAST_EVERY = 120.0
NEAR_LIMIT_EVERY = 20.0


class Meter:
    def __init__(self, cpu: float, peak: int) -> None:
        self.cpu = cpu
        self.peak = peak
        self.memory = 0
        self._cpu_of_living: float | None = None
        self._resident = self._resident_when_measured = 0
        self._measured_at = float("-inf")

    def sample(self, pids: Iterable[int], ended: float = 0.0) -> None:
        """The cheap reading: CPU time, and sizes that may count shared pages many times."""
        living, self._resident = 0.0, 0
        for pid in pids:
            with contextlib.suppress(*GONE):
                cpu, resident = quick_usage(pid)
                living += cpu
                self._resident += resident
        # A child's time moves to its parent when it is reaped, so count only net growth.
        growth = 0.0 if self._cpu_of_living is None else max(living - self._cpu_of_living, 0.0)
        self.cpu = max(self.cpu + growth, living + ended)
        self._cpu_of_living = living

    def wants_measuring(self, now: float, limit: int | None) -> bool:
        estimate = self.memory + self._resident - self._resident_when_measured
        gap = MEASURE_AT_LEAST_EVERY
        if limit is not None and self._resident > limit:
            # Pages that cease to be shared add to the memory in use, but not to the cheap reading.
            gap = min(gap, NEAR_LIMIT_EVERY * limit / max(self.memory, 1))
        return (
            estimate > self.peak * GROWTH_WORTH_MEASURING
            or (limit is not None and estimate > limit)
            or now - self._measured_at > gap
        )

    def measure(self, pids: Iterable[int], now: float) -> None:
        """The costly reading, which counts each shared page once."""
        self.memory = 0
        for pid in pids:
            with contextlib.suppress(*GONE):
                self.memory += footprint(pid)
        self.peak = max(self.peak, self.memory)
        self._resident_when_measured, self._measured_at = self._resident, now
