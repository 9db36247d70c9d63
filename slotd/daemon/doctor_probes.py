"""Whether each job could start, with the daemon's own PATH and privacy grants."""

import asyncio
import contextlib
import errno
import os
import shlex
import stat
import sys
import time
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from slotd.config.programs import StartCheck, program_of
from slotd.config.values import SHELL
from slotd.core.plan import Job
from slotd.daemon.background import in_thread
from slotd.daemon.doctor_findings import Finding, Level, merged
from slotd.errors import SlotdError
from slotd.migrate.launchers import launch_of
from slotd.process.spawn import CannotStart, find_program
from slotd.text import plural, span

PATIENCE = 3.0  # for one path; behind a privacy dialog, opening it can take hours
MOST_STALLS = 5
MOST_ARGUMENTS = 50
COMMANDS, FOLDERS = "commands", "folders"
_ON_PATH = (
    "give its full path, set PATH in the job's `env`, or run `slotctl install` again from a shell"
    " that finds it"
)
_FIXES = {
    "cwd": "create the folder, or correct `cwd`",
    "env_file": "create the file as UTF-8 text that you can read, or correct `env_file`",
    "stdin": "create the file, or correct `stdin`",
    "stdout": "correct `stdout`, or the permissions on the way to it",
    "stderr": "correct `stderr`, or the permissions on the way to it",
}


def _grant() -> str:
    return (
        f"add {os.path.realpath(sys.executable)} under System Settings > Privacy & Security > Full"
        " Disk Access, then `slotctl restart` (grants to Terminal or cron do not carry over), or"
        " move the files out of Desktop, Documents, Downloads and iCloud Drive"
    )


def read_a_little(path: str) -> bytes:
    """Raises OSError. A privacy control lets `stat` and `access` pass, so this really reads."""
    mode = os.stat(path).st_mode
    if stat.S_ISDIR(mode):
        with os.scandir(path) as entries:
            next(entries, None)
    elif stat.S_ISREG(mode):  # opening a pipe or a device would disturb its other end
        with open(path, "rb") as file:
            return file.read(512)
    return b""


def _words(argv: tuple[str, ...]) -> list[str]:
    if argv[:-1] != SHELL:
        return list(argv)
    with contextlib.suppress(ValueError):
        return [os.path.expanduser(word) for word in shlex.split(argv[-1][:4000])]
    return []


def _paths(job: Job) -> Iterator[tuple[str, Level]]:
    """What a run is likely to read, and how bad it is if permissions keep it from that."""
    command = job.command
    yield command.cwd, "warning"  # a folder that cannot be listed can still be entered
    for path in filter(None, (command.stdin, job.limits.chrome_profile)):
        yield path, "error"
    outputs = (os.path.dirname(path) for path in (command.stdout, command.stderr) if path)
    named = (word for word in _words(command.argv)[:MOST_ARGUMENTS] if {"/", "."} & set(word))
    for path in (*filter(None, [command.env_file]), *outputs, *named):
        yield os.path.normpath(os.path.join(command.cwd, path)), "warning"


class _Prober:
    """Works through the queue in one thread, which is abandoned if it gets stuck."""

    def __init__(self, queue: deque[Job], inherited: Mapping[str, str], stuck: list[str]) -> None:
        self.findings: list[Finding] = []
        self.job: Job | None = None
        self.path: str | None = None
        self.since = time.monotonic()
        self.abandoned = False
        self._queue = queue
        self._inherited = inherited
        self._stuck = stuck
        self._start = StartCheck(inherited)
        self._seen: dict[str, bytes | OSError] = {}

    def work(self) -> None:
        while self._queue and not self.abandoned:
            self.job = job = self._queue.popleft()
            self.since = time.monotonic()
            found = list(self._unreadable(job))
            # What cannot be read would also be reported, wrongly, as missing.
            if not any(finding.level == "error" for finding in found):
                found += self._cannot_start(job)
            # `when` may be there to wait for the very disk that is missing.
            excused = job.when is not None and not any("`when`" in f.message for f in found)
            for finding in found:
                level = "warning" if excused and finding.fix != _grant() else finding.level
                self.findings.append(finding._replace(level=level, jobs=(job.name,)))

    def _read(self, path: str) -> bytes | OSError:
        if path not in self._seen:
            self.path, self.since = path, time.monotonic()
            try:
                self._seen[path] = read_a_little(path)
            except OSError as error:
                self._seen[path] = error
            except ValueError:  # no path can hold that character
                self._seen[path] = b""
            self.path = None
        return self._seen[path]

    def _unreadable(self, job: Job) -> Iterator[Finding]:
        for path, level in _paths(job):
            if stuck := next((s for s in self._stuck if f"{path}/".startswith(f"{s}/")), None):
                yield _stall(stuck)
                return
            if isinstance(error := self._read(path), PermissionError):
                message = f"the daemon may not read {path}: {error.strerror}"
                if error.errno == errno.EPERM:
                    yield Finding(FOLDERS, "error", message, _grant())
                    return
                fix = "correct its owner or permissions, or those of a folder above it"
                yield Finding(FOLDERS, level, message, fix)

    def _cannot_start(self, job: Job) -> Iterator[Finding]:
        problems = dict(self._start.problems(job))
        if not problems and (problem := self._script_problem(job)):
            problems["run"] = problem
        for key, message in problems.items():
            if key in _FIXES:
                yield Finding(FOLDERS, "error", message, _FIXES[key])
                continue
            fix = _ON_PATH if "PATH" in message else "correct the path, which starts at `cwd`"
            if message.endswith("not executable"):
                fix = "make it so with `chmod +x`"
            yield Finding(
                COMMANDS, "error", f"`when`: {message}" if key == "when" else message, fix
            )

    def _script_problem(self, job: Job) -> str | None:
        """The program is there. Is the script that it is given, or its own interpreter?"""
        argv, cwd = job.command.argv, job.command.cwd
        launch = launch_of(list(argv))
        if launch.start == 0 < launch.program and not launch.inline and "." in argv[launch.program]:
            script = os.path.join(cwd, argv[launch.program])
            if isinstance(self._read(script), FileNotFoundError) and not argv[1].startswith("-"):
                return f"the script {os.path.normpath(script)} does not exist"
        with contextlib.suppress(SlotdError, CannotStart):
            search = {**self._inherited, **self._start.variables(job)}.get("PATH", os.defpath)
            name = program_of(argv) or SHELL[0]
            program = find_program(os.path.join(cwd, name) if "/" in name else name, search)
            head = self._read(program)
            if isinstance(head, bytes) and head.startswith(b"#!"):
                return self._interpreter_problem(os.path.normpath(program), head, cwd, search)
        return None

    def _interpreter_problem(self, program: str, head: bytes, cwd: str, search: str) -> str | None:
        # Split as the kernel does: a carriage return is part of the name.
        words = [os.fsdecode(w) for w in head[2:].split(b"\n")[0].replace(b"\t", b" ").split(b" ")]
        words = [word for word in words if word and "\0" not in word]
        through_env = len(words) == 2 and words[0].endswith("/env") and words[1][0] != "-"
        for name in words[: 2 if through_env else 1]:
            if problem := self._start.program_problem((name,), cwd, search):
                return f"in the #! line of {program}, {problem}"
        return None


def _stall(path: str) -> Finding:
    fix = f"if a privacy dialog is on the screen, allow it, or {_grant()}; else check that disk"
    return Finding(FOLDERS, "error", f"{path} gave no answer in {span(PATIENCE)}", fix)


async def probe_jobs(jobs: Iterable[Job], inherited: Mapping[str, str]) -> list[Finding]:
    queue = deque(job for job in jobs if job.enabled)
    count, findings, stuck = len(queue), list[Finding](), list[str]()
    while queue and len(stuck) < MOST_STALLS:
        prober = _Prober(queue, inherited, stuck)
        working = asyncio.ensure_future(in_thread(prober.work))
        while not working.done() and (left := prober.since + PATIENCE - time.monotonic()) > 0:
            await asyncio.wait([working], timeout=left)
        prober.abandoned = True
        findings += prober.findings
        if not working.cancel():
            working.result()
        elif job := prober.job:
            stuck.append(prober.path or f"a file or PATH folder of {job.name}")
            findings.append(_stall(stuck[-1])._replace(jobs=(job.name,)))
    if queue:
        names, fix = tuple(job.name for job in queue), "fix the above, and ask again"
        return [*merged(findings), Finding(FOLDERS, "warning", "not checked", fix, names)]
    if findings:
        return merged(findings)
    return [
        Finding(
            COMMANDS, "ok", f"every command resolves on its job's PATH ({plural(count, 'job')})"
        ),
        Finding(FOLDERS, "ok", "the daemon can read the jobs' folders and files"),
    ]
