"""The environment that a run gets."""

import os
import re
from collections.abc import Mapping

from slotd.core.plan import Command
from slotd.errors import SlotdError

# Only slotd's own variables expand everywhere, so that a password with a `$` stays as typed.
# One `$` more in front keeps a reference as text.
_IN_ANY_VALUE = re.compile(r"(\$*)\$(?:\{(SLOTD_\w+)\}|(SLOTD_\w+))|^(\$*)~(?=/|$)")
_IN_SEARCH_PATH = re.compile(r"(\$*)\$(?:\{(\w+)\}|(\w+))|(?<![^:])(\$*)~(?=[/:]|$)")


def _references(name: str) -> re.Pattern[str]:
    return _IN_SEARCH_PATH if name.endswith("PATH") else _IN_ANY_VALUE


def literal(name: str, value: str) -> str:
    """Write `value` so that the variable `name` gets exactly that text."""
    return _references(name).sub(lambda found: "$" + found[0], value)


def _expand(name: str, value: str, variables: Mapping[str, str]) -> str:
    def replace(found: re.Match[str]) -> str:
        if found[1] or found[4]:
            return found[0][1:]
        if found[0] == "~":
            return os.path.expanduser("~")
        return variables.get(found[2] or found[3], found[0])

    return _references(name).sub(replace, value)


def _read_env_file(path: str) -> dict[str, str]:
    from dotenv import dotenv_values

    if not os.path.isfile(path):
        raise SlotdError(f"the env_file {path} does not exist")
    try:
        values = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
    except OSError as error:
        raise SlotdError(f"the env_file {path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise SlotdError(f"the env_file {path} is not UTF-8 text") from None
    return {name: value for name, value in values.items() if value is not None}


def own_variables(
    command: Command, inherited: Mapping[str, str], run_variables: Mapping[str, str]
) -> dict[str, str]:
    """What the job adds to the `inherited` environment: its `env_file`, then its `env`."""
    own = _read_env_file(command.env_file) if command.env_file else {}
    if command.env:
        known = {**inherited, **own, **run_variables}
        own |= {name: _expand(name, value, known) for name, value in command.env.items()}
    return own
