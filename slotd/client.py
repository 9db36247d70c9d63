"""The client side of the control socket: one JSON line each way."""

from __future__ import annotations

import _socket  # the `socket` wrapper takes longer to import than a request takes
import json
import os

from slotd.errors import NoDaemonError, SlotdError
from slotd.paths import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

LONGEST_ADDRESS = 103
PATIENCE = 30.0


def at_address(path: str, use: Callable[[str], None]) -> None:
    """Bind or connect to `path`, from inside its folder if it is too long for an address."""
    if len(os.fsencode(path)) <= LONGEST_ADDRESS:
        use(path)
        return
    here = os.open(".", os.O_RDONLY)
    try:
        os.chdir(os.path.dirname(path))
        use(os.path.basename(path))
    finally:
        os.fchdir(here)
        os.close(here)


def request(
    op: str, /, *, home: Home | None = None, patience: float | None = PATIENCE, **arguments: object
) -> Any:
    """Ask the daemon one thing. Its refusal is raised as a SlotdError."""
    home = home or Home()
    connection = _socket.socket(_socket.AF_UNIX)
    try:
        # Connect before setting a timeout, or a full backlog would be an error, not a wait.
        at_address(home.socket, connection.connect)
        connection.settimeout(patience)
        connection.sendall(json.dumps({"op": op, **arguments}).encode() + b"\n")
        line = b"".join(iter(lambda: connection.recv(2**18), b""))
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError):
        raise NoDaemonError(
            f"no daemon is running in {home.root}; start one with `slotctl install` or `slotd`"
        ) from None
    except OSError as error:
        raise NoDaemonError(f"the daemon in {home.root} does not answer: {error}") from None
    finally:
        connection.close()
    if not line.endswith(b"\n"):
        raise NoDaemonError("the daemon stopped before it answered")
    reply = json.loads(line)
    if "error" in reply:
        raise SlotdError(reply["error"])
    return reply["result"]
