"""The scripts that slotd replaces: their command lines, and the edits that take them out."""

import os
import re
import shlex
from dataclasses import dataclass
from difflib import unified_diff
from typing import NamedTuple

from slotd.host.service import own_command
from slotd.migrate.found import program_name
from slotd.migrate.launchers import INTERPRETER
from slotd.migrate.shell import Call, Script, Trace, Word, read_script
from slotd.migrate.shell_words import UNKNOWN, known

SLOT_WRAPPER = "browser-slot.sh"
QUOTA_GUARD = "claude-quota-guard.py"
CATCH_UP = "quota-catchup.py"

_DEFAULTS = {"MAX": "6", "RESERVE": "1", "RESERVED_GROUPS": "post", "TIMEOUT_SEC": "900"}
_OPTIONS = {"--group": "GROUP", "--group-max": "GROUP_MAX"}
_OWN_DEFAULT = re.compile(r'^[^#\n]*\$\{BROWSER_SLOT_(\w+):?[-=]((?:\$\{HOME\}|[^}"\n])*)\}', re.M)


@dataclass(frozen=True, slots=True)
class SlotCall:
    """A call of the slot wrapper, with its BROWSER_SLOT_ settings under their short names."""

    call: Call
    label: str
    settings: dict[str, str]
    command: list[Word]

    def number(self, name: str) -> int | None:
        value = self.settings.get(name, "")
        return int(value) if re.fullmatch(r"[0-9]{1,6}", value) else None


class Edit(NamedTuple):
    script: Script
    start: int
    end: int
    text: bytes


def _wrapper_defaults(call: Call) -> dict[str, str]:
    """The defaults in the user's own copy of the wrapper, which they may have changed."""
    script = read_script(os.path.join(call.cwd, call.words[0].text))
    home = call.env.get("HOME", UNKNOWN)
    found = _OWN_DEFAULT.findall(os.fsdecode(script.data)) if script else []
    values = {name: re.sub(r"\$HOME|\$\{HOME\}", lambda _: home, value) for name, value in found}
    return {name: value for name, value in values.items() if value and "$" not in value}


def slot_call(call: Call) -> SlotCall | None:
    """Read `LABEL [--group G] [--group-max N] -- CMD…`, or give None for any other form."""
    texts = [word.text for word in call.words]
    if "--" not in texts[2:-1] or texts[1].startswith("-"):
        return None
    end = texts.index("--")
    settings = _DEFAULTS | _wrapper_defaults(call)
    for name, value in call.env.items():
        if name.startswith("BROWSER_SLOT_") and value:
            settings[name.removeprefix("BROWSER_SLOT_")] = value
    options = [
        part for text in texts[2:end] for part in text.split("=", int(text.startswith("--")))
    ]
    if len(options) % 2 or not set(options[::2]) <= _OPTIONS.keys():
        return None
    settings |= {_OPTIONS[o]: value for o, value in zip(options[::2], options[1::2], strict=True)}
    return SlotCall(call, texts[1], settings, call.words[end + 1 :])


def _is_program(text: str) -> bool:
    name = program_name(text)
    return bool(
        INTERPRETER.fullmatch(name)
        or name in ("claude", "node", "env", "uv", "npm", "npx")
        or name.endswith((".sh", ".py"))
        or (
            known(text)
            and os.path.isabs(text)
            and os.path.isfile(text)
            and os.access(text, os.X_OK)
        )
    )


def guarded_command(call: Call) -> list[Word] | None:
    """The command behind the guard, if no reading of the guard's unknown options could differ."""
    words = call.words[1:]
    texts = [word.text for word in words]
    if texts and _is_program(texts[0]):
        return words
    if "--" not in texts[:-1]:
        return None
    own = texts[: texts.index("--")]
    # The `--` may be the command's own, if a command can have begun before it.
    bare = [i for i, text in enumerate(own) if text[:1] != "-" and (not i or own[i - 1][:1] != "-")]
    if any(map(_is_program, own)) or (
        bare and (bare != [0] or not _is_program(texts[len(own) + 1]))
    ):
        return None
    return words[len(own) + 1 :]


def _inner(call: Call) -> list[Word] | None:
    if call.name == QUOTA_GUARD:
        starts = (i for i, word in enumerate(call.words) if i and _is_program(word.text))
        return guarded_command(call) or call.words[next(starts, len(call.words)) :]
    return [] if call.name in (SLOT_WRAPPER, CATCH_UP) else None


def trace(argv: list[str], env: dict[str, str], cwd: str) -> Trace:
    found = Trace(_inner)
    found.follow(argv, env, os.path.expanduser(cwd))
    return found


def old_calls(argv: list[str], env: dict[str, str], cwd: str) -> list[Call]:
    """The calls of the slot wrapper or the guard that a command still makes."""
    return [c for c in trace(argv, env, cwd).calls if c.name in (SLOT_WRAPPER, QUOTA_GUARD)]


def edit_for(call: Call) -> Edit | None:
    """The change to a script that replaces this call, where one is certain."""
    if not (call.script and call.lead.span):
        return None
    if call.name == QUOTA_GUARD:
        command = guarded_command(call)
        until = command[0].span[0] if command and command[0].span else None
        text = ""
    else:
        until = call.words[0].span[1] if call.words[0].span and slot_call(call) else None
        # By its full path, as a job has launchd's or cron's PATH.
        text = shlex.join([*own_command("slotctl", "slotd.cli.main"), "exec"])
    return Edit(call.script, call.lead.span[0], until, os.fsencode(text)) if until else None


def edited(script: Script, edits: set[Edit]) -> bytes:
    data = script.data
    for edit in sorted((e for e in edits if e.script == script), key=lambda e: -e.start):
        data = data[: edit.start] + edit.text + data[edit.end :]
    return data


def patch(edits: set[Edit]) -> str:
    """The edits as a unified diff. It has no context lines, which might hold secrets."""
    lines = []
    for script in sorted({edit.script for edit in edits}):
        old, new = (
            re.findall(r".*\n|.+", os.fsdecode(data))
            for data in (script.data, edited(script, edits))
        )
        name = f"{script.path}\t" if " " in str(script.path) else str(script.path)
        for line in unified_diff(old, new, name, name, n=0):
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)
