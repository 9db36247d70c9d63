"""A run's log: its output, with the middle left out once it grows large."""

import contextlib
import os
import time

KEPT_BYTES = 2**20  # of the head, and at least this much of the tail
LARGEST_LOG = 4 * KEPT_BYTES
CUT_GAP = 0.2  # a flood of output would otherwise all pass over the disk
_GAP_OPENS, _GAP_CLOSES = b"\n[slotd left out ", b" bytes]\n"
_DIGITS = 16
GAP_LENGTH = len(_GAP_OPENS) + _DIGITS + len(_GAP_CLOSES)


def write_all(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]


def bytes_left_out(descriptor: int) -> int:
    """What the note after a log's head says, or 0 if the log is whole."""
    note = os.pread(descriptor, GAP_LENGTH, KEPT_BYTES)
    digits = note[len(_GAP_OPENS) : -len(_GAP_CLOSES)].strip()
    whole = not (note.startswith(_GAP_OPENS) and note.endswith(_GAP_CLOSES) and digits.isdigit())
    return 0 if whole else int(digits)


class CappedLog:
    """The file appears with the first output. A full disk loses output, never the run."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._size = self._received = 0
        self._next_cut = 0.0
        self.held = bytearray()  # the end of what did not fit, until the next cut

    def write(self, data: bytes) -> None:
        if self.held or self._size + len(data) > LARGEST_LOG:
            self._received += len(data)
            self.held += data
            del self.held[:-KEPT_BYTES]
            if time.monotonic() >= self._next_cut:
                self.flush()
            return
        with contextlib.suppress(OSError):
            if self._descriptor is None:
                self._descriptor = _create(self._path)
            written = os.write(self._descriptor, data)
            self._size += written
            self._received += written

    def flush(self) -> None:
        if self.held and self._descriptor is not None:
            with contextlib.suppress(OSError):
                # Retention may have removed the log of a process that was left running.
                if os.fstat(self._descriptor).st_nlink:
                    self._cut_middle(self._descriptor)
            self.held.clear()
            self._next_cut = time.monotonic() + CUT_GAP

    def close(self) -> None:
        self.flush()
        if self._descriptor is not None:
            os.close(self._descriptor)

    def _cut_middle(self, old: int) -> None:
        # A new file takes the name, so that whoever follows the old one can read it to its end.
        gap = b"%s%*d%s" % (_GAP_OPENS, _DIGITS, self._received - 2 * KEPT_BYTES, _GAP_CLOSES)
        lacking = KEPT_BYTES - len(self.held)
        tail = os.pread(old, lacking, self._size - lacking) + self.held
        kept = os.pread(old, KEPT_BYTES, 0) + gap + tail
        draft = self._path + ".new"
        new = _create(draft)
        try:
            write_all(new, kept)
            os.replace(draft, self._path)
        except OSError:
            os.close(new)
            os.unlink(draft)
            raise
        os.close(old)
        self._descriptor, self._size = new, len(kept)


def _create(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
