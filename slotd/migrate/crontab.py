"""A user's crontab as jobs, read as Vixie cron reads it, and switching its lines off and on."""

import re
import shlex
import shutil
from collections import Counter
from collections.abc import Iterable, Iterator

from slotd.errors import SlotdError
from slotd.host.agent import call, checked
from slotd.migrate.found import LeftOut, Original, Settings, encoded, job_name, program_name

MARK = "#slotd# "  # in front of a line that was moved
CRON_ENV = {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}

_VARIABLE = re.compile(r"""("[^"=]+"|'[^'=]+'|[^\s="'@]+)[ \t]*=(.*)""", re.DOTALL)
_ENTRY = re.compile(r"(@\w+|[\d*]\S*(?:[ \t]+\S+){4})(?:[ \t]+(.*))?", re.DOTALL)
_NOT_ON_BATTERY = "@AppleNotOnBattery "
_ALIASES = {"@every_minute": {"cron": "* * * * *"}, "@every_second": {"every": "1s"}}
_PLUMBING = re.compile(
    r"(?:ba|z|da)?sh|python[\d.]*|node|ruby|perl|php|env|exec|nice|ionice|nohup|flock|timeout"
    r"|caffeinate|time|sudo|[\d.]+[smh]?|.*\.lock"
)
_PRELUDES = ("cd", "pushd", "test", "[", "[[", "sleep", "export", "source", ".", "set")


def split_command(text: str) -> tuple[str, str]:
    """The command and its standard input, which begins at the first unescaped `%`."""
    end = next((m.start() for m in re.finditer(r"\\.|%", text) if m[0] == "%"), len(text))
    stdin = re.sub(r"\\%|%", lambda m: "\n" if m[0] == "%" else "%", text[end + 1 :])
    if stdin.rstrip("\\")[-1:] not in ("", "\n"):
        stdin += "\n"
    return re.sub(r"\\([\\%])", r"\1", text[:end]), stdin


def _unquoted(text: str) -> str:
    text = text.strip(" \t")
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def _name(command: str) -> str:
    """A name from the first program that does real work, and its subcommand."""
    plain = re.sub(r"\$\([^)]*\)|\\.", "", command[:2000])
    for part in re.split(r"&&|\|\||[;|()]", plain):
        words = re.sub(r"[\"']", "", re.split(r"\d?[<>&]|\s#", part)[0]).split()
        if words and words[0] not in _PRELUDES:
            words = [
                word
                for word in words
                if not (word[0] == "-" or "=" in word or _PLUMBING.fullmatch(program_name(word)))
            ]
            if words:
                program = re.sub(r"(?<=.)\.\w{1,4}$", "", program_name(words[0]))
                verbs = [word for word in words[1:2] if re.fullmatch(r"[a-z][a-z-]{1,20}", word)]
                return job_name("-".join([program, *verbs]))
    return "cron-job"


def _trigger(schedule: str) -> Settings:
    if schedule == "@reboot":
        return {"on_start": True, "start_when_added": False}
    # cron starts a job in its minute or not at all, and does not wait for the last run.
    return _ALIASES.get(schedule, {"cron": schedule}) | {"max_late": "59s", "overlap": "queue"}


def _entry(line: str, where: str, variables: dict[str, str]) -> Original:
    if not (entry := _ENTRY.fullmatch(line)):
        raise SlotdError("it is neither a variable nor a schedule with a command")
    text = entry[2] or ""
    command, stdin = split_command(text.removeprefix(_NOT_ON_BATTERY))
    if not command.strip():
        raise SlotdError("it has no command")
    if not command.rstrip(" \t").endswith("\\"):
        command = command.rstrip(" \t")
    env = CRON_ENV | variables
    original = Original("cron", line, where, _name(command), {}, env)
    shell, job, note = env["SHELL"], original.job, original.notes.append
    if stdin:
        job["run"] = f"printf %s {shlex.quote(stdin)} | {shlex.join([shell, '-c', command])}"
        note(r"what follows its first `%` is its input, as in cron; a plain `%` needs `\%` there")
    else:
        job["run"] = command if shell == "/bin/sh" else [shell, "-c", command]
    job |= _trigger(" ".join(entry[1].split()))
    if text.startswith(_NOT_ON_BATTERY):
        job["needs"] = ["ac_power"]
    if zone := env.get("CRON_TZ"):
        job["timezone"] = zone
        note("CRON_TZ becomes `timezone`; remove that if your cron ignored it, as Apple's does")
    if env.get("HOME"):
        job["cwd"] = env["HOME"]
    if env.get("MAILTO"):
        note("MAILTO has no effect: output goes to `slotctl logs`, and no mail is sent")
    job["leave_running"] = True
    return original


def _content(line: str) -> str:
    return line.removeprefix("\ufeff").removesuffix("\r").lstrip(" \t")


def read_crontab(text: str, source: str, moved_too: bool = False) -> Iterator[Original | LeftOut]:
    variables: dict[str, str] = {}
    comments: list[str] = []
    for number, raw in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        line = _content(raw.removeprefix(MARK) if moved_too else raw)
        where = f"{source}:{number}"
        if line.startswith("#"):
            comments.append(line.strip("# \t"))
            continue
        heading, comments = comments, []
        if not line.strip():
            continue
        if re.search("[\0\ud800-\udfff]", line):
            yield LeftOut(where, "it is not UTF-8 text")
        elif variable := _VARIABLE.fullmatch(line):
            variables[_unquoted(variable[1])] = _unquoted(variable[2])
        else:
            try:
                original = _entry(line, where, variables)
            except SlotdError as error:
                yield LeftOut(where, str(error))
                continue
            if len(heading) == 1 and re.fullmatch(r"(?!m\s+h\s|slotd#)[^\W\d][^=*]+", heading[0]):
                original.job["description"] = "".join(filter(str.isprintable, heading[0]))
            yield original


def available() -> bool:
    return shutil.which("crontab") is not None


def installed() -> str:
    """The crontab that cron runs."""
    if not available():
        raise SlotdError("crontab is not on the PATH")
    done = call("crontab", "-l")
    if done.returncode and not done.stdout and "no crontab" in done.stderr.lower():
        return ""
    return checked(done)


def active_lines(text: str) -> Counter[str]:
    return Counter(map(_content, text.split("\n")))


def switch(lines: Iterable[str], *, on: bool) -> None:
    """Comment these lines out of the installed crontab, or back in. No other byte changes."""
    wanted, before = set(lines), installed()

    def switched(raw: str) -> str:
        bare = raw.removeprefix(MARK)
        if _content(bare) not in wanted:
            return raw
        return bare if on else MARK + bare

    after = "\n".join(map(switched, before.split("\n")))
    if after != before:
        checked(call("crontab", "-", stdin=encoded(after)))
