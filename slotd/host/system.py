"""Which system this is, and how to ask its own programs."""

import os
import shutil
import subprocess
import sys

MACOS = sys.platform == "darwin"
_SYSTEM_FOLDERS = "/usr/bin:/bin:/usr/sbin:/sbin"


def system_program(name: str) -> str | None:
    """Find a program of the system, whose folder a user's PATH may lack."""
    return shutil.which(name, path=f"{os.environ.get('PATH', os.defpath)}:{_SYSTEM_FOLDERS}")


def ask(program: str, *arguments: str) -> str:
    """The output of a quick system program, or "" if it gives none."""
    argv = [system_program(program) or program, *arguments]
    try:
        done = subprocess.run(
            argv, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=5
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout


def boot_id() -> str:
    if MACOS:
        return ask("sysctl", "-n", "kern.bootsessionuuid").strip()
    with open("/proc/sys/kernel/random/boot_id") as source:
        return source.read().strip()
