from datetime import UTC, datetime
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from slotd.schedule.jitter import jitter_for
from slotd.schedule.timetable import Firings, Timetable
from slotd.schedule.zones import wall_time

NEW_YORK, TOKYO = ZoneInfo("America/New_York"), ZoneInfo("Asia/Tokyo")
NINE = 9 * 3600


def moment(text):
    return datetime.fromisoformat(text).timestamp()


def dues(timetable, start, count, zone=NEW_YORK, floor=None):
    due, found = moment(start), []
    for _ in range(count):
        due = timetable.next_after(due, zone, moment(start), floor)
        found.append(datetime.fromtimestamp(due, zone).isoformat(timespec="minutes")[5:])
    return found


def test_times_that_spring_skips_fire_once_when_the_gap_ends():
    found = dues(Timetable(["15,45 2 * * *"]), "2026-03-08T00:00-05:00", 2)
    assert found == ["03-08T03:00-04:00", "03-09T02:15-04:00"]


def test_a_time_that_autumn_repeats_fires_once():
    found = dues(Timetable(at=[5400]), "2026-11-01T00:00-04:00", 2)
    assert found == ["11-01T01:30-04:00", "11-02T01:30-05:00"]


def test_a_starred_hour_follows_the_clock_through_autumn():
    found = dues(Timetable(["30 * * * *"]), "2026-11-01T01:00-04:00", 3)
    assert found == ["11-01T01:30-04:00", "11-01T01:30-05:00", "11-01T02:30-05:00"]


def test_a_flight_west_does_not_repeat_nine_but_starred_schedules_go_on():
    landing = "2026-08-15T08:00-04:00"
    floor = wall_time(moment(landing), TOKYO)
    assert dues(Timetable(at=[NINE]), landing, 1, floor=floor) == ["08-16T09:00-04:00"]
    assert dues(Timetable(["0 * * * *"]), landing, 1, floor=floor) == ["08-15T09:00-04:00"]


def test_a_flight_east_finds_only_the_fixed_times_it_jumped_over():
    landing = moment("2026-08-15T08:00-04:00")
    skipped = wall_time(landing, NEW_YORK), wall_time(landing, TOKYO)
    jumped = [Timetable(at=[hour * 3600]).fixed_between(*skipped) for hour in (8, 9, 21, 22)]
    assert jumped == [False, True, True, False]
    assert not Timetable(["0 * * * *"], every=60).fixed_between(*skipped)


def test_february_29_on_a_sunday_is_found_forty_years_on():
    due = Timetable(["0 0 29 2 */7"]).next_after(moment("2088-03-01T00:00Z"), UTC, 0)
    assert due == moment("2128-02-29T00:00Z")


def test_a_schedule_that_only_names_skipped_minutes_ends_its_search():
    assert Timetable(["* 2 8-14 3 */7"]).next_after(1.8e9, NEW_YORK, 0) is None


def test_fifty_years_of_minutes_are_counted_exactly():
    start, end = moment("2026-01-01T00:00Z"), moment("2076-01-01T00:00Z")
    found = Timetable(["* * * * *"], every=30).between(start, end, NEW_YORK, start)
    assert found == Firings((end - start) // 30, start + 30, end - 30, end)


def test_intervals_neither_drift_nor_repeat():
    timetable, anchor, found = Timetable(every=1.1), 1_800_000_000.123, []
    for _ in range(2000):
        found.append(timetable.next_after(found[-1] if found else anchor - 99, UTC, anchor))
    assert found == [anchor + step * 1.1 for step in range(1, 2001)]
    assert all(timetable.between(a, b, UTC, anchor).count == 1 for a, b in pairwise(found))


def test_no_triggers_give_no_firings():
    assert Timetable().next_after(0, UTC, 0) is None
    assert Timetable().between(0, 1e9, UTC, 0) == Firings(0, None, None, None)
    assert Timetable().calendar_key == Timetable(every=5).calendar_key == ""


def test_timetables_that_mean_the_same_are_equal():
    same = [
        Timetable(at=[NINE], days=[1, 2]),
        Timetable(["0 9 * * mon-tue"]),
        Timetable(["0 9 * * 2", "00 09 * 1-12 1"], at=[NINE], days=[1]),
    ]
    assert len(set(same)) == 1
    assert {timetable.calendar_key for timetable in same} == {
        "e60fbd8d907fccf7a462"
    }  # it is stored
    assert Timetable(["0 9 1-31 * 1"]) == Timetable(at=[NINE])
    assert Timetable(["0 * * * *"]).calendar_key != Timetable(["0 0-23 * * *"]).calendar_key
    assert Timetable(at=[NINE], every=5) != Timetable(at=[NINE])


@pytest.mark.parametrize(
    ("timetable", "words"),
    [
        (Timetable(), "only by hand"),
        (Timetable(every=5415), "every 1h30m15s"),
        (Timetable(["* * * * *"]), "every minute"),
        (Timetable(["5 * * * *"]), "every hour at :05"),
        (Timetable(["36 */2 * * *"]), "every 2 hours from 00:36"),
        (
            Timetable(["*/15 9-17 * * 6,0"]),
            "every 15 minutes from 09:00 to 17:45 on Saturday and Sunday",
        ),
        (Timetable(["*/25 * * * *"]), "at :00, :25 and :50 past every hour"),
        (
            Timetable(at=[NINE, 37830], days=range(1, 6)),
            "at 09:00 and 10:30:30 on Monday to Friday",
        ),
        (Timetable(["@yearly"], every=60), "at 00:00 on the 1st of January; every 1m"),
        (Timetable(["0 9 13 * fri"]), "at 09:00 on the 13th and on Friday"),
        (Timetable(["0 9 1-7 * */7"]), "at 09:00 on the 1st to 7th if it falls on Sunday"),
    ],
)
def test_words(timetable, words):
    assert timetable.describe() == words


def test_jitter_is_repeatable_spread_and_within_half_the_gap():
    delays = [jitter_for("feed", 60.0 * minute, 120, 60) for minute in range(1000)]
    assert delays[7] == jitter_for("feed", 420, 120, 60) != jitter_for("post", 420, 120, 60)
    assert {int(delay) for delay in delays} == set(range(30))
    assert jitter_for("feed", 0, 0, None) == 0
