"""Running the installed commands, and waiting with a bound."""

import os
import subprocess
import sys
import time
from pathlib import Path

BIN = Path(sys.executable).parent


def slotctl(*words, stdin="", env=None, cwd=None, timeout=60):
    return subprocess.run(
        [BIN / "slotctl", *map(str, words)],
        input=stdin,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
    )


def eventually(probe, within=30):
    """Poll until `probe` gives something true, and return that."""
    deadline = time.monotonic() + within
    while not (result := probe()):
        assert time.monotonic() < deadline, f"still {result!r} after {within} s"
        time.sleep(0.05)
    return result
