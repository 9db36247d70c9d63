"""Whether a job could start: its program, folder and files, as this process sees them."""

import os
import re
import shlex
from collections.abc import Iterator, Mapping

from slotd.config.values import SHELL
from slotd.core.plan import Job
from slotd.errors import SlotdError
from slotd.process.environment import own_variables
from slotd.process.spawn import CannotStart, find_program

_LONGEST_READ = 2000
_SHELL_WORDS = re.compile(
    r"[.:!]|alias|case|cd|command|echo|eval|exit|export|false|for|function|hash|if|kill|printf|"
    r"pwd|read|readonly|return|set|shift|source|test|time|trap|true|type|ulimit|umask|unset|"
    r"until|wait|while"
)
_QUOTED = re.compile(r'''\\.|'[^']*+'|"(?:\\.|[^"\\])*+"''')
_LEADING_COMMENTS = re.compile(r"(?:\s*#.*\n)*")


def program_of(argv: tuple[str, ...]) -> str | None:
    """The program that a command starts first, or None if only running the shell would tell."""
    if argv[:-1] != SHELL:
        return argv[0]
    script = _LEADING_COMMENTS.sub("", argv[-1], count=1)[:_LONGEST_READ]
    words = shlex.shlex(script, posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        for word in words:
            if word.startswith("PATH=") or re.search(r"[$`]", word):
                return None
            if word == "exec" or re.match(r"\w+=", word):
                continue
            plain = re.fullmatch(r"[\w./~@+][\w./~@+ :,-]*", word) and not word.isdigit()
            if not plain or _SHELL_WORDS.fullmatch(word) or (words.get_token() or "")[:1] == "(":
                return None
            return os.path.expanduser(word)
    except ValueError:
        pass  # an unclosed quote, perhaps only because the script was cut short
    return None


def typing_slip(argv: tuple[str, ...]) -> str | None:
    """A slip of quotes or spaces in a shell command, where that can be told without a shell."""
    script = argv[-1]
    if argv[:-1] != SHELL or len(script) > _LONGEST_READ or re.search(r"[\n`#]|\$[('{]", script):
        return None
    unquoted = _QUOTED.sub("", script)
    if re.search(r"['\"]", unquoted):
        return "a quote is left open; YAML drops ` #` and what follows, unless all is in quotes"
    if re.search(r"[\u201c\u201d\u2018\xa0\u3000]", unquoted):
        return "the shell takes curly quotes and no-break or full-width spaces for letters"
    return None


class StartCheck:
    """Looks at many jobs, and at each distinct program once."""

    def __init__(self, inherited: Mapping[str, str]) -> None:
        """`inherited` is the daemon's environment."""
        self._inherited = dict(inherited)
        self._known: dict[tuple[tuple[str, ...], str, str], str | None] = {}

    def variables(self, job: Job) -> dict[str, str]:
        """What the job's `env_file` and `env` set. Raises SlotdError."""
        return own_variables(job.command, self._inherited, {})

    def program_problem(self, argv: tuple[str, ...], cwd: str, search_path: str) -> str | None:
        key = (argv, cwd, search_path)
        if key not in self._known:
            self._known[key] = None
            if name := program_of(argv):
                folders = ":".join(os.path.join(cwd, folder) for folder in search_path.split(":"))
                name = os.path.join(cwd, name.removeprefix("./")) if "/" in name else name
                try:
                    find_program(name, folders)
                except CannotStart as error:
                    self._known[key] = str(error)
        return self._known[key]

    def problems(self, job: Job) -> Iterator[tuple[str, str]]:
        """Each job key that would keep a run from starting, with a sentence."""
        command, variables = job.command, self._inherited
        try:
            variables = variables | self.variables(job)
        except SlotdError as error:
            yield "env_file", str(error)
        if not os.path.isdir(command.cwd):
            yield "cwd", f"the working folder {command.cwd} does not exist"
        search_path = variables.get("PATH", os.defpath)
        for key, argv in (("run", command.argv), ("when", job.when)):
            if argv and (problem := self.program_problem(argv, command.cwd, search_path)):
                yield key, problem
            if argv and (slip := typing_slip(argv)):
                yield key, slip
        if command.stdin and not os.path.exists(command.stdin):
            yield "stdin", f"the file {command.stdin} does not exist"
        for key, path in (("stdout", command.stdout), ("stderr", command.stderr)):
            if path and (problem := _cannot_append(path)):
                yield key, problem


def _cannot_append(path: str) -> str | None:
    if os.path.isdir(path):
        return f"{path} is a folder"
    nearest = path
    while not os.path.exists(nearest):  # the keeper makes missing folders
        nearest = os.path.dirname(nearest)
    usable = os.access(nearest, os.W_OK) and (nearest == path or os.path.isdir(nearest))
    return None if usable else f"the file {path} cannot be written, because of {nearest}"
