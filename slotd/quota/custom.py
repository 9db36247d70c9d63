"""Applying the user's own patterns to a run's output."""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

import regex

from slotd.quota import documents, wording
from slotd.quota.output import flatten, split_messages
from slotd.quota.patterns import SEARCH_SECONDS, compile_pattern
from slotd.quota.resets import find_reset
from slotd.quota.rules import Rules
from slotd.quota.streams import SHORT_OUTPUT
from slotd.quota.times import LONGEST_TIME, Viewpoint, read_time
from slotd.text import span

_AROUND = 300
_WORD = re.compile(r"(?<![^ (=|\[])\w")
# Around a lone number that is a status or a count, and so no wait.
_BEFORE_COUNT = re.compile(
    r"\b(?:error|http|status|code|id|used|made|(?:limit|quota|cap|out) of)\W{0,3}$", re.IGNORECASE
)
_COUNT = re.compile(
    r"[\d,.]+ ?(?:[/%]|of\b|(?:\w+ )?(?:request|call|token|credit|message|item)s\b)", re.IGNORECASE
)
_IN = re.compile(r"\bin\W{1,3}$", re.IGNORECASE)
_BEFORE_GROUP = 30


class Hit(NamedTuple):
    line: str
    reset: float | None


class _Region(NamedTuple):
    text: str
    must_open_line: bool = False


def search_patterns(
    patterns: Sequence[str], texts: Sequence[str], rules: Rules, view: Viewpoint, *, failed: bool
) -> tuple[Hit | None, str]:
    """The first hit that has a reset, or else the first; and what went wrong, if anything."""
    regions = [_Region(text) if failed else _ending(text, rules) for text in texts if text]
    first, problem = None, ""
    for pattern in patterns:
        for region in regions:
            try:
                found = _last_match(pattern, region.text)
            except (TimeoutError, MemoryError):
                problem = (
                    f"the pattern '{pattern}' took over {span(SEARCH_SECONDS)} and was given up"
                )
                continue
            if not found or (region.must_open_line and not _opens_line(found)):
                continue
            hit = _read_hit(found, view)
            if hit.reset is not None:
                return hit, problem
            first = first or hit
    return first, problem


def _ending(text: str, rules: Rules) -> _Region:
    """What a pattern may match after exit 0: the last message, which must not be a mere quote."""
    messages = split_messages(text, rules)
    if not messages:
        return _Region("")
    last, document = messages[-1]
    if document is not None:
        if rules.agent and not documents.is_error(documents.event_of(document), agent=True):
            return _Region("")
        return _Region(last)
    if len(messages) <= SHORT_OUTPUT:
        return _Region(last)
    return _Region("" if rules.agent else last, must_open_line=True)


def _last_match(pattern: str, text: str) -> "regex.Match[str] | None":
    deadline = time.monotonic() + SEARCH_SECONDS
    last = None
    for found in compile_pattern(pattern).finditer(text, timeout=SEARCH_SECONDS, concurrent=True):
        last = found
        if time.monotonic() > deadline:
            break
    return last


def _opens_line(found: "regex.Match[str]") -> bool:
    return found.start() in wording.starts(found.string)


def _read_hit(found: "regex.Match[str]", view: Viewpoint) -> Hit:
    text = found.string
    before = text[max(0, found.start() - _AROUND) : found.start()].rpartition("\n")[2]
    after = "" if found[0].endswith("\n") else text[found.end() :][:_AROUND].partition("\n")[0]
    line = before + found[0] + after
    reset = _captured(found, view)
    if reset is None:
        reset = find_reset(flatten(line), view)
    if reset is None:
        reset = _any_coming_time(flatten(found[0] + after)[:_AROUND], view)
    return Hit(line if len(before) < _AROUND // 2 else found[0] + after, reset)


def _captured(found: "regex.Match[str]", view: Viewpoint) -> float | None:
    named = "reset" in found.re.groupindex
    group = "reset" if named else 1
    if not found.re.groups or not (captured := found[group]):
        return None
    if not named and re.search(rf"[(|]{re.escape(captured[:20])}[|)]", found.re.pattern):
        return None  # a choice such as (429|403), which is no wait
    start = found.start(group)
    before = found.string[max(0, start - _BEFORE_GROUP) : start].rpartition("\n")[2]
    # Read on past the group, as `(\d+) minutes` leaves out the unit, and `(\S+)` the zone.
    onward = found.string[start : start + LONGEST_TIME].lstrip().partition("\n")[0]
    is_wait = named or not (_BEFORE_COUNT.search(before) or _COUNT.match(onward))
    reset = read_time(f"in {onward}" if _IN.search(before) else onward, view, bare_seconds=is_wait)
    if reset is None and captured.strip().isdigit():
        return read_time(captured, view, bare_seconds=is_wait)
    return reset


def _any_coming_time(text: str, view: Viewpoint) -> float | None:
    moments = (read_time(text[word.start() :], view) for word in _WORD.finditer(text))
    first = next((moment for moment in moments if moment is not None), None)
    return first if first is not None and first > view.now else None
