"""Recognising Chrome and its relatives, and telling whether a profile is free."""

import contextlib
import os
import re
from collections.abc import Iterable

import psutil

from slotd.process.table import GONE

_BROWSER = re.compile(
    r"chrom(e|ium)|headless.shell|\b(brave|(ms)?edge|opera|vivaldi)\b", re.IGNORECASE
)
_NOT_THE_BROWSER = re.compile(r"driver|crashpad|sandbox", re.IGNORECASE)
_HELPER = re.compile(r" --type=(zygote|renderer|gpu-process|utility|broker|crashpad-handler)\b")
_PROFILE_FLAG = "--user-data-dir="
_LOCK_FILES = ("SingletonSocket", "SingletonCookie", "SingletonLock")
_CLOCK_SLACK = 2.0


def _has_browser_name(process: psutil.Process) -> bool:
    name = process.name()
    return bool(_BROWSER.search(name)) and not _NOT_THE_BROWSER.search(name)


def named_as_browsers(pids: Iterable[int]) -> list[int]:
    found = []
    for pid in pids:
        with contextlib.suppress(*GONE):
            if _has_browser_name(psutil.Process(pid)):
                found.append(pid)
    return found


def _uses(process: psutil.Process, profile: str) -> bool:
    argv = process.cmdline()
    # On Linux Chrome rewrites its arguments as one string, so a path may end at any space.
    # It ends where it names a folder, since Chrome has made that by then.
    whole = [word for word in argv if word.startswith(_PROFILE_FLAG) and " " in word]
    words = whole[0:1] or " ".join(argv).partition(_PROFILE_FLAG)[2].split(" ")
    for count in range(len(words), 0, -1):
        if path := " ".join(words[:count]).removeprefix(_PROFILE_FLAG):
            path = path if os.path.isabs(path) else os.path.join(process.cwd(), path)
            if count == 1 or os.path.isdir(path):
                return os.path.realpath(path) == profile
    return False


def _is_browser_on(profile: str, pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        return _has_browser_name(process) and _uses(process, profile)
    except GONE:
        return False


def browsers_on(profile: str, pids: Iterable[int]) -> list[int]:
    """Main browsers only: a helper belongs to whoever owns its browser, however young it is."""
    found = []
    for pid in pids:
        if _is_browser_on(profile, pid):
            with contextlib.suppress(*GONE):
                process = psutil.Process(pid)
                helper = _HELPER.search(" ".join(process.cmdline()))
                if not helper and not _is_browser_on(profile, process.ppid()):
                    found.append(pid)
    return found


def main_browsers(processes: list[psutil.Process]) -> list[int]:
    """Those that own a profile: not their helpers, nor a wrapper that repeats their arguments."""
    parents, helpers, given_profile = {}, set(), set()
    for process in processes:
        with contextlib.suppress(*GONE):
            parents[process.pid] = process.ppid()
            argv = process.cmdline()
            if _HELPER.search(" ".join(argv)):
                helpers.add(process.pid)
            elif _PROFILE_FLAG in " ".join(argv) and _has_browser_name(process):
                given_profile.add(process.pid)
    proven = ({parents[pid] for pid in helpers} - helpers) & parents.keys()
    candidates = proven | given_profile
    # Between fork and exec, a new helper looks just like its browser.
    candidates -= {pid for pid in given_profile - proven if parents[pid] in proven | helpers}
    wrappers = set()
    for pid in candidates:
        while (pid := parents.get(pid, 0)) and pid not in wrappers:
            wrappers.add(pid)
    return list(proven | (candidates - wrappers))


def profile_user(profile: str) -> int | None:
    """The pid that has `profile` open. If there is none, a lock left behind is removed."""
    owner = _lock_owner(profile) or next(iter(browsers_on(profile, psutil.pids())), None)
    if owner is None and _lock_owner(profile) is None:
        for name in _LOCK_FILES:
            with contextlib.suppress(OSError):
                os.unlink(os.path.join(profile, name))
    return owner


def _lock_owner(profile: str) -> int | None:
    """The lock links to "HOST-PID". A laptop's host name changes with its network."""
    lock = os.path.join(profile, "SingletonLock")
    try:
        host, _, pid = os.readlink(lock).rpartition("-")
        process = psutil.Process(int(pid))
        if process.status() == psutil.STATUS_ZOMBIE:
            return None
        # A profile copied from another machine names a pid that means nothing here.
        if host != os.uname().nodename and not _has_browser_name(process):
            return None
        older_than_lock = process.create_time() <= os.lstat(lock).st_mtime + _CLOCK_SLACK
        return process.pid if older_than_lock else None
    except (*GONE, ValueError, OverflowError):
        return None
