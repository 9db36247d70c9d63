"""Who uses the machine's memory now: slotd's runs, and the largest other programs."""

import contextlib
import json
import os
import re
from collections import Counter, defaultdict
from typing import NamedTuple

import psutil

from slotd.host.processes import footprint
from slotd.process.table import GONE, living
from slotd.store.history import History

MOST_PROGRAMS = 5
_BUNDLE = re.compile(r"([^/]+)\.app/")


class User(NamedTuple):
    name: str
    bytes: int
    processes: int


class MemoryUse(NamedTuple):
    total: int
    runs: User
    others: list[User]
    unreadable: int  # processes that the system would not tell about


def tracked_pids(history: History) -> set[int]:
    """The keepers and members of the runs that go on, if they are still those processes."""
    pids = set()
    for (text,) in history.query("SELECT launch FROM launches"):
        launch = json.loads(text)
        members = ((int(pid), member[0]) for pid, member in launch.get("members", {}).items())
        pids |= {pid for pid, born in (launch["keeper"], *members) if living(pid, born)}
    return pids


def program_name(executable: str, name: str) -> str:
    """A Mac application's helpers have names of their own, but live in its bundle."""
    bundle = _BUNDLE.search(executable)
    return bundle[1] if bundle else name


def memory_use(tracked: set[int]) -> MemoryUse:
    measured: dict[int, tuple[str, int]] = {}
    children: dict[int, list[int]] = defaultdict(list)
    roots, unreadable = list(tracked), 0
    for pid in set(psutil.pids()) - {os.getpid()}:
        try:
            process = psutil.Process(pid)
            with process.oneshot():
                children[process.ppid()].append(pid)
                if size := footprint(pid):
                    measured[pid] = program_name(process.exe(), process.name()), size
        except (psutil.AccessDenied, PermissionError):
            unreadable += 1
        except GONE:
            continue
        with contextlib.suppress(OSError):
            if os.getsid(pid) in tracked:
                roots.append(pid)

    ours = set()
    while roots:
        ours.add(pid := roots.pop())
        roots += children.pop(pid, ())
    of_runs = [measured.pop(pid)[1] for pid in ours if pid in measured]
    sizes, processes = Counter[str](), Counter[str]()
    for name, size in measured.values():
        sizes[name] += size
        processes[name] += 1
    others = [User(name, size, processes[name]) for name, size in sizes.most_common(MOST_PROGRAMS)]
    runs = User("slotd's runs", sum(of_runs), len(of_runs))
    return MemoryUse(psutil.virtual_memory().total, runs, others, unreadable)
