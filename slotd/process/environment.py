"""The environment that a run gets."""

import io
import os
import re
import stat
from collections.abc import Mapping

from slotd.core.plan import Command
from slotd.errors import SlotdError
from slotd.paths import Home

LARGEST_ENV_FILE = 10**6
# Only slotd's own variables expand everywhere, so that a password with a `$` stays as typed.
# One `$` more in front keeps a reference as text.
_IN_ANY_VALUE = re.compile(r"(\$*)\$(?:\{(SLOTD_\w+)\}|(SLOTD_\w+))|^(\$*)~(?=/|$)")
_IN_SEARCH_PATH = re.compile(r"(\$*)\$(?:\{(\w+)\}|(\w+))|(?<![^:])(\$*)~(?=[/:]|$)")


def _references(name: str) -> re.Pattern[str]:
    return _IN_SEARCH_PATH if name.endswith("PATH") else _IN_ANY_VALUE


def run_marker(home: Home, run_id: int) -> dict[str, str]:
    """The variables by which a run's processes can be recognised."""
    return {"SLOTD_HOME": home.root, "SLOTD_RUN_ID": str(run_id)}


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


def _text_of_env_file(path: str) -> str:
    try:
        if not stat.S_ISREG(os.stat(path).st_mode):  # reading a pipe might never end
            raise SlotdError(f"the env_file {path} is not a regular file")
        with open(path, encoding="utf-8-sig") as source:
            text = source.read(LARGEST_ENV_FILE + 1)
    except FileNotFoundError:
        raise SlotdError(f"the env_file {path} does not exist") from None
    except OSError as error:
        raise SlotdError(f"the env_file {path} cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise SlotdError(f"the env_file {path} is not UTF-8 text") from None
    if len(text) > LARGEST_ENV_FILE:
        raise SlotdError(f"the env_file {path} is larger than 1 MB")
    return text


def _read_env_file(path: str, known: Mapping[str, str]) -> dict[str, str]:
    from dotenv.parser import parse_stream

    values: dict[str, str] = {}
    for name, value, (text, line), unreadable in parse_stream(io.StringIO(_text_of_env_file(path))):
        if unreadable:
            line += text.removesuffix(text.lstrip()).count("\n")
            raise SlotdError(f"line {line} of the env_file {path} is not NAME=value")
        if name and value is not None:
            # Secrets stay as they are typed, but PATH=$PATH:more must not lose the search path.
            quoted = text.partition("=")[2].lstrip().startswith("'")
            expands = name.endswith("PATH") and not quoted
            values[name] = _expand(name, value, {**known, **values}) if expands else value
    return values


def own_variables(
    command: Command, inherited: Mapping[str, str], run_variables: Mapping[str, str]
) -> dict[str, str]:
    """What the job adds to the `inherited` environment: its `env_file`, then its `env`."""
    path = command.env_file
    own = _read_env_file(path, {**inherited, **run_variables}) if path else {}
    if command.env:
        known = {**inherited, **own, **run_variables}
        own |= {name: _expand(name, value, known) for name, value in command.env.items()}
    return own
