"""slot.log: one line for each finished run, in the form that users' `grep` counts."""

import os
import time

from slotd.core.run import Run, State

LARGEST_OWN_LOG = 8 * 2**20


def line_for(run: Run) -> str:
    when = time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(run.ended))
    return f"{when} label={run.job} group={run.group or '-'} result={_result(run)}\n"


def _result(run: Run) -> str:
    parts: list[object]
    if run.state == State.SKIPPED:
        waited = 0 if run.count > 1 else max((run.started or run.ended or 0) - run.ready, 0)
        count = run.count > 1 and f"count={run.count}"
        parts = ["skip", run.reason, run.usage, f"waited={waited:.0f}s", count]
    elif run.state == State.TIMEOUT:
        parts = ["timeout", run.usage, run.reason]
    elif run.state in (State.OK, State.FAILED) and run.exit_code is not None and not run.reason:
        parts = [f"exit:{run.exit_code}"]
    elif run.state == State.OK:
        parts = ["exit:0"]
    else:
        parts = [run.state, run.reason, run.state == State.FAILED and run.signal]
    return ":".join(str(part) for part in parts if part)


def append(path: str, runs: list[Run], rotate: bool) -> None:
    """`rotate` is for slotd's own file only: one that the user named may have other writers."""
    if not rotate:
        os.makedirs(os.path.dirname(path), exist_ok=True)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT | os.O_NONBLOCK, 0o644)
    try:
        os.write(descriptor, "".join(map(line_for, runs)).encode(errors="replace"))
        if rotate and os.fstat(descriptor).st_size > LARGEST_OWN_LOG:
            os.replace(path, path + ".1")
    finally:
        os.close(descriptor)
