"""slotctl completion: a script for the shell, and the names that it asks for at each Tab."""

import argparse
import contextlib
import gc
import re

from slotd import client
from slotd.errors import SlotdError
from slotd.paths import Home, job_file

PATIENCE = 2.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh"))
    parser.add_argument("--names", choices=("jobs", "groups", "quotas"), help=argparse.SUPPRESS)
    parser.add_argument("--config", help=argparse.SUPPRESS)
    parser.epilog = (
        "Save it with `slotctl completion zsh > ~/.slotctl.zsh`, and add `source ~/.slotctl.zsh`"
        " to ~/.zshrc. For bash, do the same with ~/.bashrc."
    )


def _from_file(kind: str, path: str) -> list[str]:
    """Without validating it, which is slow and would fail for a file with one slip."""
    from slotd.config.document import read_document
    from slotd.config.problems import Problems
    from slotd.config.source import read_job_file

    gc.disable()
    document = read_document(read_job_file(path, to_run=False), Problems(path))
    section = document.get(kind) if isinstance(document, dict) else None
    return list(section) if isinstance(section, dict) else []


def _names(kind: str, config: str | None) -> list[str]:
    with contextlib.suppress(SlotdError):
        if not config:
            return list(client.request("names", patience=PATIENCE)[kind])
    with contextlib.suppress(SlotdError):
        return _from_file(kind, job_file(config))
    if kind != "jobs" or config:
        return []
    from slotd.store.history import History

    with History(Home()) as history:
        return history.job_names()


def run(args: argparse.Namespace) -> int:
    if args.names:
        # bash puts a name on the command line as it is, so none may mean anything to a shell.
        safe = filter(re.compile(r"[\w.:@-]+").fullmatch, _names(args.names, args.config))
        print("".join(f"{name}\n" for name in safe), end="")
        return 0
    from slotd.cli.completion import bash, grammar, zsh

    print((bash if args.shell == "bash" else zsh).script(grammar.grammar()), end="")
    return 0
