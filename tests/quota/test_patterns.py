from datetime import UTC

import pytest

from slotd.core.plan import Quota
from slotd.quota import custom
from slotd.quota.judge import judge
from slotd.quota.patterns import check_pattern

LOG = "step 1\nstep 2\nstep 3\nstep 4\n"


def own(*patterns, **more):
    return Quota(patterns=patterns, **more)


@pytest.mark.parametrize(
    ("pattern", "reason"),
    [
        ("(", "not a regular expression"),
        ("(?au)x", "not a regular expression"),
        ("limit|", "matches empty text"),
        ("(a{900}){900}", "too large"),
        ("(?:" * 30 + "a" + ")+" * 30, "too large"),
        ("(" * 2000 + "a" + ")" * 2000, "nested too deeply"),
        ("a" * 6000, "longer than"),
    ],
    ids=range(7),
)
def test_an_unusable_pattern_is_refused_with_the_reason(pattern, reason):
    with pytest.raises(ValueError, match=reason):
        check_pattern(pattern)


def test_many_small_counts_are_not_taken_for_a_huge_pattern(wait):
    pattern = r"spent [0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}.{0,100000}"
    check_pattern(pattern)
    assert wait(own(pattern), "spent 00000000-0000-0000-0000-000000000000") is None


@pytest.mark.parametrize(
    ("pattern", "output", "expected"),
    [
        (r"SPENT (\w+) (?P<reset>\S+)", "SPENT 77 1802250600", 600),
        (r"SPENT (?<reset>\d+)", "SPENT 600", 600),
        (r"SPENT (\d+)", "SPENT 600 more to go", 600),
        (r"SPENT for (\d+)", "SPENT for 10 minutes", 600),
        (r"SPENT (\S+)", "SPENT 7pm (Asia/Tokyo)", 3600),
        (r"SPENT (.+)", "SPENT 2027-02-10T10:00:00Z", 3600),
        (r"SPENT (?P<reset>.+)", "SPENT, sorry\nSPENT so try again in 1h\nbye", 3600),
        (r"SPENT (\w+)", "SPENT tokens; resets in 10m", 600),
        (r"status (429|403)", "status 429", None),
        (r"SPENT(?: (?P<reset>\d+))?", "SPENT", None),
        (r"SPENT (?P<reset>.+)", "SPENT for a while", None),
        ("SPENT", "2027-02-10 08:59:59 SPENT -> 09:10", 600),
        ("SPENT", "SPENT 5000 of 5000", None),
        (r"^SPENT (\d+)$", "SPENT 5\r\n\x1b[31mSPENT 600\x1b[0m\r\nbye", 600),
        (r"SPENT\n(.+)", "SPENT\n10m", 600),
    ],
)
def test_a_pattern_gives_its_reset(wait, pattern, output, expected):
    assert repr(wait(own(pattern), output)) == repr(expected and float(expected))


def test_after_exit_0_a_pattern_must_match_the_last_word(wait):
    assert wait(own("SPENT"), "one\ncredits are SPENT\n", code=0) is None
    assert wait(own("SPENT"), LOG + "[sync] SPENT\n", code=0) is None
    assert wait(own("SPENT"), '{\n "a": 1,\n "b": 2,\n "state": "SPENT"\n}', code=0) is None
    assert wait(own("SPENT"), "SPENT\nbut then it worked\n", code=0) is False
    assert wait(own("SPENT"), LOG + "No run said SPENT\n", code=0) is False
    assert wait(own("SPENT", preset="claude"), LOG + "SPENT\n", code=0) is False
    answer = '{"type":"result","is_error":false,"result":"SPENT"}'
    assert wait(own("SPENT", preset="claude"), answer, code=0) is False


def test_presets_patterns_and_exit_codes_add_up(wait):
    quota = own("SPENT", preset="claude", exit_codes=(75,))
    assert wait(quota, "SPENT") is None
    assert wait(quota, "SPENT\nYou've hit your limit · resets 10am") == 3600
    assert wait(quota, "", code=75) is None
    assert wait(quota, "", "busy; come back in 10m", code=75) == 600
    assert wait(quota, "busy; come back in 10m") is False
    assert wait(own("SPENT"), "You've hit your limit") is False


def test_a_slow_pattern_is_given_up_and_the_others_still_apply(monkeypatch):
    monkeypatch.setattr(custom, "SEARCH_SECONDS", 0.1)
    verdict = judge(own("(a|aa)+$", "SPENT"), 1, ["a" * 200 + "!\nSPENT"], 0, UTC)
    assert (verdict.limited, verdict.line) == (True, "SPENT")
    assert "'(a|aa)+$' took over" in verdict.problem


@pytest.mark.parametrize(
    ("pattern", "output", "expected"),
    [
        (r"error (\d+): spent", "error 429: spent", None),
        (r"HTTP (4\d\d)", "HTTP 429", None),
        (r"(\d+) API calls used", "5000 API calls used", None),
        (r"limit of (\d+) reached", "limit of 100 reached", None),
        (r"spent (\d+)/\d+", "spent 100/100", None),
        (r"error (\d+)", "error 429, try again in 7s", 7),
        (r"code (?P<reset>\d+)", "code 30", 30),
        (r"back in (?P<reset>.+)", "back in 01:30:00", 5400),
        (r"back in (?P<reset>.+)", "back in 05:30", 330),
        (r"back at (?P<reset>.+)", "back at 09:30", 1800),
        (r"pause=(?P<reset>.+)", "pause=PT1H5M", 3900),
    ],
)
def test_the_words_around_a_group_tell_what_its_number_is(wait, pattern, output, expected):
    assert repr(wait(own(pattern), output)) == repr(expected and float(expected))
