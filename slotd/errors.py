"""Errors that are shown to the user as a sentence, never as a traceback."""


class SlotdError(Exception):
    """Invalid input or a failed operation."""

    exit_code = 1


class NoDaemonError(SlotdError):
    """No daemon answers in this home."""

    exit_code = 3
