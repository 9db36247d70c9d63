"""Turning calls of the slot wrapper and the quota guard into job settings."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

from slotd.config.values import NONE_WORDS
from slotd.migrate import wrappers
from slotd.migrate.calls import Call
from slotd.migrate.found import PLACEHOLDER, Original, Settings, decoded, duration, job_name
from slotd.migrate.launchers import launch_of
from slotd.migrate.shell import Trace
from slotd.migrate.shell_words import known
from slotd.migrate.wrappers import CATCH_UP, QUOTA_GUARD, SLOT_WRAPPER, Edit, SlotCall
from slotd.text import listing

QUOTA = "claude"

# Commands that take no time worth counting against a timeout.
_INSTANT = re.compile(
    r"[:\[]|true|false|test|echo|printf|cd|pwd|popd|mkdir|touch|date|dirname|basename|readlink"
    r"|realpath|umask|ulimit|trap|shopt|command|which|type|hash|cat|tee|tr|cut|sed|grep|head"
    r"|chmod|rm|id|whoami|hostname|uname|logger|mktemp|break|continue"
)


@dataclass(slots=True)
class Unwrapping:
    """What the wrapped jobs ask of the whole job file, and of their scripts."""

    slot_calls: list[SlotCall] = field(default_factory=list)
    edits: set[Edit] = field(default_factory=set)
    guarded: bool = False
    _by_label: dict[str, list[Original]] = field(default_factory=lambda: defaultdict(list))

    def add(self, original: Original) -> None:
        while self._peel(original):
            pass
        trace = _trace(original)
        calls = wrappers.old_calls(trace)
        if [call.name for call in _work(trace)] == [CATCH_UP]:
            original.retired = True
        if any(call.name == QUOTA_GUARD for call in calls):
            self._guard(original)
        if slot_calls := [call for call in calls if call.name == SLOT_WRAPPER]:
            self._wrap(original, slot_calls, trace)
        self._plan_edits(original, calls)
        if not calls and "slot" not in original.job:
            _note_unseen(original, trace)

    def _peel(self, original: Original) -> bool:
        """Take a wrapper or guard off the front of the job's own arguments."""
        argv = original.argv
        launch = launch_of(argv)
        name = os.path.basename(argv[min(launch.program, len(argv) - 1)])
        if launch.inline or name not in (SLOT_WRAPPER, QUOTA_GUARD):
            return False
        call = _trace(original).calls[0]
        if name == QUOTA_GUARD:
            if not (command := wrappers.guarded_command(call)):
                return False
            self._guard(original)
            dropped = [word.text for word in call.words[1 : -len(command)]]
            if options := [text.split("=")[0] for text in dropped if re.match(r"--?\w", text)]:
                original.notes.append(f"the guard's {listing(options)} went with it")
        else:
            if "slot" in original.job or not (slot_call := wrappers.slot_call(call)):
                return False
            command = slot_call.command
            self._take_slot(original, [slot_call])
            original.job["timeout"] = _timeout(slot_call)
        # A bare `env` was only there to find the interpreter.
        front = argv[: launch.start]
        front = [] if [os.path.basename(word) for word in front] == ["env"] else front
        original.job["run"] = [*front, *(word.text for word in command)]
        return True

    def _guard(self, original: Original) -> None:
        self.guarded = True
        original.job |= {"quota": QUOTA, "max_late": "today"}

    def _take_slot(self, original: Original, slot_calls: list[SlotCall]) -> None:
        self.slot_calls += slot_calls
        job = original.job
        if group := slot_calls[0].settings.get("GROUP"):
            job["group"] = job_name(group)
        job["slot"] = True
        if "quota" not in job:
            # It now waits for its slot where the wrapper gave up, but not for ever.
            job.pop("max_late", None)
            if original.kind == "cron" and "cron" in job:
                job["max_late"] = duration(max(59, _number(slot_calls[0], "WAIT_SEC", 600)))
        # The wrapper skipped a firing whose label was still held.
        job.pop("overlap", None)
        for label in {call.label for call in slot_calls if known(call.label)}:
            self._by_label[label].append(original)

    def _wrap(self, original: Original, calls: list[Call], trace: Trace) -> None:
        slot_calls = [found for call in calls if (found := wrappers.slot_call(call))]
        note = original.notes.append
        if len(slot_calls) < len(calls) or "slot" in original.job:
            return
        first = slot_calls[0]
        if unknown := {n for c in slot_calls for n, v in c.settings.items() if not known(v)}:
            names = listing(f"BROWSER_SLOT_{name}" for name in sorted(unknown))
            note(f"only running its script would tell the wrapper's {names}")
        groups = {call.settings.get("GROUP", "") for call in slot_calls}
        if len(groups) > 1 or "GROUP" in unknown or any("background" in c.manner for c in calls):
            self.slot_calls += slot_calls
            note("it has no one group or slot: once edited, each call in its script takes its own")
        else:
            self._take_slot(original, slot_calls)
        others = [call.name if known(call.name) else "a command" for call in _work(trace)]
        others.remove(SLOT_WRAPPER)
        plain = calls[0].manner <= {"redirected"}
        if trace.complete and not others and plain and "slot" in original.job:
            original.job["timeout"] = _timeout(first)
            return
        besides = f"also runs {listing(dict.fromkeys(others), 3)}" if others else "may do more"
        note(
            f"it gets no `timeout`, as its script {besides}: the wrapper's limit goes on "
            "applying to the wrapped command alone"
        )
        if "BROWSER_SLOT_TIMEOUT_SEC" not in first.call.env and first.number("TIMEOUT_SEC") != 900:
            original.env["BROWSER_SLOT_TIMEOUT_SEC"] = first.settings["TIMEOUT_SEC"]

    def _plan_edits(self, original: Original, calls: list[Call]) -> None:
        inline = set()
        for call in calls:
            edit = wrappers.edit_for(call)
            if edit and edit.script.path:
                self.edits.add(edit)
            elif edit and decoded(edit.script.data) in original.argv:
                inline.add(edit)
            else:
                place = f" in {call.script.path}" if call.script and call.script.path else ""
                original.notes.append(f"{call.name} is kept{place}, as {_why_kept(call)}")
        for script in {edit.script for edit in inline}:
            old, new = decoded(script.data), decoded(wrappers.edited(script, inline))
            run = original.job["run"]
            original.job["run"] = new if run == old else [new if w == old else w for w in run]

    def shared_settings(self, notes: list[str]) -> Settings:
        """The top-level keys. It also gives jobs that shared a label a lock of that name."""
        settings: Settings = {}
        if self.slot_calls:
            settings = _caps(self.slot_calls, notes)
        if self.guarded:
            settings["quotas"] = {QUOTA: {"preset": "claude"}}
        for label, originals in self._by_label.items():
            for original in originals if len(originals) > 1 else []:
                original.job.setdefault("locks", []).append(job_name(label))
        return settings


def _trace(original: Original) -> Trace:
    return wrappers.trace(original.argv, original.env, original.job.get("cwd", "~"))


def _why_kept(call: Call) -> str:
    if wrappers.hides_limit(call):
        return (
            "its output is redirected, where slotd would see no limit; drop both (the job has a "
            f"log), or put `slotctl exec LABEL --quota {QUOTA} --` in its place"
        )
    instead = "`slotctl exec`" if call.name == SLOT_WRAPPER else "the bare command"
    return f"its words cannot be told apart with certainty; replace it with {instead} yourself"


def _work(trace: Trace) -> list[Call]:
    return [
        call
        for call in trace.calls
        if call.name == SLOT_WRAPPER
        or not (
            call.name == QUOTA_GUARD
            or call.manner & {"sourced", "wrapped"}
            or _INSTANT.fullmatch(call.name)
        )
    ]


def _number(call: SlotCall, name: str, default: int) -> int:
    return default if (number := call.number(name)) is None else number


def _timeout(call: SlotCall) -> str:
    seconds = call.number("TIMEOUT_SEC")
    return duration(seconds) if seconds else "none"


def _note_unseen(original: Original, trace: Trace) -> None:
    for path, name in wrappers.mentions(trace, original.argv).items():
        original.notes.append(
            f"{path or 'its command'} mentions {name}, but no call of it could be followed; "
            "it is kept as it is"
        )
    unread = (path for path in trace.unread if not PLACEHOLDER.search(path))
    original.notes += [f"the script {path} is missing or cannot be read" for path in unread]


def _lowest(what: str, values: set[int], notes: list[str]) -> int:
    if len(values) > 1:
        differing = listing(map(str, sorted(values)))
        notes.append(f"the wrapper's calls differ on {what} ({differing}); the lowest is used")
    return min(values)


def _caps(calls: list[SlotCall], notes: list[str]) -> Settings:
    def numbers(name: str, among: list[SlotCall]) -> set[int]:
        return {number for call in among if (number := call.number(name)) is not None}

    slots = _lowest("BROWSER_SLOT_MAX", numbers("MAX", calls) - {0} or {6}, notes)
    reserve = _lowest("BROWSER_SLOT_RESERVE", numbers("RESERVE", calls) or {1}, notes)
    if reserve >= slots:
        reserve = slots - 1
        notes.append(f"`reserve` is lowered to {reserve}, or only reserved groups could run")
    settings: Settings = {"slots": slots, "reserve": reserve}
    logs = [os.path.join(c.call.cwd, log) for c in calls if (log := c.settings.get("LOG"))]
    if logs := list(dict.fromkeys(filter(known, logs))):
        settings["slot_log"] = logs[0]
        if logs[1:]:
            notes.append("the wrapper's calls differ on BROWSER_SLOT_LOG; the first is used")
    members, groups = defaultdict(list), {}
    for call in calls:
        members[call.settings.get("GROUP", "")].append(call)
    for group in filter(known, filter(None, members)):
        caps = numbers("GROUP_MAX", members[group]) - {0}
        groups[job_name(group)] = {"max": _lowest(f"{group}'s max", caps, notes)} if caps else {}
    for call in calls:
        for group in filter(known, call.settings["RESERVED_GROUPS"].replace(",", " ").split()):
            groups.setdefault(job_name(group), {})["reserved"] = True
    return settings | {"groups": {n: keys for n, keys in groups.items() if n not in NONE_WORDS}}
