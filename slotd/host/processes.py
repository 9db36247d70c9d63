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
    import os

    from slotd.host.clocks import read_clocks

    _TICKS_PER_SECOND, _PAGE = os.sysconf("SC_CLK_TCK"), os.sysconf("SC_PAGE_SIZE")

    def birth_clock() -> float:
        """The stamp that a process started now would have, rounded down."""
        return read_clocks().elapsed - 0.01

    def quick_usage(pid: int) -> tuple[float, int]:
        # One read where psutil makes three: this is most of what watching a browser costs.
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as stat:
            fields = stat.read(4096).rpartition(b")")[2].split()
        return sum(map(int, fields[11:15])) / _TICKS_PER_SECOND, int(fields[21]) * _PAGE

    def footprint(pid: int) -> int:
        return int(psutil.Process(pid).memory_full_info().pss)

else:
    import ctypes
    import time

    from slotd.host.darwin import LibSystem

    _system = LibSystem(ctypes.CDLL(None))

    def birth_clock() -> float:
        return time.time()

    def quick_usage(pid: int) -> tuple[float, int]:
        return _system.usage(pid)

    def footprint(pid: int) -> int:
        return _system.usage(pid)[1]
