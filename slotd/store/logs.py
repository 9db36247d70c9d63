"""Reading a run's log while its keeper writes it, and cuts its middle."""

import os

from slotd.process.output import GAP_LENGTH, KEPT_BYTES, bytes_left_out


class LogReader:
    def __init__(self, path: str) -> None:
        self._path = path
        self._position = 0  # in the run's whole output, not in the file

    def read(self) -> bytes:
        """What has been written since the last call."""
        try:
            log = open(self._path, "rb")  # noqa: SIM115
        except FileNotFoundError:
            return b""
        with log:
            left_out = bytes_left_out(log.fileno())
            shift = left_out - GAP_LENGTH if left_out else 0
            in_tail = self._position >= KEPT_BYTES + left_out
            log.seek(self._position - shift if in_tail else min(self._position, KEPT_BYTES))
            data = log.read(os.fstat(log.fileno()).st_size)
            self._position = log.tell() + shift
        return data
