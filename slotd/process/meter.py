"""The CPU time and memory of a tree, measured no more than a laptop's battery can afford."""

import contextlib

import psutil

from slotd.host.processes import footprint
from slotd.process.table import GONE

GROWTH_WORTH_MEASURING = 1.1
MEASURE_AT_LEAST_EVERY = 120.0


class Meter:
    def __init__(self, cpu: float, peak: int) -> None:
        self.cpu = cpu
        self.peak = peak
        self.memory = 0
        self._cpu_by_pid: dict[int, float] | None = None if cpu else {}
        self._resident = self._resident_when_measured = 0
        self._measured_at = float("-inf")

    def sample(self, processes: list[psutil.Process]) -> None:
        """The cheap reading: CPU time, and resident sizes, which count shared pages many times."""
        own, self._resident = {}, 0
        for process in processes:
            with contextlib.suppress(*GONE):
                times = process.cpu_times()
                own[process.pid] = sum(times[:4])
                self._resident += process.memory_info().rss
        if self._cpu_by_pid is not None:
            # A child's time moves to its parent when it is reaped, so count only net growth.
            self.cpu += max(sum(own.values()) - sum(self._cpu_by_pid.values()), 0.0)
        self._cpu_by_pid = own

    def wants_measuring(self, now: float, limit: int | None) -> bool:
        estimate = self.memory + self._resident - self._resident_when_measured
        return (
            estimate > self.peak * GROWTH_WORTH_MEASURING
            or (limit is not None and estimate > limit)
            or now - self._measured_at > MEASURE_AT_LEAST_EVERY
        )

    def measure(self, processes: list[psutil.Process], now: float) -> None:
        """The costly reading, which counts each shared page once."""
        self.memory = 0
        for process in processes:
            with contextlib.suppress(*GONE):
                self.memory += footprint(process)
        self.peak = max(self.peak, self.memory)
        self._resident_when_measured, self._measured_at = self._resident, now
