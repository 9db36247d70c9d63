"""Reading plists as Apple's parser does, and finding them in folders."""

import codecs
import os
import plistlib
import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.parsers.expat import ExpatError

from slotd.errors import SlotdError
from slotd.host.files import read_regular

_ASIDES = re.compile(
    rb"<!\[CDATA\[.*?(?:\]\]>|\Z)|(<!--.*?(?:-->|\Z)|<!DOCTYPE[^<>\[]*>|<\?xml[^<>]*>)", re.DOTALL
)
_DECLARATION = re.compile(rb"<\?xml[^<>\n]*>")
_INTEGER = re.compile(rb"<integer>([^<]*)</integer>")
_NUMBER = re.compile(rb"[+-]?\d{1,30}|0[xX][0-9a-fA-F]{1,16}")


def _blanked(aside: re.Match[bytes]) -> bytes:
    """An empty comment of as many lines, so that errors still name the right one."""
    return b"<!--%b-->" % (b"\n" * aside[1].count(b"\n")) if aside[1] else aside[0]


def _number_or_text(integer: re.Match[bytes]) -> bytes:
    number = integer[1].strip()
    if _NUMBER.fullmatch(number):
        return b"<integer>%b</integer>" % number
    return b"<string>%b</string>" % integer[1]


def _strict_xml(data: bytes) -> bytes:
    """Drop what only Apple's parser accepts, and keep an unfilled integer as text."""
    declaration = _DECLARATION.search(data)
    body = _ASIDES.sub(_blanked, data.removeprefix(codecs.BOM_UTF8))
    return (declaration[0] if declaration else b"") + _INTEGER.sub(_number_or_text, body)


def read_plist(path: str) -> dict[str, Any]:
    data = read_regular(path)
    if not data.strip():
        raise SlotdError("it is empty")
    if not data.startswith(b"bplist") and b"<" not in data.lstrip()[:8]:
        raise SlotdError("it does not begin as a plist does; a crontab goes after --crontab")
    try:
        if data.startswith(b"bplist"):
            keys = plistlib.loads(data, fmt=plistlib.FMT_BINARY)
        else:
            keys = plistlib.loads(_strict_xml(data), fmt=plistlib.FMT_XML)
    except ExpatError as error:
        raise SlotdError(f"it is not a well-formed plist ({error})") from None
    except Exception as error:  # plistlib lets almost any exception out
        line = re.search(r" at line \d+", str(error))
        raise SlotdError(f"it is not a well-formed plist{line[0] if line else ''}") from None
    if not isinstance(keys, dict):
        raise SlotdError("it holds no dictionary of launchd keys")
    return keys


def files_in(paths: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Each file once, with whether it was named itself. launchd does not look in subfolders."""
    files: dict[str, tuple[str, bool]] = {}
    for path in paths:
        if not os.path.exists(path):
            files[path] = (path, True)
        elif os.path.isdir(path):
            for name in sorted(set(os.listdir(path)) - {".DS_Store"}):
                file = os.path.join(path, name)
                identity = os.path.realpath(file) if name.endswith(".plist") else file
                files.setdefault(identity, (file, False))
        else:
            files[os.path.realpath(path)] = (path, True)
    yield from files.values()
