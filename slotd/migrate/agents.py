"""A LaunchAgent's keys as a job."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from typing import Any

from slotd.errors import SlotdError
from slotd.host.launchd import LABEL
from slotd.migrate.calendar import cron_lines, not_an_integer
from slotd.migrate.found import PLACEHOLDER, Original, duration, job_name, program_name
from slotd.text import did_you_mean, listing

LAUNCHD_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"

_NOT_TIMERS = {
    "KeepAlive": "asks launchd to restart it",
    "WatchPaths": "starts it when a file changes",
    "QueueDirectories": "starts it when a folder fills",
    "StartOnMount": "starts it when a volume is mounted",
    "Sockets": "starts it for a connection",
    "MachServices": "starts it when another program calls it",
    "LaunchEvents": "starts it on a system event",
}
_NO_EFFECT = {
    "UserName": "launchd ignores it in an agent, and the job runs as you",
    "GroupName": "launchd ignores it in an agent, and the job runs as you",
    "TimeOut": "launchd ignores it; set `timeout` for a real limit",
    "ThrottleInterval": "it only spaces out launchd's restarts",
    "AssociatedBundleIdentifiers": "it only names the agent under Login Items",
    "LimitLoadToSessionType": "jobs run in the daemon's session",
}
_PATHS = {"StandardInPath": "stdin", "StandardOutPath": "stdout", "StandardErrorPath": "stderr"}
_TRIGGERS = ("StartCalendarInterval", "StartInterval", "RunAtLoad")
_VENDOR_LABEL = re.compile(
    r"(?:com\.(?:apple|google|microsoft|adobe|dropbox|getdropbox|docker|oracle|valvesoftware"
    r"|spotify|logi|logitech|jetbrains|citrix|cisco|jamf|jamfsoftware|backblaze|macpaw|brave"
    r"|grammarly|1password|amazon|facebook|teamviewer|vmware|parallels)"
    r"|us\.zoom|org\.(?:mozilla|chromium|virtualbox|gpgtools)|homebrew\.mxcl)\.",
    re.IGNORECASE,
)
_VENDOR_PROGRAM = re.compile(r"\.(?:app|bundle)/Contents/|^/Library/(?!Frameworks/|Developer/)")


class _Translation:
    """Takes keys out of `keys` as it uses them, so that the rest can be named."""

    def __init__(self, keys: Mapping[str, Any], original: Original) -> None:
        self.keys = dict(keys)
        self.original = original
        self.job = original.job
        self.note = original.notes.append

    def take(self, key: str, kind: type) -> Any:
        value = self.keys.pop(key, None)
        if value is None or type(value) is kind:
            return value
        wanted = {bool: "true or false", int: "an integer", str: "text", dict: "a dictionary"}
        self.note(f"{key} is left out: it is not {wanted[kind]}")
        return None

    def environment(self) -> None:
        env = self.original.env
        for name, value in (self.take("EnvironmentVariables", dict) or {}).items():
            if not isinstance(value, str):
                self.note(f"the variable {name} is left out: launchd drops what is not text")
            elif not re.fullmatch(r"[^\s=:\0]+", str(name)) or "\0" in value:
                self.note(f"the variable '{name}' is left out: a job file cannot hold it")
            else:
                env[str(name)] = value
        env.setdefault("PATH", LAUNCHD_PATH)

    def command(self) -> None:
        words = self.keys.pop("ProgramArguments", [])
        program = self.take("Program", str)
        if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
            raise SlotdError("ProgramArguments is not a list of strings")
        if program and words and program_name(words[0]) != program_name(program):
            self.note(
                "the first of ProgramArguments is left out: beside Program it is the "
                "program's name for itself, not an argument"
            )
        argv = [program, *words[1:]] if program else list(words)
        if not argv or not argv[0]:
            raise SlotdError("it has no Program or ProgramArguments")
        own_path = self.original.env["PATH"]
        if "/" not in argv[0] and own_path != LAUNCHD_PATH:
            # launchd looks for the program in its own PATH, not in the job's.
            argv[0] = shutil.which(argv[0], path=LAUNCHD_PATH) or argv[0]
        if self.take("EnableGlobbing", bool):
            self.job["run"] = "exec " + " ".join(map(_glob_word, argv))
            return
        self.job["run"] = argv
        if any(re.fullmatch(r"/\S*\*\S*|~/.*", word) for word in argv[1:]):
            self.note("a `*` or `~` in its arguments is not expanded, as under launchd")
        if argv[0].startswith("~"):
            argv[0] = os.path.expanduser(argv[0])
            self.note("the `~` in its program is expanded, which launchd did not do")

    def triggers(self) -> None:
        faults: list[str] = []
        if "StartCalendarInterval" in self.keys:
            lines, faults = cron_lines(self.keys.pop("StartCalendarInterval"), self.original.notes)
            if lines:
                self.job["cron"] = lines[0] if len(lines) == 1 else lines
        if (interval := self.keys.pop("StartInterval", None)) is not None:
            if type(interval) is not int:
                faults.append(not_an_integer("StartInterval", interval))
            elif interval <= 0:
                self.note(f"StartInterval is left out: launchd ignores {interval}")
            else:
                self.interval(interval)
        timed = "cron" in self.job or "every" in self.job
        if faults and not timed:
            raise SlotdError(f"its schedule cannot be read: {listing(faults, 3)}")
        for fault in faults:
            self.note(f"left out: {fault}")
            self.original.stays = "part of its schedule cannot be read"
        if self.take("RunAtLoad", bool):
            self.job |= {"on_start": True, "start_when_added": False}
            self.note("RunAtLoad becomes `on_start`: once per boot, not at every login")
        elif not timed:
            hints = (did_you_mean(str(key), _TRIGGERS) for key in self.keys)
            raise SlotdError(f"it has no timer{next(filter(None, hints), '')}")
        if "cron" in self.job:
            # launchd runs a missed calendar firing at wake, and one that met a run after it.
            self.job |= {"max_late": "never", "overlap": "queue"}

    def interval(self, seconds: int) -> None:
        throttle = self.keys.get("ThrottleInterval")
        if type(throttle) is int and throttle > seconds:
            seconds = self.keys.pop("ThrottleInterval")
            self.note("`every` is ThrottleInterval, as launchd started it no more often")
        elif throttle is None and seconds < 10:
            self.note("launchd started it at most every 10s; slotd keeps to the interval")
        self.job["every"] = duration(seconds)

    def places(self) -> None:
        self.job["cwd"] = self.path("WorkingDirectory", "/") or "/"
        for key, name in _PATHS.items():
            if (path := self.path(key, self.job["cwd"])) and path != os.devnull:
                self.job[name] = path

    def path(self, key: str, start: str) -> str | None:
        path: str | None = self.take(key, str)
        if path and path.startswith("~"):
            self.note(f"slotd expands the `~` in {key}, which launchd did not")
        elif path and not PLACEHOLDER.match(path):
            return os.path.join(start, path)
        return path

    def priority(self) -> None:
        if (nice := self.take("Nice", int) or 0) < 0:
            self.note("Nice is left out: only root can go below 0")
        elif nice:
            self.job["nice"] = min(nice, 19)
        if self.take("LowPriorityIO", bool):
            self.job["low_priority_io"] = True
        kind = self.take("ProcessType", str) or ""
        if kind.lower() == "background":
            self.job["background"] = True
        elif kind and kind.lower() != "interactive":
            self.note(f"ProcessType {kind} is left out: the job runs unthrottled")

    def process(self) -> None:
        if (umask := self.keys.pop("Umask", None)) is not None:
            if isinstance(umask, str) and re.fullmatch(r"0[0-7]{0,4}|[1-9]\d{0,2}", umask):
                umask = int(umask, 8 if umask.startswith("0") else 10)
            if type(umask) is int and 0 <= umask <= 0o777:
                self.job["umask"] = f"{umask:03o}"
            else:
                self.note("Umask is left out: it is not a mask")
        if (grace := self.take("ExitTimeOut", int)) is not None:
            if grace > 0:
                self.job["kill_after"] = duration(grace)
            else:
                self.note("ExitTimeOut is left out: a run that is stopped is killed in the end")
        if self.take("AbandonProcessGroup", bool):
            self.job["leave_running"] = True

    def rest(self) -> None:
        for key in self.keys:
            self.note(f"{key} is left out: {_NO_EFFECT.get(key, 'slotd has nothing like it')}")


def _glob_word(word: str) -> str:
    """Quote all of a word but what glob(3) would expand."""
    pieces = re.split(r"(^~(?:/|$)|[*?]|\[!?[\w.-]+\])", word)
    quoted = (p if i % 2 or not p else shlex.quote(p) for i, p in enumerate(pieces))
    return "".join(quoted) or "''"


def _refuse_services(keys: dict[str, Any]) -> None:
    if keys.get("Label") == LABEL:
        raise SlotdError("it is slotd's own agent")
    if keys.pop("OnDemand", True) is False:
        raise SlotdError("OnDemand=false keeps it running, so it stays with launchd")
    for key, effect in _NOT_TIMERS.items():
        if keys.pop(key, None):
            raise SlotdError(f"{key} {effect}, so it stays with launchd")


def _why_it_stays(keys: Mapping[str, Any], original: Original, named: bool) -> str | None:
    if not original.key:
        return "it has no Label, so launchd cannot have loaded it"
    if program_name(os.path.dirname(os.path.abspath(original.where))) == "LaunchDaemons":
        return "it is a system daemon, which only root can switch off"
    sessions = keys.get("LimitLoadToSessionType", "Aqua")
    if "Aqua" not in (sessions if isinstance(sessions, list) else [sessions]):
        return "LimitLoadToSessionType puts it outside the desktop session that slotd runs in"
    vendors = (
        _VENDOR_LABEL.match(original.key)
        or _VENDOR_PROGRAM.search(original.argv[0])
        or "AssociatedBundleIdentifiers" in keys
        or os.path.abspath(original.where).startswith(("/Library/", "/System/"))
    )
    return (
        "it looks like a vendor's agent; name its file to move it"
        if vendors and not named
        else None
    )


def _note_placeholders(original: Original) -> None:
    texts = [original.key, *original.argv, *map(str, original.job.values())]
    found = dict.fromkeys(PLACEHOLDER.findall("\n".join(texts)))
    names = [f"the value of {name}" for name, v in original.env.items() if PLACEHOLDER.search(v)]
    if found or names:
        original.notes.append(f"it looks like an unfilled template: {listing([*found, *names])}")


def from_agent(
    keys: Mapping[str, Any], path: str, named: bool, overrides: Mapping[str, bool]
) -> Original:
    """The job for an agent. Raises SlotdError with the reason if it is to be left out."""
    original = Original("agent", "", path, "", {})
    translation = _Translation(keys, original)
    _refuse_services(translation.keys)
    original.key = (translation.take("Label", str) or "").replace("\0", "")
    original.name = job_name(original.key or program_name(path).removesuffix(".plist"))
    translation.environment()
    translation.command()
    translation.triggers()
    if not {"cron", "every"} & original.job.keys() and re.search(
        r"\blaunchctl setenv\b", " ".join(original.argv)
    ):
        raise SlotdError("it sets up each login session and has no timer, so it stays with launchd")
    translation.places()
    translation.priority()
    translation.process()
    if overrides.get(original.key, translation.take("Disabled", bool)):
        original.job["enabled"] = False
        original.notes.append("it is disabled in launchd, so the job is too")
    translation.rest()
    _note_placeholders(original)
    original.stays = _why_it_stays(keys, original, named) or original.stays
    return original
