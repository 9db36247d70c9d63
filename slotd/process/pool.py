"""The daemon's supply of keepers."""

import asyncio
import contextlib
import errno
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass

import slotd
from slotd.process.table import Identity, identify

ANSWER_WITHIN = 5.0
SETTLE_AFTER = 0.05
MOST_READY = 48
FORKS_AT_ONCE = 12

# Without the site folders, so that the helper starts fast and stays small.
_BOOT = "import sys; sys.path.append({root!r}); from slotd.process.helper import serve; serve()"


@dataclass(slots=True)
class Link:
    """A keeper, and the channel to it."""

    identity: Identity
    channel: socket.socket
    used: bool = False


class KeeperPool:
    """Keeps a keeper ready. In a rush, one whose run left nothing behind serves the next."""

    def __init__(self) -> None:
        self._helper: tuple[subprocess.Popen[bytes], socket.socket] | None = None
        self._idle: list[Link] = []
        self._expected = 0
        self._settling: asyncio.TimerHandle | None = None

    def take(self, first_words: Callable[[Identity], bytes]) -> Link:
        """A keeper that has been sent its `first_words`. Raises OSError if none can be had."""
        self._settle_soon()
        while True:
            forked = not self._idle
            link = self._fork() if forked else self._idle.pop()
            try:
                link.channel.sendall(first_words(link.identity))
            except OSError:
                link.channel.close()
                if forked:
                    raise
            else:
                link.used = True
                return link

    def give_back(self, link: Link) -> None:
        self._idle.append(link)
        self._settle_soon()

    def expect(self, starts: int) -> None:
        """So many runs are about to start, or wait for a slot."""
        starts = min(starts, MOST_READY)
        if starts != self._expected or len(self._idle) < max(starts, 1):
            self._expected = starts
            self._settle_soon()

    def close(self) -> None:
        if self._settling:
            self._settling.cancel()
        while self._idle:
            self._idle.pop().channel.close()
        self._drop_helper()

    def _settle_soon(self) -> None:
        if self._settling is None:
            self._settling = asyncio.get_running_loop().call_later(SETTLE_AFTER, self._settle)

    def _settle(self) -> None:
        self._settling = None
        if not self._expected:
            # Nothing of a finished run stays around, not even its keeper.
            spare = [link for link in self._idle if not link.used][:1]
            for link in self._idle:
                if link not in spare:
                    link.channel.close()
            self._idle = spare
        # A failure here is met again, and reported, by the next `take`.
        with contextlib.suppress(OSError):
            for _ in range(min(max(self._expected, 1) - len(self._idle), FORKS_AT_ONCE)):
                self._idle.insert(0, self._fork())
            self.expect(self._expected)

    def _fork(self) -> Link:
        if self._helper:
            try:
                self._helper[0].send_signal(signal.SIGCONT)  # a stopped one would stall the daemon
                return self._ask(self._helper[1])
            except (ConnectionError, TimeoutError):
                self._drop_helper()
        self._helper = self._start_helper()
        return self._ask(self._helper[1])

    def _ask(self, requests: socket.socket) -> Link:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as on_failure:
            on_failure.enter_context(ours)
            socket.send_fds(requests, [b"+"], [theirs.fileno()])
            pid = int.from_bytes(requests.recv(4), signed=True)
            if pid < 0:
                raise OSError(-pid, os.strerror(-pid))
            identity = identify(pid) if pid else None
            if identity is None:
                raise ConnectionResetError(errno.ECONNRESET, "the fork helper has ended")
            on_failure.pop_all()
        ours.settimeout(ANSWER_WITHIN)
        return Link(identity, ours)

    def _start_helper(self) -> tuple[subprocess.Popen[bytes], socket.socket]:
        boot = _BOOT.format(root=os.path.dirname(slotd.__path__[0]))
        ours, theirs = socket.socketpair()
        with theirs:
            helper = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", boot, "slotd-keeper"],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )
        ours.settimeout(ANSWER_WITHIN)
        return helper, ours

    def _drop_helper(self) -> None:
        if self._helper:
            helper, requests = self._helper
            self._helper = None
            requests.close()
            helper.kill()
            helper.wait()
