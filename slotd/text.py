"""Small helpers for text that people read. `slotctl status` imports this, so it stays light."""

from __future__ import annotations

import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable


def printable(text: str) -> str:
    """Spell out control characters, so that a job's text cannot drive a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A suffix for an error message that names the nearest known word, or "" if none is near."""
    from difflib import get_close_matches

    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(word[:100].casefold(), by_folded, n=1)
    return f"; did you mean '{by_folded[nearest[0]]}'?" if nearest else ""


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listing(words: Iterable[str], most: int = 6) -> str:
    """Join as "a, b and c", counting what is past `most`."""
    shown = list(words)
    if len(shown) > most:
        shown[most:] = [f"{len(shown) - most:,} more"]
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def span(seconds: float) -> str:
    """A length of time in its two largest units, as in "1h30m"."""
    if 0 < seconds < 0.095:
        return f"{seconds * 1000:.0f}ms"
    if 0 < seconds < 0.95:
        return f"{seconds:.1f}s"
    left = round(seconds)
    if left >= 86400:
        large, small = f"{left // 86400}d", f"{left // 3600 % 24}h"
    elif left >= 3600:
        large, small = f"{left // 3600}h", f"{left // 60 % 60}m"
    elif left >= 60:
        large, small = f"{left // 60}m", f"{left % 60}s"
    else:
        return f"{left}s" if left > 0 else "0s"
    return large if small[0] == "0" else large + small


def relative(moment: float, now: float) -> str:
    if moment >= now + 1:
        return f"in {span(moment - now)}"
    return f"{span(now - moment)} ago" if moment <= now - 1 else "now"


def clock(moment: float, now: float) -> str:
    """A local time, with as much of the date as is needed to tell it from today."""
    local = time.localtime(moment)
    layout = "%H:%M:%S" if local.tm_sec else "%H:%M"
    if local[:3] != time.localtime(now)[:3]:
        layout = ("%a " if abs(moment - now) < 5 * 86400 else "%Y-%m-%d ") + layout
    return time.strftime(layout, local)


def iso(moment: float | None) -> str | None:
    """ISO 8601 in the local zone, with milliseconds where there are any."""
    if moment is None:
        return None
    seconds, milliseconds = divmod(round(moment * 1000), 1000)
    text = time.strftime("%Y-%m-%dT%H:%M:%S%z", time.localtime(seconds))
    fraction = f".{milliseconds:03}" if milliseconds else ""
    return f"{text[:19]}{fraction}{text[19:22]}:{text[22:24]}"


def size(count: float) -> str:
    """A number of bytes, as in "376 MB"."""
    if count < 2**20:
        return f"{count / 2**10:.0f} kB"
    return f"{count / 2**30:.1f} GB" if count >= 2**30 else f"{count / 2**20:.0f} MB"
