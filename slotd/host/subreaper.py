"""How a keeper learns that it is alone. Only Linux can hand it its orphaned descendants."""

import contextlib
import ctypes
import os
import sys

_PR_SET_CHILD_SUBREAPER = 36

if sys.platform == "linux":
    MAX_RSS_UNIT = 1024
    _prctl = ctypes.CDLL(None).prctl

    def become_subreaper() -> bool:
        return bool(_prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0)

    def _all_pids() -> list[int]:
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]

else:
    from slotd.host.darwin import LibSystem

    MAX_RSS_UNIT = 1

    def become_subreaper() -> bool:
        return False

    def _all_pids() -> list[int]:
        return LibSystem(ctypes.CDLL(None)).pids()


def alone_in_session() -> bool:
    """Is this session leader provably the only process in its session?"""
    leader = os.getpid()
    with contextlib.suppress(OSError):
        listed = _all_pids()
        for pid in listed:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                if pid != leader and os.getsid(pid) == leader:
                    return False
        # One that ended since the listing may have left a child.
        return leader in listed and set(_all_pids()) <= set(listed)
    return False
