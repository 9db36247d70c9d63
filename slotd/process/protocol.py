"""What a keeper and its owner, the daemon or `slotctl exec`, say to each other.

    owner:  an Order, then GO once the run is on disk
    keeper: a Report, when the command has ended
    owner:  RELEASE, once the outcome is on disk

A keeper whose owner is gone or slow leaves its Report in a file, and is released when that file
is removed. The next release of slotd reads those files, so Report may only gain optional keys.
"""

from __future__ import annotations

import json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypedDict

    class Order(TypedDict, total=False):
        argv: list[str]
        env: dict[str, str]
        report: str  # where to leave the Report
        subreaper: bool
        log: str | None
        cwd: str
        stdin: str | None
        stdout: str | None
        stderr: str | None
        umask: int | None
        prefix: list[str]  # programs that lower the priority, then become the command
        companion: list[str]  # started beside the command, with its pid as the last argument
        judged: bool  # report enough of each stream to find a limit message
        guest: bool  # the command takes over the keeper's own streams and folder

    class Report(TypedDict, total=False):
        ended: float
        unopened: bool  # the gate closed, and the command never ran
        error: str  # why the command could not start
        status: int  # the exit code, or minus the signal
        cpu: float
        memory: int
        printed: int  # bytes
        tails: list[str]
        alone: bool  # the keeper can prove that no descendant is left
        draining: bool  # something still holds the output open
        group: int  # the command's process group


GO = b"go"
RELEASE = b"release"
SIGNAL = b"signal "  # and its number: pass it to the command's process group


def encode(message: Order | Report) -> bytes:
    return json.dumps(message).encode() + b"\n"
