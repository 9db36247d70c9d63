"""Finding the reset in a limit message. A time counts only after a cue, since most are not it."""

import re
from collections.abc import Iterator
from datetime import UTC

from slotd.quota.times import LONGEST_TIME, Viewpoint, read_time

MOST_CUES = 50

_VALUE = r"""["']?\]?(?: ?(?::|=>?) ?|["'], ?)\[?"""
_RETRY_AFTER = re.compile(rf"\bretry-after(?P<ms>-ms)?{_VALUE}", re.IGNORECASE)
_FIELD = re.compile(
    r"\b(?:(?:quota|rate_?limit)_?)?(?:resets?|retry)_?(?:at|in|after|delay|time(?:stamp)?|date)"
    rf"_?(?:(?P<ms>ms)|s|secs?|seconds)?(?: \{{ seconds)?{_VALUE}",
    re.IGNORECASE,
)
_PHRASE = re.compile(
    r"(?<![\w-])(?:reset(?:s|ting)?(?: time)?|renews?|refresh(?:es)?|try again|retry(?: again)?"
    r"|wait(?: of)?|take a break|regain access|available(?: again)?|until|resumes?"
    r"|continu(?:es?|ing) automatically|(?<=retry )will occur|(?:come |check )?back|lifts?"
    r"|restored)(?![a-z])(?P<bare> after:?(?= \d{1,9}(?:$|[.,;\"')])))?",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?P<before>rate-?limit[\w-]{0,30}?-)(?P<kind>reset|remaining)(?P<after>[\w-]{0,20})"
    rf"{_VALUE}[\"']?",
    re.IGNORECASE,
)
_POLICY = re.compile(r"\b(?:r|remaining)=0 ?[;,] ?(?:t|reset)=")
_ZERO = re.compile(r"0(?:\.0+)?(?![\d.])")


def find_reset(text: str, view: Viewpoint) -> float | None:
    """The reset that `text` states, from the most exact of its forms."""
    return next((moment for moment in _candidates(text, view) if moment is not None), None)


def time_after(cue: re.Match[str], view: Viewpoint, *, bare_seconds: bool = True) -> float | None:
    text = cue.string[cue.end() : cue.end() + LONGEST_TIME]
    if cue.groupdict().get("ms"):
        text = re.sub(r"[\d.]+", r"\g<0>ms", text, count=1)
    return read_time(text, view, bare_seconds=bare_seconds)


def _candidates(text: str, view: Viewpoint) -> Iterator[float | None]:
    for cue in _cues(_RETRY_AFTER, text):
        yield time_after(cue, view._replace(zone=UTC))
    for cue in _cues(_PHRASE, text):
        yield time_after(cue, view, bare_seconds=bool(cue["bare"]))
    for cue in _cues(_FIELD, text) + _cues(_POLICY, text):
        yield time_after(cue, view)
    yield _spent_window(text, view)


def _cues(pattern: re.Pattern[str], text: str) -> list[re.Match[str]]:
    return list(pattern.finditer(text))[:MOST_CUES]


def _spent_window(text: str, view: Viewpoint) -> float | None:
    """Rate-limit headers describe every window, and only one with nothing left holds us."""
    resets: dict[str, float] = {}
    spent: dict[str, bool] = {}
    for cue in _cues(_WINDOW, text):
        window = (cue["before"] + cue["after"]).lower()
        if cue["kind"].lower() == "remaining":
            spent[window] = bool(_ZERO.match(text, cue.end()))
        elif (moment := time_after(cue, view._replace(zone=UTC))) is not None:
            resets[window] = moment
    if known := [moment for window, moment in resets.items() if spent.get(window)]:
        return max(known)
    return min((moment for window, moment in resets.items() if window not in spent), default=None)
