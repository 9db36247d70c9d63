"""One daemon for each home."""

import contextlib
import fcntl
import os

from slotd.errors import SlotdError
from slotd.paths import Home


class HomeTakenError(SlotdError):
    pass


class HomeLock:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._descriptor: int | None = None

    @property
    def in_place(self) -> bool:
        try:
            held = self._descriptor is not None and os.fstat(self._descriptor)
            return bool(held and os.path.samestat(held, os.stat(self.home.lock)))
        except OSError:
            return False

    def take(self) -> None:
        """Create the home if need be, and hold its lock until this process ends."""
        try:
            self.home.create()
            if self.in_place:
                return
            descriptor = os.open(self.home.lock, os.O_RDWR | os.O_CREAT, 0o600)
        except OSError as error:
            raise SlotdError(
                f"the state folder {self.home.root} cannot be used: {error.strerror}"
            ) from None
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            pid = os.read(descriptor, 20).decode(errors="replace").strip()
            os.close(descriptor)
            raise HomeTakenError(
                f"another slotd (pid {pid or 'unknown'}) is already running in {self.home.root}"
            ) from None
        with contextlib.suppress(OSError):
            os.ftruncate(descriptor, 0)
            os.write(descriptor, b"%d\n" % os.getpid())
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = descriptor
