"""Facts about a process that the two systems measure differently.

`quick_usage` gives CPU seconds, with those of ended children, and a size that is cheap to read and
never below the `footprint`: the memory in use, with each shared page counted once.
"""

import sys

import psutil


def born(process: psutil.Process) -> float:
    """The kernel's own start stamp. The public `create_time` moves when the clock is set."""
    return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]


if sys.platform == "linux":
    from slotd.host.clocks import read_clocks

    def birth_clock() -> float:
        """The stamp that a process started now would have, rounded down."""
        return read_clocks().elapsed - 0.01

    def quick_usage(process: psutil.Process) -> tuple[float, int]:
        return sum(process.cpu_times()[:4]), process.memory_info().rss

    def footprint(process: psutil.Process) -> int:
        return int(process.memory_full_info().pss)

else:
    import ctypes
    import time

    from slotd.host.darwin import LibSystem

    _system = LibSystem(ctypes.CDLL(None))

    def birth_clock() -> float:
        return time.time()

    def quick_usage(process: psutil.Process) -> tuple[float, int]:
        return _system.usage(process.pid)

    def footprint(process: psutil.Process) -> int:
        return _system.usage(process.pid)[1]
