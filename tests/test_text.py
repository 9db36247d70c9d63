import pytest

from slotd.text import listing, printable, relative, span


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        *((0, "0s"), (0.004, "4ms"), (0.5, "0.5s"), (59.6, "1m"), (61, "1m1s"), (3600, "1h")),
        *((5400, "1h30m"), (3659, "1h"), (90_000, "1d1h"), (864_000, "10d")),
    ],
)
def test_a_span_has_its_two_largest_units(seconds, text):
    assert span(seconds) == text


def test_relative_times_face_both_ways():
    assert [relative(moment, 100) for moment in (10, 100.5, 160)] == ["1m30s ago", "now", "in 1m"]


def test_a_long_listing_counts_the_rest():
    assert listing("abcd", most=2) == "a, b and 2 more"


def test_control_characters_are_spelt_out_and_other_text_is_kept():
    assert printable("é\x1b[2J\u202e\n") == "é\\x1b[2J\\u202e\\n"
