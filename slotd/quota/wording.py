"""Whether one line reports a limit, or only speaks of one."""

import re

from slotd.quota.rules import Rules

# Terminal ornaments, timestamps, [tags] and a program's name; not quotes or list bullets.
_LABELS = re.compile(
    r"(?:\d{4}-\d\d-\d\d[T ][\d:.,]{5,18}(?:Z|[+-][\d:]{2,5}| [A-Z]{3,4}\b)?(?: -)?|\d\d:\d\d:\d\d"
    r"|[A-Z][a-z]{2} [A-Z][a-z]{2} \d\d? [\d:]{8} (?:\w{3,5} )?\d{4}"
    r"|\[[^\[\]]{1,60}\]|[^\x00-\x7f“\u2018«•]|[ :!|]|[\w./-]{1,60}:(?= )|\(\d{1,3}\)|INFO\b)"
)
_MOST_LABELS = 16
_ERROR_LABEL = re.compile(
    r"\[?(?:\w{1,12} )?[\w.]{0,60}(?:error|exception|fatal)(?: \d{3})?(?:\]|:| \()"
    r"|error when talking|(?-i:ERROR )|curl: \(",
    re.IGNORECASE,
)
_ERROR_WORD = re.compile(
    r"(?:error|exception|fatal|message|detail)s?[\"']?(?: code)? ?[:=(\[\]]|(?-i:ERROR|FATAL)"
    r"|\bfailed(?::| with| to)|\berror [a-z]{1,20}ing\b|error when",
    re.IGNORECASE,
)
_OPEN_QUOTE = re.compile(r"(?:^|[ (])[\"'`“\u2018][^\"`”]{0,40}$|^> ")
_CLAUSE_START = re.compile(r"(?:^|[:.,;!·∙|\]—–-] ?)(?:[^ ]{1,30} ){0,2}[^ ]{0,30}$")
_SENTENCE_END = re.compile(
    r" ?(?:$|[^\w \"'`”])| (?:for|on|in|set|to|of|at|by|until|resets|again|too many)\b",
    re.IGNORECASE,
)
_LOOK_BACK = 100


def starts(line: str) -> list[int]:
    """Where a line's own words may begin: at 0, and after each label."""
    positions = [0]
    while len(positions) < _MOST_LABELS and (label := _LABELS.match(line, positions[-1])):
        positions.append(label.end())
    return positions


def opens_with_limit(line: str, rules: Rules, *, may_be_prose: bool = False) -> bool:
    """Whether the line is a known message, and not a sentence that happens to start like one."""
    for start in starts(line):
        found = rules.messages.match(line, start)
        if found and _SENTENCE_END.match(line, found.end()):
            rest = line[found.end() :]
            if not (may_be_prose and re.search(r"\w", rest)) or rules.sequels.search(rest):
                return True
    return False


def is_marker(line: str, rules: Rules) -> bool:
    return any(rules.markers.match(line, start) for start in starts(line))


def is_labelled_error(line: str) -> bool:
    return any(_ERROR_LABEL.match(line, start) for start in starts(line))


def mentions_limit(line: str, rules: Rules) -> re.Match[str] | None:
    return rules.messages.search(line) or rules.signs.search(line)


def reports_limit(line: str, rules: Rules) -> bool:
    """Whether a failed run's line shows a limit, outside quotes and an agent's prose."""
    found = mentions_limit(line, rules)
    if not found:
        return False
    if is_labelled_error(line) or _ERROR_WORD.search(line, 0, found.start()):
        return True
    before = line[max(0, found.start() - _LOOK_BACK) : found.start()]
    if _OPEN_QUOTE.search(before) and "HTTP/" not in before + found[0]:
        return False
    return not rules.agent or bool(
        _CLAUSE_START.search(before) and _SENTENCE_END.match(line, found.end())
    )
