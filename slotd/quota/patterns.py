"""The user's own patterns: checked when the job file loads, and searched under a time limit."""

import re

import regex

LONGEST_PATTERN = 5_000
LARGEST_EXPANSION = 50_000
SEARCH_SECONDS = 1.0

_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\]|\{(?P<least>[\d\s]++)(?:,[\d\s]*+)?\}|.", re.DOTALL
)


def check_pattern(text: str) -> None:
    """Raise ValueError, with the reason, if `text` cannot serve as a quota's pattern."""
    if len(text) > LONGEST_PATTERN:
        raise ValueError(f"the pattern is longer than {LONGEST_PATTERN:,} characters")
    if _expanded_size(text) > LARGEST_EXPANSION:
        raise ValueError("the pattern's repeats are too large; use + or * in place of a count")
    try:
        matches_nothing = compile_pattern(text).search("", timeout=SEARCH_SECONDS)
    except (RecursionError, MemoryError, TimeoutError):
        raise ValueError("the pattern is nested too deeply or calls itself without end") from None
    except Exception as error:  # bad flags and fuzzy costs raise more kinds than regex.error
        raise ValueError(f"the pattern is not a regular expression: {error}") from None
    if matches_nothing:
        raise ValueError("the pattern matches empty text, so every output would count as a limit")


def compile_pattern(text: str) -> "regex.Pattern[str]":
    return regex.compile(text, regex.MULTILINE)


def _expanded_size(text: str) -> int:
    """About how many nodes `regex` builds: it copies a repeat's body for each required turn."""
    enclosing: list[int] = []
    size = last = 0
    for token in _TOKEN.finditer(text):
        if token[0] == "(":
            enclosing.append(size)
            size = last = 0
        elif token[0] == ")" and enclosing:
            last = size + 1
            size = enclosing.pop() + last
        elif token[0] == "+" or token["least"]:
            digits = "".join((token["least"] or "1").split())
            size += last * int(digits[:12] or 0)
        elif not token[0].isspace():
            last = 1
            size += 1
    return size + sum(enclosing)
