"""What only macOS's own C library can tell. Keepers import this, so it needs no other package."""

import ctypes
import errno
import os

_RUSAGE_INFO_V1 = 1
_MOST_PIDS = 100_000


class _Usage(ctypes.Structure):
    """`struct rusage_info_v1` of <sys/resource.h>."""

    _fields_ = (
        ("uuid", ctypes.c_uint8 * 16),
        ("user_and_system_time", ctypes.c_uint64 * 2),
        ("wakeups_pageins_wired_resident", ctypes.c_uint64 * 5),
        ("phys_footprint", ctypes.c_uint64),
        ("start_and_exit_times", ctypes.c_uint64 * 2),
        ("child_user_and_system_time", ctypes.c_uint64 * 2),
        ("child_wakeups_pageins_elapsed", ctypes.c_uint64 * 4),
    )


class LibSystem:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        # mach_timebase_info would give the wrong rate to an Intel Python on Apple silicon.
        rate, size = ctypes.c_uint64(), ctypes.c_size_t(8)
        library.sysctlbyname(
            b"hw.tbfrequency", ctypes.byref(rate), ctypes.byref(size), None, ctypes.c_size_t(0)
        )
        self._ticks_per_second = rate.value or 10**9

    def usage(self, pid: int) -> tuple[float, int]:
        """CPU seconds, with those of ended children, which psutil lacks, and the footprint."""
        usage = _Usage()
        if self._library.proc_pid_rusage(pid, _RUSAGE_INFO_V1, ctypes.byref(usage)):
            raise OSError(errno.ESRCH, os.strerror(errno.ESRCH))
        ticks = sum(usage.user_and_system_time) + sum(usage.child_user_and_system_time)
        return ticks / self._ticks_per_second, int(usage.phys_footprint)

    def pids(self) -> list[int]:
        pids = (ctypes.c_int * _MOST_PIDS)()
        count = self._library.proc_listallpids(pids, ctypes.sizeof(pids))
        return [pid for pid in pids[: max(count, 0)] if pid]
