"""Programs to put in front of a command, or beside it, for its process settings."""

from slotd.core.plan import Command
from slotd.host import system


def _if_present(program: str, *arguments: str) -> list[str]:
    found = system.system_program(program)
    return [found, *arguments] if found else []


def priority_prefix(command: Command) -> list[str]:
    """Each of these replaces itself with what follows, so the command keeps the pid."""
    prefix = _if_present("nice", "-n", str(command.nice)) if command.nice else []
    if system.MACOS:
        policies = ["-b"] * command.background + ["-d", "throttle"] * command.low_priority_io
        return prefix + (_if_present("taskpolicy", *policies) if policies else [])
    if command.low_priority_io or command.background:
        prefix += _if_present("ionice", "-t", "-c", "3")
    if command.background:
        prefix += _if_present("chrt", "--idle", "0")
    return prefix


def keep_awake_companion() -> list[str]:
    """A program that holds off idle sleep while the pid, to be appended, lives."""
    if system.MACOS:
        return _if_present("caffeinate", "-i", "-w")
    watch = ("tail", "-f", "/dev/null", "--pid")
    return _if_present("systemd-inhibit", "--what=idle", "--who=slotd", *watch)
