"""What each command takes, read from its parser."""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

from slotd.cli.main import COMMANDS, command_parser
from slotd.quota.presets import PRESETS

FILES = "files"
_SOURCES = {"JOB": "jobs", "G": "groups", "FILE": FILES, "PATH": FILES}


class Argument(NamedTuple):
    flags: tuple[str, ...]  # none for a positional one
    help: str
    value: str | None  # its name; None for a switch
    source: str  # "jobs", "groups", "quotas", FILES, or "" if only `words` can be offered
    words: tuple[str, ...]
    repeats: bool
    optional: bool  # its value may be left out


class Syntax(NamedTuple):
    path: tuple[str, ...]  # such as ("quota", "open")
    options: list[Argument]
    positionals: list[Argument]
    subcommands: dict[str, str]  # with their summaries
    takes_command: bool  # after `--`


def _argument(action: argparse.Action, path: tuple[str, ...]) -> Argument:
    value = None if action.nargs == 0 else str(action.metavar or action.dest.upper())
    is_quota = value in ("NAME", "PRESET") and "quota" in (path[0], action.dest)
    return Argument(
        tuple(action.option_strings),
        (action.help or "").replace("%%", "%"),
        value,
        "quotas" if is_quota else _SOURCES.get(value or "", ""),
        PRESETS if value == "PRESET" else tuple(map(str, action.choices or ())),
        action.nargs in ("*", "+") or isinstance(action, argparse._AppendAction),
        action.nargs in ("?", "*"),
    )


def _walk(parser: argparse.ArgumentParser, path: tuple[str, ...]) -> Iterator[Syntax]:
    syntax = Syntax(path, [], [], {}, parser.get_default("verbatim") is not None)
    for action in parser._actions:  # argparse has no public way to list them
        if isinstance(action, argparse._SubParsersAction):
            summaries = {choice.dest: choice.help for choice in action._choices_actions}
            for name, inner in action.choices.items():
                syntax.subcommands[name] = summaries.get(name) or ""
                yield from _walk(inner, (*path, name))
        elif action.help != argparse.SUPPRESS:
            kind = syntax.options if action.option_strings else syntax.positionals
            kind.append(_argument(action, path))
    yield syntax


def grammar() -> list[Syntax]:
    switches = {"--help": "list the commands", "--version": "show the version"}
    options = [Argument((f,), says, None, "", (), False, False) for f, says in switches.items()]
    commands = (syntax for name in COMMANDS for syntax in _walk(command_parser(name), (name,)))
    return [Syntax((), options, [], dict(COMMANDS), False), *commands]
