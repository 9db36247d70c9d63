"""The command that shows a desktop notification."""

import os
import shutil

# The text arrives as arguments, so nothing in it is ever read as AppleScript.
_SCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)
# notify-send undoes backslash escapes in the body, and the desktop then reads it as markup.
_AS_TEXT = str.maketrans({"\\": "\\\\", "&": "&amp;", "<": "&lt;", ">": "&gt;"})


def notifier() -> str | None:
    """Whichever of osascript and notify-send comes first on the PATH."""
    for folder in filter(os.path.isabs, os.get_exec_path()):
        for name in ("osascript", "notify-send"):
            if program := shutil.which(name, path=folder):
                return program
    return None


def notification_command(program: str, title: str, body: str) -> list[str]:
    if os.path.basename(program) == "osascript":
        return [program, *(word for line in _SCRIPT for word in ("-e", line)), "--", title, body]
    return [program, "--app-name=slotd", "--", title, body.translate(_AS_TEXT)]
