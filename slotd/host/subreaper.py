"""Linux can hand a process's orphaned descendants to it. macOS cannot."""

import sys

_PR_SET_CHILD_SUBREAPER = 36

if sys.platform == "linux":
    import ctypes

    _prctl = ctypes.CDLL(None).prctl

    def become_subreaper() -> bool:
        return bool(_prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0))) == 0)

    MAX_RSS_UNIT = 1024
else:

    def become_subreaper() -> bool:
        return False

    MAX_RSS_UNIT = 1
