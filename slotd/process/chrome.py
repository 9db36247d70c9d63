"""Recognising Chrome and its relatives, and telling whether a profile is free."""

import contextlib
import os
import re
from collections.abc import Iterable

import psutil

from slotd.process.table import GONE

_BROWSER = re.compile(r"chrom(e|ium)|headless.shell|brave|edge|opera\b|vivaldi", re.IGNORECASE)
_NOT_THE_BROWSER = re.compile(r"driver|crashpad|sandbox", re.IGNORECASE)
_PROFILE_FLAG = "--user-data-dir="
_LOCK_FILES = ("SingletonSocket", "SingletonCookie", "SingletonLock")
_CLOCK_SLACK = 2.0


def _has_browser_name(process: psutil.Process) -> bool:
    name = process.name()
    return bool(_BROWSER.search(name)) and not _NOT_THE_BROWSER.search(name)


def _uses(process: psutil.Process, profile: str) -> bool:
    # On Linux Chrome rewrites its arguments as one string, so a path may end at any space.
    words = " ".join(process.cmdline()).partition(_PROFILE_FLAG)[2].split(" ")
    for count in range(1, len(words) + 1):
        if count < len(words) and not re.match(r"-|\w+:|/|$", words[count]):
            continue
        path = " ".join(words[:count])
        if path and not os.path.isabs(path):
            path = os.path.join(process.cwd(), path)
        if path and os.path.realpath(path) == profile:
            return True
    return False


def browsers_on(profile: str, pids: Iterable[int]) -> list[int]:
    found = []
    for pid in pids:
        with contextlib.suppress(*GONE):
            process = psutil.Process(pid)
            if _has_browser_name(process) and _uses(process, profile):
                found.append(pid)
    return found


def main_browsers(processes: list[psutil.Process]) -> list[int]:
    """Those that own a profile: not their helpers, nor a wrapper that repeats their arguments."""
    parents, candidates = {}, set()
    for process in processes:
        with contextlib.suppress(*GONE):
            parents[process.pid] = process.ppid()
            argv = process.cmdline()
            given_profile = any(word.startswith(_PROFILE_FLAG) for word in argv)
            if " --type=" not in " ".join(argv) and (given_profile or _has_browser_name(process)):
                candidates.add(process.pid)
    wrappers = set()
    for pid in candidates:
        while (pid := parents.get(pid, 0)) and pid not in wrappers:
            wrappers.add(pid)
    return list(candidates - wrappers)


def profile_user(profile: str) -> int | None:
    """The pid that has `profile` open. If there is none, a lock left behind is removed."""
    owner = _lock_owner(profile) or next(iter(browsers_on(profile, psutil.pids())), None)
    if owner is None and _lock_owner(profile) is None:
        for name in _LOCK_FILES:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(profile, name))
    return owner


def _lock_owner(profile: str) -> int | None:
    """The lock links to "HOST-PID". The host is ignored: a laptop's changes with its network."""
    lock = os.path.join(profile, "SingletonLock")
    try:
        process = psutil.Process(int(os.readlink(lock).rpartition("-")[2]))
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        older_than_lock = process.create_time() <= os.lstat(lock).st_mtime + _CLOCK_SLACK
        return process.pid if older_than_lock else None
    except (*GONE, ValueError, OverflowError):
        return None
