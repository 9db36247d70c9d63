"""Reading files that may be anything, and replacing files that must never be half written."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from typing import BinaryIO

from slotd.errors import SlotdError

LARGEST = 4 * 2**20


def read_limited(file: BinaryIO) -> bytes:
    data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise SlotdError(f"it is larger than {LARGEST // 2**20} MB")
    return data


def read_regular(path: str) -> bytes:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):
            raise SlotdError("it is not a regular file")
        with open(path, "rb") as file:
            return read_limited(file)
    except OSError as error:
        raise SlotdError(f"it cannot be read: {error.strerror}") from None


def trim_log(path: str) -> None:
    """Move a large log's text to PATH.1. It is not renamed, as the service manager has it open."""
    with suppress(OSError):
        if os.path.getsize(path) > LARGEST:
            with suppress(OSError):  # on a full disk, room matters more than old lines
                shutil.copyfile(path, f"{path}.1")
            os.truncate(path, 0)


def replace_file(path: str, data: bytes, mode: int | None = None) -> None:
    """Write through any symlink. With no `mode`, a file keeps its own and a new one is private."""
    path = os.path.realpath(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if mode is None:
        mode = stat.S_IMODE(os.stat(path).st_mode) if os.path.exists(path) else 0o600
    descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(path), prefix=".slotd-")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        os.replace(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
