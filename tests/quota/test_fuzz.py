"""Any output gets a verdict: never an exception, a hang or an absurd reset."""

import json
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotd.core.plan import Quota
from slotd.quota.judge import JUDGED_BYTES, LONGEST_LINE, judge
from slotd.quota.patterns import check_pattern
from slotd.quota.presets import PRESETS
from slotd.quota.times import FURTHEST

NOW = 1802250000
QUOTAS = [*map(Quota, PRESETS), Quota(patterns=(r"limit(?P<reset>.*)",), exit_codes=(75,))]
TIME_WORDS = [
    "0", "1", "12", "29", "31", "99", "2027", "0000", "1802253600", "1e999", "٣", "²", ":", ":60",
    ".", ",", "-", "+", "/", "T", "Z", "am", "pm", "ms", "h", "days", "an ", "in ", "at ", "Feb ",
    "Mon ", "noon", "tomorrow", "(", ")", "UTC", "GMT+19", "PT", "Asia/Tokyo", "America/Argentina",
    "Etc/../x", " ",
]  # fmt: skip
WORDS = [
    "You've hit your limit", "resets ", "Retry-After: ", "x-ratelimit-reset: ", "HTTP/2 429",
    "HTTP/2 200", "ERROR: ", "CLAUDE_QUOTA_JOB_SKIPPED ", "retrying", "\n", "\r", "\x1b[", "\x1b]",
    "\x00", "\ud800", "\\", "{", "}", "[", "]", '"', '  File "', "  at x",
]  # fmt: skip
KEYS = [
    "type", "msg", "error", "errors", "result", "is_error", "subtype", "status", "message",
    "response", "severity", "ok", "rate_limit_info", "resetsAt", "rateLimitType", "overageStatus",
]  # fmt: skip
VALUES = ["result", "error", "rejected", "rate_limit_event", "turn.failed", WORDS[0], 429, 10**30]


def joined(words):
    return st.lists(st.sampled_from(words), max_size=12).map("".join)


values = st.recursive(
    st.sampled_from([*VALUES, None, True, float("nan"), float("inf")]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)
outputs = st.one_of(
    st.text(),
    joined(WORDS + TIME_WORDS),
    joined(TIME_WORDS).map("You've hit your limit · resets {}".format),
    st.dictionaries(st.sampled_from(KEYS), values, max_size=5).map(json.dumps),
)


def check(verdict):
    assert verdict.reset is None or (verdict.limited and abs(verdict.reset - NOW) <= FURTHEST)
    assert len(verdict.line) <= LONGEST_LINE
    assert "\x1b" not in verdict.line
    assert bool(verdict.line) == verdict.limited


@settings(max_examples=200)
@given(outputs, outputs, st.sampled_from([0, 1, 75]))
def test_any_output_gets_a_sound_verdict(stdout, stderr, code):
    for quota in QUOTAS:
        check(judge(quota, code, [stdout, stderr], NOW, ZoneInfo("Australia/Lord_Howe")))


@pytest.mark.parametrize(
    "unit", ["[", "[\n", "{}", " ", "9", "\\", "\x1b]", "you hit your ", "resets in "]
)
def test_a_flood_does_not_hide_the_limit_after_it(unit):
    flood = unit * (JUDGED_BYTES // len(unit))
    for quota in (Quota("claude"), Quota("http")):
        verdict = judge(quota, 1, [f"{flood}\nYou've hit your limit"], NOW, ZoneInfo("UTC"))
        check(verdict)
        assert verdict.limited


@given(joined([*"()[]{}|*+?\\^$.a1,<>=!#", "(?", "(?P<reset>", "(?x)", "{e<=1}", "{999}", r"\K"]))
def test_a_pattern_is_refused_clearly_or_can_be_used(pattern):
    try:
        check_pattern(pattern)
    except ValueError as error:
        assert str(error).startswith("the pattern")
    else:
        check(judge(Quota(patterns=(pattern,)), 1, ["a1, (a) 11\n"], NOW, ZoneInfo("UTC")))
