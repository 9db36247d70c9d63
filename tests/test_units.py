import math
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slotd.units import (
    LONGEST_DURATION,
    parse_duration,
    parse_moment,
    parse_size,
    parse_time_of_day,
)

NEW_YORK = ZoneInfo("America/New_York")
PIECES = [*"0123456789.:-+ ,TZ", "\uff19", "²", "٣", "\0", "h", "m", "ms", "pm", "gb", "e9", "inf"]
PIECES += ["2026-03-08", "0001-01-01", "9999-12-31", "23:59", "today ", "9" * 90]


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def test_durations_read_as_people_write_them():
    expected = {
        "90s": 90,
        "15m": 900,
        "1h30m": 5400,
        "1h 30m": 5400,
        "2d": 172800,
        "1w": 604800,
        "500ms": 0.5,
        "1.5h": 5400,
        "5 minutes": 300,
        "45": 45,
        ".5": 0.5,
        "0": 0,
        " 2 H ": 7200,
        "1 hour and 5 mins": 3900,
        "\uff11\uff15m": 900,
        "0.1h": 360,
    }
    assert {text: parse_duration(text) for text in expected} == expected


@pytest.mark.parametrize("text", ["", "-5m", "1h30", "1:30", "nan", "inf", "1e9", "5x", "9999d"])
def test_a_doubtful_duration_is_refused(text):
    with pytest.raises(ValueError, match=r"duration|too long"):
        parse_duration(text)


def test_sizes_count_in_1024s():
    expected = {"512": 512, "1k": 1024, "500MB": 500 << 20, "1.5 GiB": 3 << 29, "2g": 2 << 30}
    assert {text: parse_size(text) for text in expected} == expected


def test_times_of_day_read_as_people_write_them():
    expected = {
        "9:00": 32400,
        "09:00:30": 32430,
        "6pm": 64800,
        "6:30 PM": 66600,
        "18:30": 66600,
        "12am": 0,
        "12:15 p.m.": 44100,
        "noon": 43200,
        "6:30\u202fPM": 66600,
        "0:00": 0,
    }
    assert {text: parse_time_of_day(text) for text in expected} == expected


@pytest.mark.parametrize("text", ["9", "540", "24:00", "9:60", "9:5", "13pm", "0am", "9:00:60", ""])
def test_a_doubtful_time_of_day_is_refused(text):
    with pytest.raises(ValueError, match="not a time of day"):
        parse_time_of_day(text)


@pytest.mark.parametrize(
    ("text", "past", "expected"),
    [
        ("9:00", False, "2026-03-08T09:00-04:00"),
        ("9:00", True, "2026-03-07T09:00-05:00"),
        ("6pm", False, "2026-03-07T18:00-05:00"),
        ("6pm", True, "2026-03-06T18:00-05:00"),
        ("12:00", False, "2026-03-08T12:00-04:00"),
        ("tomorrow 6pm", False, "2026-03-08T18:00-04:00"),
        ("2026-08-15", False, "2026-08-15T00:00-04:00"),
        ("2026-08-15 9:00", False, "2026-08-15T09:00-04:00"),
        ("2026-08-15T07:42:11+0900", False, "2026-08-15T07:42:11+09:00"),
        ("2026-08-15t07:00z", True, "2026-08-15T07:00+00:00"),
    ],
)
def test_moments(text, past, expected):
    assert parse_moment(text, moment("2026-03-07T12:00-05:00"), NEW_YORK, past) == moment(expected)


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join) | st.text(max_size=12))
def test_any_text_gives_a_bounded_answer_or_a_value_error(text):
    with suppress(ValueError):
        assert 0 <= parse_duration(text) <= LONGEST_DURATION
    with suppress(ValueError):
        assert 0 <= parse_time_of_day(text) < 86400
    with suppress(ValueError):
        assert 0 <= parse_size(text) <= 2**50
    with suppress(ValueError):
        assert math.isfinite(parse_moment(text, 1.8e9, NEW_YORK))
