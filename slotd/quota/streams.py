"""What one stream says about a limit. It is read from the end: the last word counts."""

import re
from typing import NamedTuple

from slotd.quota import documents, wording
from slotd.quota.output import Message, flatten, split_messages
from slotd.quota.rules import Rules

SHORT_OUTPUT = 3
NEAR_THE_END = 25  # messages; further up, only an agent's own sentence still counts
MOST_MESSAGES = 1_000

# As `curl -i`, `curl -v`, `gh api -i` and `wget` print it, perhaps straight after a body.
_STATUS_LINE = re.compile(
    r"(?:(?:^[< ]{0,4}|(?<=[\w}\]>.!]))HTTP/[\d.]{1,3}|^HTTP request sent, awaiting response\.\.\.)"
    r" (?P<status>\d{3})\b"
    r"|\"HTTP/[\d.]{1,3}\"? (?P<logged>2\d\d)\b",
    re.MULTILINE,
)
_REFUSAL_PAGE = re.compile(
    r"<title>\s{0,20}((?:(?:error )?429\W{1,3})?too many requests|(?:error )?429)\s{0,20}</title>",
    re.IGNORECASE,
)
_MARKUP = re.compile(r"^[{<\[ ].*[\"}>,]$", re.MULTILINE)  # a line of the body
_REFUSAL_HEADER = re.compile(r"rate-?limit-remaining: 0\b|retry-after:", re.IGNORECASE)


class Finding(NamedTuple):
    limited: bool
    line: str = ""
    details: str = ""  # flattened text to read the reset from
    structured: bool = False  # outranks the other stream's plain text
    unexplained: bool = False  # an error in words that no rule knows
    epochs: tuple[object, ...] = ()  # exact resets, from events


def last_response(text: str) -> str:
    """The last HTTP response in a stream, if it was refused, or else ""."""
    status = _last_status(text)
    return text[status.start() :] if status and (status["status"] or "").startswith("4") else ""


def read_stream(
    text: str, rules: Rules, *, failed: bool, may_be_short: bool, alone: bool
) -> Finding | None:
    """None if the stream says nothing either way. It is `alone` if the other is empty."""
    if not rules.agent and (status := _last_status(text)):
        if response := last_response(text):
            if finding := _read_refusal(status["status"], response, rules):
                return finding
        elif (status["status"] or "").startswith("5"):
            return Finding(False)
        # Earlier responses are over, and this one's body is data unless it is an error.
        text, may_be_short = text[status.end() :], False
    elif not rules.agent and (title := _refusal_page(text)):
        return Finding(True, title[1], flatten(text[title.start() :]))
    messages = split_messages(text, rules)[-MOST_MESSAGES:]
    events = [documents.event_of(it.document) for it in messages if it.document is not None]
    refused = documents.refused_windows(events)
    if failed:
        finding = _read_failure(messages, rules, alone)
    else:
        finding = _read_success(messages, rules, may_be_short and len(messages) <= SHORT_OUTPUT)
    if refused and (finding is None or finding.unexplained):
        finding = Finding(True, "rate_limit_event: rejected", structured=True)
    return finding and finding._replace(epochs=tuple(info.get("resetsAt") for info in refused))


def _last_status(text: str) -> re.Match[str] | None:
    return max(_STATUS_LINE.finditer(text), key=re.Match.start, default=None)


def _refusal_page(text: str) -> re.Match[str] | None:
    """The title of a proxy's error page that ends the output: all that plain `curl` shows."""
    lowered = text.rstrip().lower()
    if not lowered.endswith("</html>"):
        return None
    return _REFUSAL_PAGE.search(text, max(0, lowered.rfind("<html")))


def _read_refusal(status: str, response: str, rules: Rules) -> Finding | None:
    details = flatten(response)
    if rules.failures.search(details) or rules.recoveries.search(details):
        return Finding(False, structured=True)
    own_words = flatten(_MARKUP.sub("", response))
    if rules.retries.search(own_words) and not rules.surrenders.search(own_words):
        return None
    by_header = status == "403" and _REFUSAL_HEADER.search(details)
    by_body = wording.mentions_limit(details, rules) and not rules.lookalikes.search(details)
    if status == "429" or by_header or by_body:
        return Finding(True, response.partition("\n")[0].lstrip("< "), details)
    return None


def _read_document(document: documents.Document, rules: Rules) -> Finding | None:
    event = documents.event_of(document)
    final = rules.agent and documents.is_result(event)
    if not documents.is_error(event, agent=rules.agent):
        return Finding(False, structured=final) if final or documents.is_progress(event) else None
    sentence, fields = documents.describe(event, agent=rules.agent)
    details = flatten(fields)
    if rules.failures.search(details) or rules.lookalikes.search(flatten(sentence)):
        return Finding(False, structured=True)
    if rules.agent and not final and rules.retries.search(details):
        return Finding(False)
    if wording.mentions_limit(details, rules):
        return Finding(True, sentence or fields, details, structured=True)
    if str(event.get("subtype")).startswith("error_max"):
        return Finding(False, structured=True)
    # A result that gives no cause leaves the question to what came before it.
    return Finding(False, structured=True, unexplained=True) if final and sentence else None


def _read_success(messages: list[Message], rules: Rules, short: bool) -> Finding | None:
    """After exit 0, only a structured error or a known message at the very end counts."""
    trailing = 0
    for text, document in reversed(messages):
        if document is not None:
            if finding := _read_document(document, rules):
                return finding
            if not rules.agent and not documents.is_error(document, agent=False):
                return Finding(False)
            continue
        line = flatten(text)
        if (short or not trailing) and wording.is_marker(line, rules):
            return Finding(True, text, line)
        if rules.retries.search(line) or rules.recoveries.search(line):
            return Finding(False)
        if short and not trailing and not _is_excused(line, rules):
            in_error = wording.is_labelled_error(line) and wording.mentions_limit(line, rules)
            if in_error or wording.opens_with_limit(line, rules, may_be_prose=rules.agent):
                return Finding(True, text, line)
        trailing += 1
        # JSON above a fence is an agent's example.
        if trailing == SHORT_OUTPUT or line.startswith("```"):
            break
    return None


def _is_excused(line: str, rules: Rules) -> bool:
    return bool(rules.lookalikes.search(line) or rules.failures.search(line))


def _read_failure(messages: list[Message], rules: Rules, alone: bool) -> Finding | None:
    surrendered = only_own_errors = False
    for distance, (text, document) in enumerate(reversed(messages)):
        if document is not None:
            if finding := _read_document(document, rules):
                return finding
            continue
        line = flatten(text)
        if distance >= NEAR_THE_END and not (rules.agent and _is_known(line, rules)):
            continue
        own_error = bool(rules.own_errors.search(line))
        if only_own_errors and not own_error:
            continue
        only_own_errors |= own_error
        surrendered |= bool(rules.surrenders.search(line))
        if rules.recoveries.search(line):
            return Finding(False)
        # A retry recovered unless the run gave up, or failed with no further word.
        if (distance or not alone) and not surrendered and rules.retries.search(line):
            return Finding(False)
        if rules.lookalikes.search(line):
            continue
        if rules.failures.search(line):
            return Finding(False)
        if _is_known(line, rules) or wording.reports_limit(line, rules):
            return Finding(True, text, line)
    return None


def _is_known(line: str, rules: Rules) -> bool:
    return wording.is_marker(line, rules) or wording.opens_with_limit(line, rules)
