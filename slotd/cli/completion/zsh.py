"""The script for zsh. It works both when sourced and as a file in $fpath."""

import re
import shlex
from collections.abc import Iterator

from slotd.cli.completion.grammar import FILES, Argument, Syntax

_TEMPLATE = r"""#compdef slotctl
# Completion of slotctl for zsh. `slotctl completion zsh` writes it.

# Offers the names of one kind, and any further arguments.
_slotctl_names() {
    local -a expl found=(${(f)"$(
        $slotctl_program completion zsh --names $1 --config=${(Q)opt_args[--config]} 2>/dev/null
    )"} "${@:2}")
    _wanted $1 expl $1 compadd -a found
}

@FUNCTIONS@

_slotctl() {
    local slotctl_program=${${(Q)words[1]}/#\~\//$HOME/}
    _slotctl_main
}

if [[ $funcstack[1] == _slotctl ]]; then
    _slotctl "$@"
else
    (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
    compdef _slotctl slotctl
fi
"""
_AFTER_DASHES = """\
    local -i dashes=${words[(i)--]}
    if (( dashes < CURRENT )); then
        shift $dashes words
        (( CURRENT -= dashes ))
        _normal
        return
    fi"""


def _escaped(text: str) -> str:
    return re.sub(r"[\\\[\]:]", r"\\\g<0>", text)


def _value(argument: Argument) -> str:
    words = " ".join(argument.words)
    if argument.source == FILES:
        action = "_files"
    elif argument.source:
        action = f"{{_slotctl_names {argument.source} {words}}}"
    else:
        action = f"({words})" if words else " "
    return f":{_escaped(argument.value or '')}:{action}"


def _specs(syntax: Syntax) -> Iterator[str]:
    for option in syntax.options:
        for flag in option.flags:
            joint = "" if not option.value else "=" if flag.startswith("--") else "+"
            value = ":" * option.optional + _value(option) if option.value else ""
            yield f"{'*' * option.repeats}{flag}{joint}[{_escaped(option.help)}]{value}"
    for position, argument in enumerate(syntax.positionals, 1):
        yield f"{'*' if argument.repeats else position}{_value(argument)}"
    if syntax.subcommands:
        yield from ("1:command:->command", "*::argument:->argument")


def _function(syntax: Syntax) -> Iterator[str]:
    name = "_".join(("_slotctl_main", *syntax.path))
    yield f"{name}() {{"
    if syntax.takes_command:
        yield _AFTER_DASHES
    yield "    local context state state_descr line"
    yield "    local -A opt_args"
    yield " \\\n        ".join(("    _arguments", *map(shlex.quote, _specs(syntax)))) + " && return"
    if syntax.subcommands:
        yield "    local -a offered=("
        yield from (f"        {shlex.quote(f'{n}:{s}')}" for n, s in syntax.subcommands.items())
        yield "    )"
        yield "    case $state in"
        yield "        command) _describe command offered ;;"
        yield f"        argument) (( $+functions[{name}_$words[1]] )) && {name}_$words[1] ;;"
        yield "    esac"
    yield "}"


def script(grammar: list[Syntax]) -> str:
    functions = "\n\n".join("\n".join(_function(syntax)) for syntax in grammar)
    return _TEMPLATE.replace("@FUNCTIONS@", functions)
