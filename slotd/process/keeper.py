"""The keeper: the parent of a run's command, which outlives the daemon.

It leads the run's session, holds the output pipes and learns the exit status. It decides nothing:
the daemon alone stops trees. It imports only the standard library, to stay small.
"""

from __future__ import annotations

import contextlib
import json
import os
import resource
import select
import signal
import socket
import time

from slotd.host.subreaper import MAX_RSS_UNIT, alone_in_session, become_subreaper
from slotd.process.output import CUT_GAP, CappedLog
from slotd.process.protocol import GO, RELEASE, SIGNAL, encode
from slotd.process.spawn import CannotStart, Stream, spawn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from slotd.process.protocol import Order, Report

LAST_WORDS = 0.2  # for a `tee` or the like to pass on what the command wrote last
QUICK_RELEASE = 0.05  # an owner that answers within this saves the writing of a file
_SURVIVED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1)


def become_keeper(channel: socket.socket) -> NoReturn:
    """Call in a process that was just forked."""
    try:
        keeper = Keeper(channel)
        keeper.rehearse()
        keeper.serve()
    finally:
        os._exit(0)


class Keeper:
    def __init__(self, channel: socket.socket) -> None:
        os.setsid()
        self._subreaper = False
        self._channel: socket.socket | None = channel
        self._unread = b""
        self._streams: list[Stream] = []
        self._log: CappedLog | None = None
        self._terminated = False
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
        for number in (*_SURVIVED, signal.SIGCHLD):
            signal.signal(number, lambda *_: None)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGCHLD,))

    def rehearse(self) -> None:
        """Go through the motions with a program that is not there.

        A forked process copies each page at its first touch. Better now than when a run is due.
        """
        order = encode({"argv": ["/"], "env": {}})
        encode(self._run(json.loads(order), None))
        self._wait(0)
        self._reap(None)

    def serve(self) -> None:
        """Keep one run, and then another only if the owner has one ready."""
        while (line := self._await_line()) is not None:
            order: Order = json.loads(line)
            if order.get("subreaper") and not self._subreaper:
                self._subreaper = become_subreaper()
            log = self._log = CappedLog(path) if (path := order.get("log")) else None
            if (word := self._await_line()) == RELEASE:
                return
            report: Report = self._run(order, log) if word == GO else {"unopened": True}
            self._hand_over(report, order["report"], order.get("guest", False))
            # What was spared would die of SIGPIPE if nobody read its output.
            while self._open_streams():
                self._reap(None)
                self._wait(None)
            if log:
                log.close()

    def _run(self, order: Order, log: CappedLog | None) -> Report:
        cpu_before = _cpu_of_children()
        try:
            pid, self._streams = spawn(order, log)
        except CannotStart as error:
            return {"error": str(error), "ended": time.time(), "alone": True}
        except OSError as error:
            return {"unopened": True, "error": str(error.strerror)}
        if order.get("guest"):
            _let_go_of_callers_files()
        while (ending := self._reap(pid)) is None:
            self._wait(None)
            while (line := self._take_line()) and line.startswith(SIGNAL):
                with contextlib.suppress(OSError):
                    os.killpg(pid, int(line[len(SIGNAL) :]))
        ended = time.time()
        self._terminated = False
        deadline = time.monotonic() + LAST_WORDS
        while self._open_streams() and (left := deadline - time.monotonic()) > 0:
            self._wait(left)
        for stream in self._open_streams():
            stream.pump()
        if log:
            log.flush()
        alone = self._is_alone()
        return {
            "ended": ended,
            "status": ending[0],
            "memory": ending[1],
            "cpu": _cpu_of_children() - cpu_before,
            "printed": sum(stream.received for stream in self._streams),
            "tails": [stream.tail.decode(errors="replace") for stream in self._streams],
            "alone": alone,
            "draining": bool(self._open_streams()),
            "group": pid,
        }

    def _reap(self, command: int | None) -> tuple[int, int] | None:
        """Collect all children that have ended. If `command` has, give its status and memory."""
        ending = None
        with contextlib.suppress(ChildProcessError):
            while (ended := os.wait4(-1, os.WNOHANG))[0]:
                pid, status, usage = ended
                if pid == command:
                    # A child's peak starts at its parent's, so only a higher one is its own.
                    own = usage.ru_maxrss > resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
                    ending = os.waitstatus_to_exitcode(status), own * usage.ru_maxrss * MAX_RSS_UNIT
        return ending

    def _is_alone(self) -> bool:
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return self._subreaper
        return False

    def _hand_over(self, report: Report, path: str, file_first: bool) -> None:
        """Tell the owner, and stay until it has stored the outcome: the session is its proof."""
        message = encode(report)
        filed = file_first and _file(message, path)  # a guest's owner is not who stores it
        if self._channel:
            with contextlib.suppress(OSError):
                self._channel.sendall(message)
        began = time.monotonic()
        while self._take_line() != RELEASE:
            waited = time.monotonic() - began
            if not filed and (waited >= QUICK_RELEASE or not self._channel):
                filed = _file(message, path)
            if not self._channel:
                if not os.path.exists(path if filed else os.path.dirname(path)):
                    return
                if filed and (self._terminated or self._has_nothing_to_prove()):
                    return
            self._wait(QUICK_RELEASE if waited < 1 else min(waited / 20, 2.0))
            self._reap(None)
        if filed:
            with contextlib.suppress(OSError):
                os.unlink(path)

    def _has_nothing_to_prove(self) -> bool:
        return self._is_alone() if self._subreaper else alone_in_session()

    def _open_streams(self) -> list[Stream]:
        return [stream for stream in self._streams if stream.open]

    def _await_line(self) -> bytes | None:
        while (line := self._take_line()) is None and self._channel:
            self._wait(None)
        return line

    def _take_line(self) -> bytes | None:
        line, complete, rest = self._unread.partition(b"\n")
        if not complete:
            return None
        self._unread = rest
        return line

    def _wait(self, timeout: float | None) -> None:
        """Sleep until there is output, a signal or a word from the owner, and take it in."""
        streams = self._open_streams()
        sources = [self._signals, *(stream.reader for stream in streams)]
        if self._channel:
            sources.append(self._channel.fileno())
        if self._log and self._log.held:
            timeout = CUT_GAP if timeout is None else min(timeout, CUT_GAP)
        ready = select.select(sources, (), (), timeout)[0]
        if self._log and not ready:
            self._log.flush()
        for stream in streams:
            if stream.reader in ready:
                stream.pump()
        if self._signals in ready and signal.SIGTERM in os.read(self._signals, 4096):
            self._terminated = True
        if self._channel and self._channel.fileno() in ready:
            try:
                data = self._channel.recv(2**18)
            except OSError:
                data = b""
            self._unread += data
            if not data:
                self._channel.close()
                self._channel = None


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _file(message: bytes, path: str) -> bool:
    try:
        with open(path + ".new", "wb") as draft:
            draft.write(message)
        os.replace(draft.name, path)
    except OSError:
        return False
    return True


def _let_go_of_callers_files() -> None:
    """A caller that reads to the end of a pipe, or holds a lock, must not wait for the keeper."""
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        with contextlib.suppress(OSError):
            if os.get_inheritable(descriptor):
                os.dup2(nowhere, descriptor)
