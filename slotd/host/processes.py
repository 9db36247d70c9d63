"""Facts about a process that the two systems measure differently."""

import ctypes
import sys
import time

import psutil

from slotd.host.clocks import read_clocks


def born(process: psutil.Process) -> float:
    """The kernel's own start stamp. The public `create_time` moves when the clock is set."""
    return float(process._proc.create_time(monotonic=True))  # type: ignore[attr-defined]


if sys.platform == "linux":

    def birth_clock() -> float:
        """The stamp that a process started now would have, rounded down."""
        return read_clocks().elapsed - 0.01

    def footprint(process: psutil.Process) -> int:
        """Memory in use, with each shared page counted once among those who share it."""
        return int(process.memory_full_info().pss)

else:
    _RUSAGE_INFO_V0 = 0

    class _Usage(ctypes.Structure):
        _fields_ = (
            ("uuid", ctypes.c_uint8 * 16),
            ("times_wakeups_pageins_wired_resident", ctypes.c_uint64 * 7),
            ("phys_footprint", ctypes.c_uint64),
            ("start_and_exit_times", ctypes.c_uint64 * 2),
        )

    def birth_clock() -> float:
        return time.time()

    def footprint(process: psutil.Process) -> int:
        usage = _Usage()
        if ctypes.CDLL(None).proc_pid_rusage(process.pid, _RUSAGE_INFO_V0, ctypes.byref(usage)):
            raise psutil.AccessDenied(process.pid)
        return int(usage.phys_footprint)
