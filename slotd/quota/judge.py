"""Deciding whether a finished run hit its quota, and until when."""

from collections.abc import Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple

from slotd.core.plan import Quota
from slotd.quota.output import clean, flatten
from slotd.quota.resets import find_reset, time_after
from slotd.quota.rules import Rules, load_rules
from slotd.quota.streams import SHORT_OUTPUT, Finding, last_response, read_stream
from slotd.quota.times import Viewpoint, read_time

JUDGED_BYTES = 256 * 1024
LONGEST_LINE = 300


class Verdict(NamedTuple):
    limited: bool
    reset: float | None = None  # epoch seconds, with no margin
    line: str = ""  # what tripped it
    problem: str = ""  # a fault of the quota's own patterns, for the user


def judge(
    quota: Quota, exit_code: int, outputs: Sequence[str], now: float, zone: tzinfo
) -> Verdict:
    """Judge the end of a run's stdout and stderr, given in that order."""
    rules = load_rules(quota.preset)
    view = Viewpoint(now, zone, rules.bare_time_is_today)
    texts = [clean(output[-JUDGED_BYTES:]) for output in outputs]
    failed = exit_code != 0
    evidence: list[tuple[str, float | None]] = []
    problem = ""

    if quota.patterns:
        from slotd.quota.custom import search_patterns  # only these need the `regex` package

        hit, problem = search_patterns(quota.patterns, texts, rules, view, failed=failed)
        evidence += [hit] if hit else []
    finding = _read_streams(texts, rules, failed) if quota.preset else None
    if finding and finding.limited:
        evidence.append((finding.line, _reset_of(finding, texts, rules, view)))
    if exit_code in quota.exit_codes or (exit_code in rules.exit_codes and finding is None):
        evidence.append(_last_words(texts, view) or (f"exit code {exit_code}", None))

    if not evidence:
        return Verdict(False, problem=problem)
    line, reset = max(evidence, key=lambda item: item[1] is not None)
    return Verdict(True, reset, _shorten(line), problem)


def _read_streams(texts: list[str], rules: Rules, failed: bool) -> Finding | None:
    # A run that wrote an answer was served, whatever it muttered on stderr: `curl --retry` reports
    # each refusal there. An agent's wrapper may print a few lines of its own.
    preamble = SHORT_OUTPUT if rules.agent else 0
    answered = bool(texts) and sum(map(bool, texts[0].split("\n"))) > preamble
    alone = sum(bool(text.strip()) for text in texts) == 1
    findings = (
        read_stream(text, rules, failed=failed, may_be_short=not (index and answered), alone=alone)
        for index, text in enumerate(texts)
    )
    return max(filter(None, findings), key=lambda it: (it.structured, it.limited), default=None)


def _reset_of(finding: Finding, texts: list[str], rules: Rules, view: Viewpoint) -> float | None:
    stated = (
        read_time(str(epoch), view)
        for epoch in finding.epochs
        if isinstance(epoch, int | float | str)
    )
    if exact := [moment for moment in stated if moment is not None]:
        return max(exact)
    if rules.in_utc.search(finding.details):
        view = view._replace(zone=UTC)
    if (cue := rules.resets.search(finding.details)) and (moment := time_after(cue, view)):
        return moment
    # curl can write the headers to one stream and the body to the other.
    responses = [] if rules.agent else [flatten(last_response(text)) for text in texts]
    return find_reset(" ; ".join([*responses, finding.details]), view)


def _last_words(texts: list[str], view: Viewpoint) -> tuple[str, float] | None:
    """A closing line that states a reset, for a run that is limited by its exit code alone."""
    for text in texts:
        for line in reversed(text.rstrip().split("\n")[-SHORT_OUTPUT:]):
            if (reset := find_reset(flatten(line), view)) is not None:
                return line, reset
    return None


def _shorten(line: str) -> str:
    line = " ".join(line.split())
    return line if len(line) <= LONGEST_LINE else line[: LONGEST_LINE - 1] + "…"
