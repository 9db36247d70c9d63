"""The script for bash. It keeps to version 3.2, which is what macOS has."""

import shlex
from collections.abc import Iterator

from slotd.cli.completion.grammar import Argument, Syntax

_TEMPLATE = r"""# Completion of slotctl for bash. `slotctl completion bash` writes it.

# For "COMMAND:OPTION" or "COMMAND:POSITION", sets the source of names and the fixed words.
# Fails if there is no such option that takes a value, or no such position.
_slotctl_takes() {
    source= fixed=
    case $1 in
@CASES@
        *) return 1 ;;
    esac
}

_slotctl_candidates() {
    local IFS=' '
    printf '%s\n' $fixed
    case $source in
        programs) compgen -c -- "$current" ;;
        jobs | groups | quotas)
            "$program" completion bash --names "$source" --config="$config" 2>/dev/null ;;
    esac
}

_slotctl() {
    local line=${COMP_LINE:0:${COMP_POINT:-0}} typed=() word i
    # bash splits words at : @ and =, so join those that have no space between them.
    for ((i = 0; i <= COMP_CWORD; i++)); do
        word=${COMP_WORDS[i]}
        if [[ $i -eq 0 || -z $COMP_LINE || $line == [[:space:]]* ]]; then typed+=(""); fi
        line=${line#"${line%%[![:space:]]*}"}
        if [[ -n $COMP_LINE && $i -eq $COMP_CWORD ]]; then word=$line; fi
        typed[${#typed[@]}-1]+=$word
        line=${line#"$word"}
    done

    local last=$((${#typed[@]} - 1)) command= option= position=0 config= source fixed
    local current=${typed[last]} after_dashes=
    for ((i = 1; i < last; i++)); do
        word=${typed[i]}
        if [[ -n $option && $word != --* ]]; then
            if [[ $option == --config ]]; then config=$word; fi
            option=
        elif [[ $word == -- ]] && _slotctl_takes "$command:--"; then
            after_dashes=$((last - i))
            break
        elif [[ $word == -* ]]; then
            option=
            if [[ $word == --config=* ]]; then config=${word#*=}; fi
            if _slotctl_takes "$command:$word"; then option=$word; fi
        elif _slotctl_takes "$command:0" && [[ $source == subcommands ]]; then
            command="$command/$word"
        else
            position=$((position + 1))
        fi
    done

    if [[ $after_dashes == 1 && $current != */* ]]; then source=programs fixed=
    elif [[ -n $after_dashes ]]; then source=files fixed=
    elif [[ $current == --*=* ]]; then
        _slotctl_takes "$command:${current%%=*}"
        current=${current#*=}
    elif [[ $current == -* ]]; then _slotctl_takes "$command:options"
    else _slotctl_takes "$command:${option:-$position}" || _slotctl_takes "$command:options"
    fi

    COMPREPLY=()
    if [[ $source == files ]]; then return 0; fi
    compopt +o default 2>/dev/null
    current=${current//[\\\"\']/}
    # bash replaces only $2, the part after the last : or =.
    local replaced=${2-$current}
    local kept=${current%"${replaced//[\\\"\']/}"} program=${typed[0]/#\~\//$HOME/}
    config=${config//[\\\"\']/}
    while IFS= read -r word; do
        if [[ -n $word && $word == "$current"* ]]; then COMPREPLY+=("${word#"$kept"}"); fi
    done < <(_slotctl_candidates)
}

complete -o default -F _slotctl slotctl
"""


def _cases(syntax: Syntax) -> Iterator[str]:
    command = "".join(f"/{name}" for name in syntax.path)

    def case(keys: tuple[str, ...], source: str, words: tuple[str, ...]) -> str:
        patterns = " | ".join(f"{command}:{key}" for key in keys)
        return f"        {patterns}) source={source} fixed={shlex.quote(' '.join(words))} ;;"

    def takes(keys: tuple[str, ...], argument: Argument) -> str:
        return case(keys, argument.source, argument.words)

    yield case(("options",), "", tuple(flag for o in syntax.options for flag in o.flags))
    yield from (takes(option.flags, option) for option in syntax.options if option.value)
    if syntax.subcommands:
        yield case(("0",), "subcommands", tuple(syntax.subcommands))
    if syntax.takes_command:
        yield case(("--",), "programs", ())
    for position, argument in enumerate(syntax.positionals):
        yield takes(("[0-9]*" if argument.repeats else str(position),), argument)


def script(grammar: list[Syntax]) -> str:
    return _TEMPLATE.replace("@CASES@", "\n".join(c for syntax in grammar for c in _cases(syntax)))
