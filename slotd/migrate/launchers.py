"""Seeing past the words in front of a program: `exec`, `env`, `nice`, an interpreter."""

import re
from typing import NamedTuple

from slotd.migrate.found import program_name

SHELL = re.compile(r"(?:ba|z|da|k)?sh")
INTERPRETER = re.compile(rf"{SHELL.pattern}|python[\d.]*")

# For each launcher, the options that take a value.
_LAUNCHERS = {
    "exec": ("-a",),
    "command": (),
    "nohup": (),
    "time": (),
    "env": ("-u",),
    "nice": ("-n",),
    "caffeinate": ("-t", "-w"),
    "taskpolicy": ("-c", "-d", "-g"),
    "timeout": ("-k", "-s"),
    "gtimeout": ("-k", "-s"),
}
_RUNNERS = ("uv", "poetry", "pipenv", "pdm")  # launchers with `run` after them


class Launch(NamedTuple):
    start: int  # index of the interpreter, or else of the program
    program: int  # index of the program or script; past the end if there is none
    variables: dict[str, str]  # set by `env`
    inline: bool  # the "program" is the text after a shell's -c


def launch_of(words: list[str]) -> Launch:
    index, variables = 0, {}

    def word() -> str:
        return words[index] if index < len(words) else ""

    def skip_options(with_value: tuple[str, ...]) -> list[str]:
        nonlocal index
        options = []
        while word().startswith("-"):
            options.append(word())
            index += 2 if word() in with_value else 1
        return options

    while True:
        match program_name(word()), words[index + 1 : index + 3]:
            case runner, ["run", program] if runner in _RUNNERS and program[:1] != "-":
                index += 2
            case "command", ["-v" | "-V", *_]:
                break
            case launcher, _ if launcher in _LAUNCHERS:
                index += 1
                skip_options(_LAUNCHERS[launcher])
                index += launcher.endswith("timeout")
                while launcher == "env" and "=" in word():
                    name, _, variables[name] = word().partition("=")
                    index += 1
            case _:
                break
    start, inline = index, False
    if INTERPRETER.fullmatch(interpreter := program_name(word())):
        index += 1
        options = skip_options(("-o", "-eo", "-euo", "-X", "-W"))
        has_text = any(re.fullmatch(r"-[a-z]*c[a-z]*", option) for option in options)
        if SHELL.fullmatch(interpreter):
            inline = has_text
        elif has_text or "-m" in options:
            index = start
    return Launch(start, index if index < len(words) else start, variables, inline and bool(word()))
