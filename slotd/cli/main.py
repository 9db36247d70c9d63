"""The entry point of slotctl.

A command is a module of this package with `add_arguments(parser)` and `run(args) -> int`.
Only the command that was asked for is imported. One that takes at most one of its `FLAGS` is run
without argparse, which would be a fifth of the time of `slotctl status`.
"""

from __future__ import annotations

import gc
import os
import sys
from types import ModuleType, SimpleNamespace

from slotd.errors import SlotdError
from slotd.text import did_you_mean, printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    import argparse

COMMANDS = {
    "status": "show what runs, what waits and why",
    "why": "explain one job: its last firing, what holds it, its next run",
    "pause": "start nothing, or nothing of some jobs, until resumed",
    "resume": "end a pause",
    "run": "start jobs now, through admission",
    "cancel": "stop a job's run, or drop the one that waits",
    "logs": "show a run's output",
    "history": "list runs, newest first",
    "report": "sum up past runs and give advice",
    "quota": "open or close a quota, or test a limit message",
    "exec": "borrow a slot for one command",
    "init": "write a first job file",
    "check": "look for errors and likely mistakes in the job file",
    "next": "list the coming due times",
    "simulate": "try a job file on a virtual clock",
    "reload": "load the job file now",
    "import": "turn plists and a crontab into jobs",
    "install": "run the daemon at login",
    "uninstall": "stop the daemon and remove its agent",
    "restart": "restart the daemon, leaving running jobs alone",
    "doctor": "check the set-up from inside the daemon",
    "completion": "print a completion script for bash or zsh",
}
USAGE_ERROR = 2


def _module_of(name: str) -> ModuleType:
    return __import__(f"slotd.cli.{name}_command", fromlist=["run"])


def command_parser(name: str) -> argparse.ArgumentParser:
    import argparse

    module = _module_of(name)
    parser = argparse.ArgumentParser(
        prog=f"slotctl {name}",
        description=COMMANDS[name],
        # Left to find the width itself, argparse imports shutil and three compression libraries.
        formatter_class=lambda prog: argparse.HelpFormatter(prog, width=96),
    )
    module.add_arguments(parser)
    parser.set_defaults(command=module.run)
    return parser


def parse_command(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    if parser.get_default("verbatim") is None:
        return parser.parse_args(words)
    # The command after `--` is kept from argparse, which would drop a `--` of its own.
    split = words.index("--") if "--" in words else len(words)
    args = parser.parse_args(words[:split])
    args.verbatim = words[split + 1 :]
    if not args.verbatim:
        parser.error("a command must follow `--`")
    return args


def _overview() -> str:
    rows = "\n".join(f"  {name:<12}{summary}" for name, summary in COMMANDS.items())
    return f"usage: slotctl COMMAND [options]\n\n{rows}\n\n`slotctl COMMAND --help` says more."


def _dispatch(words: list[str]) -> int:
    name = words[0] if words else ""
    if name in COMMANDS:
        module = _module_of(name)
        flags = getattr(module, "FLAGS", None)
        if flags and (len(words) == 1 or (len(words) == 2 and words[1] in flags)):
            return int(module.run(SimpleNamespace(**{flag[2:]: flag in words for flag in flags})))
        args = parse_command(command_parser(name), words[1:])
        return int(args.command(args))
    if name in ("-h", "--help", "help"):
        print(_overview())
        return 0
    if name == "--version":
        from importlib.metadata import version

        print("slotd", version("slotd"))
        return 0
    unknown = f"slotctl: unknown command '{printable(name)}'{did_you_mean(name, COMMANDS)}"
    print(unknown if name else _overview(), file=sys.stderr)
    return USAGE_ERROR


def main() -> int:
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 - it may have been closed
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        code = _dispatch(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has seen enough. Keep the interpreter's last flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (SlotdError, OSError) as error:
        for line in str(error).split("\n"):
            print(f"slotctl: {printable(line)}", file=sys.stderr)
        return error.exit_code if isinstance(error, SlotdError) else 1
    except KeyboardInterrupt:
        return 130
    gc.freeze()  # spares the exit a last search for garbage
    return code
