"""Starting a command inside its keeper, with a plain sentence for whatever prevents it."""

from __future__ import annotations

import contextlib
import errno
import os
import signal

from slotd.process.output import CappedLog, write_all

TYPE_CHECKING = False
if TYPE_CHECKING:
    from slotd.process.protocol import Order

JUDGED_TAIL = 256 * 1024
SHORT_TAIL = 2048
_CATCHABLE = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}


class CannotStart(Exception):
    pass


class Stream:
    """The reading end of one of the command's output pipes, and where its bytes go."""

    def __init__(self, copy_to: int | None, log: CappedLog | None, tail_size: int) -> None:
        self.reader, self.writer = os.pipe()
        os.set_blocking(self.reader, False)
        self.copy_to = copy_to
        self.tail = bytearray()
        self.received = 0
        self.open = True
        self._log = log
        self._tail_size = tail_size

    def pump(self) -> bool:
        """Move one piece along. False if there was none."""
        try:
            data = os.read(self.reader, 65536)
        except BlockingIOError:
            return False
        if not data:
            self.close()
            return False
        self.received += len(data)
        self.tail += data
        del self.tail[: -self._tail_size]
        if self._log:
            self._log.write(data)
        if self.copy_to is not None:
            try:
                write_all(self.copy_to, data)
            except BrokenPipeError:
                # In `slotctl exec ... | head` the command must learn that its reader has gone.
                self.close()
            except OSError:
                pass  # a full disk loses output, never the run
        return self.open

    def close(self) -> None:
        if self.open:
            self.open = False
            os.close(self.reader)
            if self.copy_to is not None:
                os.close(self.copy_to)


def find_program(name: str, search_path: str) -> str:
    """Resolve `name` as a shell would, from the current folder."""
    folders = [""] if "/" in name else [folder or "." for folder in search_path.split(":")]
    files = [path for folder in folders if os.path.isfile(path := os.path.join(folder, name))]
    for path in files:
        if os.access(path, os.X_OK):
            return path
    if files:
        raise CannotStart(f"the program {files[0]} is not executable")
    if "/" not in name:
        raise CannotStart(f"the program {name} was not found on the job's PATH")
    raise CannotStart(
        f"the program {name} {'is a folder' if os.path.isdir(name) else 'does not exist'}"
    )


def spawn(order: Order, log: CappedLog | None) -> tuple[int, list[Stream]]:
    """Start the command in a process group of its own, with default signal handling."""
    with contextlib.ExitStack() as always, contextlib.ExitStack() as on_failure:
        if (umask := order.get("umask")) is not None:
            always.callback(os.umask, os.umask(umask))
        if cwd := order.get("cwd"):
            _enter(cwd)
            always.callback(os.chdir, "/")
        plumbing = []
        if source := order.get("stdin"):
            descriptor = _open("stdin", source, os.O_RDONLY)
            always.callback(os.close, descriptor)
            plumbing.append((os.POSIX_SPAWN_DUP2, descriptor, 0))
        streams = []
        for targets, copy_to in _outputs(order):
            stream = Stream(None, log, JUDGED_TAIL if order.get("judged") else SHORT_TAIL)
            always.callback(os.close, stream.writer)
            on_failure.callback(stream.close)
            if order.get("guest"):
                stream.copy_to = os.dup(targets[0])
            elif copy_to:
                stream.copy_to = _open("output", copy_to, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
            plumbing += [(os.POSIX_SPAWN_DUP2, stream.writer, target) for target in targets]
            streams.append(stream)
        pid = _launch(order, plumbing)
        on_failure.pop_all()
    if companion := order.get("companion"):
        with contextlib.suppress(OSError):
            os.posix_spawn(companion[0], [*companion, str(pid)], order["env"], setsigdef=_CATCHABLE)
    return pid, streams


def _outputs(order: Order) -> list[tuple[tuple[int, ...], str | None]]:
    """One pipe where it can serve both streams, since only that keeps their order."""
    stdout, stderr = order.get("stdout"), order.get("stderr")
    if order.get("guest"):
        if not order.get("judged"):
            return []
        shared = os.path.sameopenfile(1, 2)
    else:
        shared = stdout == stderr and not order.get("judged")
    return [((1, 2), stdout)] if shared else [((1,), stdout), ((2,), stderr)]


def _enter(folder: str) -> None:
    try:
        os.chdir(folder)
    except FileNotFoundError:
        raise CannotStart(f"the working folder {folder} does not exist") from None
    except OSError as error:
        raise CannotStart(f"the working folder {folder} cannot be used: {error.strerror}") from None


def _open(role: str, path: str, flags: int) -> int:
    try:
        if flags & os.O_CREAT:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags, 0o666)
    except OSError as error:
        raise CannotStart(f"the {role} file {path} cannot be opened: {error.strerror}") from None


def _launch(order: Order, plumbing: list[tuple[int, int, int]]) -> int:
    argv, env = order["argv"], order["env"]
    try:
        program = find_program(argv[0], env.get("PATH", os.defpath))
        if prefix := order.get("prefix"):
            program, argv = prefix[0], [*prefix, program, *argv[1:]]
        return os.posix_spawn(
            program,
            argv,
            env,
            file_actions=plumbing,
            setpgroup=0,
            setsigdef=_CATCHABLE,
            setsigmask=(),
        )
    except ValueError:
        raise CannotStart(
            "an argument or variable holds a NUL or another unusable character"
        ) from None
    except OSError as error:
        if error.errno in (errno.EAGAIN, errno.ENOMEM):
            raise
        hint = {
            errno.ENOENT: _interpreter_problem(program),
            errno.ENOEXEC: "it is not a program, and has no #! line",
        }.get(error.errno or 0, error.strerror)
        raise CannotStart(f"the program {argv[0]} cannot be started: {hint}") from None


def _interpreter_problem(script: str) -> str:
    with contextlib.suppress(OSError), open(script, "rb") as source:
        if source.readline(1024).endswith(b"\r\n"):
            return "its #! line has a Windows line ending"
    return "the interpreter in its #! line does not exist"
