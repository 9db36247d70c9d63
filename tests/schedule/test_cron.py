from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from slotd.schedule.cron import MINUTE, MONTH, WEEKDAY, _field_bits, parse_cron, parse_weekdays
from slotd.schedule.timetable import Timetable


@pytest.mark.parametrize(
    ("text", "field", "values"),
    [
        ("5/20", MINUTE, {5, 25, 45}),
        ("*/60", MINUTE, {0}),
        ("08,10-12", MINUTE, {8, 10, 11, 12}),
        ("5-7", WEEKDAY, {5, 6, 0}),
        ("sat-sun", WEEKDAY, {6, 0}),
        ("sun-tue", WEEKDAY, {0, 1, 2}),
        ("MON-FRI/2", WEEKDAY, {1, 3, 5}),
        ("Jan,september", MONTH, {1, 9}),
    ],
)
def test_fields(text, field, values):
    assert _field_bits(text.lower(), field) == sum(1 << value for value in values)


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("0 0 30 2 *", "never fires"),
        ("60 * * * *", "minute '60' is not in 0-59"),
        ("0 22-2 * * *", "write 22-23,0-2"),
        ("*/0 * * * *", "step of 0"),
        ("0 0 9 * * *", "five fields"),
        ("0 9 * * mnday", "did you mean 'monday'"),
        ("0 9 ? * *", "not a number"),
        ("@dayly", "did you mean '@daily'"),
        ("@reboot", "on_start"),
    ],
)
def test_errors_name_the_cause(expression, said):
    with pytest.raises(ValueError, match=said):
        parse_cron(expression)


def test_an_impossible_date_still_fires_on_its_weekday():
    assert Timetable(["0 0 30 2 mon"]).next_after(0, UTC, 0) == 32 * 86400


def test_weekdays_read_as_people_write_them():
    expected = {
        "Mon-Fri": {1, 2, 3, 4, 5},
        "Monday, Tuesday": {1, 2},
        "weekends": {6, 0},
        "fri-mon": {5, 6, 0, 1},
        "Tues & Thurs": {2, 4},
        "mon to wed": {1, 2, 3},
        "Mon – Tue": {1, 2},
        "Sundays": {0},
        "6-7": {6, 0},
        "every day": set(range(7)),
    }
    assert {text: parse_weekdays(text) for text in expected} == expected


FIELD = st.lists(st.sampled_from([*"**012379-,/²", "31", "feb", "sun", "9" * 50]), max_size=3)


@given(
    st.lists(FIELD.map("".join) | st.just("*"), min_size=5, max_size=5).map(" ".join) | st.text()
)
def test_any_text_is_refused_or_fires(text):
    try:
        timetable = Timetable([text])
    except ValueError as error:
        assert str(error).isprintable()
    else:
        assert timetable.next_after(1.8e9, UTC, 0) > 1.8e9
        assert timetable.describe()
