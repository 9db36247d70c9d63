"""The scripts that slotd replaces: their command lines, and the edits that take them out."""

import os
import re
import shlex
from dataclasses import dataclass
from difflib import unified_diff
from typing import NamedTuple

from slotd.host.service import own_command
from slotd.migrate.calls import Call, Inner, Script, Word, read_script
from slotd.migrate.found import decoded, encoded, program_name
from slotd.migrate.launchers import INTERPRETER
from slotd.migrate.shell import Trace
from slotd.migrate.shell_words import UNKNOWN, known

SLOT_WRAPPER = "browser-slot.sh"
QUOTA_GUARD = "claude-quota-guard.py"
CATCH_UP = "quota-catchup.py"

_DEFAULTS = {"MAX": "6", "RESERVE": "1", "RESERVED_GROUPS": "post", "TIMEOUT_SEC": "900"}
_OPTIONS = {"--group": "GROUP", "--group-max": "GROUP_MAX"}
_MENTION = re.compile(rf"^[^#\n]*?({SLOT_WRAPPER}|{QUOTA_GUARD})".encode(), re.MULTILINE)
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
    found = _OWN_DEFAULT.findall(decoded(script.data)) if script else []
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
    while words and re.match(r"--[\w-]+=", words[0].text):
        words = words[1:]
    texts = [word.text for word in words]
    if texts and _is_program(texts[0]):
        return words
    if "--" not in texts[:-1]:
        return None
    end = texts.index("--")
    leads_to_program = _is_program(texts[end + 1])
    # The `--` may be the command's own, if a command can have begun before it.
    for index, text in enumerate(texts[:end]):
        if text.startswith("-"):
            continue
        is_value = index > 0 and texts[index - 1].startswith("-")
        if _is_program(text):
            # As in `--name claude --` and `--label brief.sh --`.
            is_name = "/" not in text and (text == "claude" or text.endswith((".sh", ".py")))
            if not (is_value and is_name and leads_to_program):
                return None
        elif not is_value and (index or not leads_to_program):
            return None
    return words[end + 1 :]


def _inner(call: Call) -> Inner | None:
    if call.name == QUOTA_GUARD:
        starts = (i for i, word in enumerate(call.words) if i and _is_program(word.text))
        return Inner(guarded_command(call) or call.words[next(starts, len(call.words)) :])
    if call.name == SLOT_WRAPPER:
        return Inner(found.command if (found := slot_call(call)) else [], ("wrapped",))
    if call.name == "slotctl":
        texts = [word.text for word in call.words]
        if texts[1:2] == ["exec"] and "--" in texts:
            return Inner(call.words[texts.index("--") + 1 :], ("wrapped",))
    return Inner([]) if call.name == CATCH_UP else None


def trace(argv: list[str], env: dict[str, str], cwd: str) -> Trace:
    found = Trace(_inner)
    found.follow(argv, env, os.path.expanduser(cwd))
    return found


def old_calls(found: Trace) -> list[Call]:
    return [call for call in found.calls if call.name in (SLOT_WRAPPER, QUOTA_GUARD)]


def mentions(found: Trace, argv: list[str]) -> dict[str | None, str]:
    """Where no call can be followed: the wrapper that each script, or the command, names."""
    if any(call.name in (SLOT_WRAPPER, QUOTA_GUARD, CATCH_UP, "slotctl") for call in found.calls):
        return {}
    scripts = [Script(None, encoded("\n".join(argv))), *found.scripts]
    return {s.path: name[1].decode() for s in scripts if (name := _MENTION.search(s.data))}


def hides_limit(call: Call) -> bool:
    """Whether only the guard can see a limit message, as the output never reaches slotd."""
    return call.name == QUOTA_GUARD and "redirected" in call.manner


def edit_for(call: Call) -> Edit | None:
    """The change to a script that replaces this call, where one is certain."""
    if not (call.script and call.lead.span) or hides_limit(call):
        return None
    if call.name == QUOTA_GUARD:
        command = guarded_command(call)
        until = command[0].span[0] if command and command[0].span else None
        text = ""
    else:
        until = call.words[0].span[1] if call.words[0].span and slot_call(call) else None
        # By its full path, as a job has launchd's or cron's PATH.
        text = shlex.join([*own_command("slotctl", "slotd.cli.main"), "exec"])
    return Edit(call.script, call.lead.span[0], until, encoded(text)) if until else None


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
            re.findall(r".*\n|.+", decoded(data)) for data in (script.data, edited(script, edits))
        )
        name = f"{script.path}\t" if " " in str(script.path) else str(script.path)
        for line in unified_diff(old, new, name, name, n=0):
            lines.append(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n")
    return "".join(lines)
