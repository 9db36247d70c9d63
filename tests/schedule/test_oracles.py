"""Timetables against two independent readings: cronsim, and a walk over real minutes."""

import random
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim, CronSimError

from slotd.schedule.timetable import Firings, Timetable
from slotd.schedule.zones import wall_time

CHANGES = [
    ("America/New_York", "2026-03-08T07:00"),
    ("America/New_York", "2026-11-01T06:00"),
    ("Australia/Lord_Howe", "2026-10-03T15:30"),  # half an hour
    ("Australia/Lord_Howe", "2026-04-04T15:00"),
    ("Pacific/Chatham", "2026-09-26T14:00"),
    ("Pacific/Chatham", "2026-04-04T14:00"),
    ("America/Santiago", "2026-09-06T04:00"),  # midnight does not exist
    ("America/Havana", "2026-11-01T05:00"),  # midnight comes twice
    ("Antarctica/Troll", "2026-10-25T01:00"),  # two hours
    ("Pacific/Apia", "2011-12-30T10:00"),  # a whole day does not exist
]


def random_field(rng, low, high, star):
    first, last = sorted(rng.sample(range(low, high + 1), 2))
    step = rng.randint(2, high // 2)
    if rng.random() < star:
        return rng.choice(["*", "*", f"*/{step}"])
    return rng.choice([f"{first}", f"{first},{last}", f"{first}-{last}", f"{first}-{last}/{step}"])


def walk(crons, zone, start, end, floor):
    """Visit each real minute, and each wall minute that the clock jumps over."""
    fields = [(CronSim(cron, datetime.now(UTC)), cron.split()) for cron in crons]
    fixed = [sim for sim, words in fields if "*" not in (words[0][0], words[1][0])]
    following = [sim for sim, _ in fields if sim not in fixed]

    def matches(sims, wall):
        return any(
            wall.minute in sim.minutes
            and wall.hour in sim.hours
            and wall.isoweekday() % 7 in {day % 7 for day in sim.weekdays}
            for sim in sims
        )

    def shown(moment):
        return datetime.fromtimestamp(moment, zone).replace(tzinfo=UTC)

    reached = max(shown(moment) for moment in range(start - 3 * 3600, start + 1, 60))
    reached = max(reached, datetime.fromtimestamp(floor or 0, UTC))
    for moment in range(start + 60, end + 1, 60):
        wall = shown(moment)
        fires = matches(following, wall)
        while reached < wall:
            reached += timedelta(minutes=1)
            fires |= matches(fixed, reached)
        if fires:
            yield moment


def stepped(timetable, after, until, *context):
    while (after := timetable.next_after(after, *context)) is not None and after <= until:
        yield after


def summary(dues):
    padded = [None, None, *dues]
    return Firings(len(dues), dues[0] if dues else None, *padded[-2:])


def test_random_expressions_fire_when_cronsim_says():
    rng, zone, compared = random.Random(1), ZoneInfo("Asia/Kolkata"), 0
    for _ in range(400):
        ranges = ((0, 59, 0.3), (0, 23, 0.3), (1, 31, 0.5), (1, 12, 0.6), (0, 7, 0.5))
        cron = " ".join(random_field(rng, *field) for field in ranges)
        start = rng.randrange(1_700_000_000, 2_000_000_000)
        try:
            oracle = CronSim(cron, datetime.fromtimestamp(start, zone))
        except CronSimError:
            continue
        expected = [due.timestamp() for due in islice(oracle, rng.randint(1, 30))]
        timetable = Timetable([cron])
        assert list(stepped(timetable, start, expected[-1], zone, 0)) == expected, cron
        assert timetable.between(start, expected[-1], zone, 0) == summary(expected), cron
        compared += 1
    assert compared > 380


@pytest.mark.parametrize(("name", "change"), CHANGES)
def test_clock_changes_match_a_walk_over_real_minutes(name, change):
    rng, zone = random.Random(name + change), ZoneInfo(name)
    middle = int(datetime.fromisoformat(change + "Z").timestamp())
    assert wall_time(middle, zone) - wall_time(middle - 1, zone) != 1
    for _ in range(20):
        crons = [
            f"{random_field(rng, 0, 59, 0.3)} {random_field(rng, 0, 4, 0.2)} * * "
            f"{random_field(rng, 0, 7, 0.7)}"
            for _ in range(rng.randint(1, 3))
        ]
        start, end = middle + 60 * rng.randint(-400, 60), middle + 60 * rng.randint(60, 1500)
        floor = rng.choice([None, None, wall_time(start, zone) + 60 * rng.randint(0, 400)])
        every = rng.choice([None, None, 60, 420, 1800, 90, 82.5, 5400])
        anchor = start + rng.choice([0, -86400, 3600, 0.25, 7.5])
        on_calendar = set(walk(crons, zone, start, end, floor))
        interval = {anchor + step * every for step in range(1, 4000)} if every else set()
        expected = sorted(due for due in on_calendar | interval if start < due <= end)

        timetable, context = Timetable(crons, every=every), (zone, anchor, floor)
        assert list(stepped(timetable, start, end, *context)) == expected, crons
        assert {due for due in expected if timetable.on_calendar(due, zone, floor)} == on_calendar
        for _ in range(10):
            edges = [
                middle - 1,
                middle,
                rng.uniform(start, end),
                *rng.choices(expected or [end], k=2),
            ]
            after, until = sorted(max(start, edge) for edge in rng.sample(edges, 2))
            inside = [due for due in expected if after < due <= until]
            assert timetable.between(after, until, *context) == summary(inside), crons


def test_counting_over_years_agrees_with_stepping():
    rng, zone = random.Random(2), ZoneInfo("Europe/Berlin")
    for _ in range(15):
        crons = [f"30 2 {random_field(rng, 1, 28, 0.3)} * {random_field(rng, 0, 7, 0.5)}"]
        every = rng.choice([None, 86400, 7 * 3600 + 30, 5 * 86400, 25 * 3600])
        timetable = Timetable(crons, [9000, 9030], rng.sample(range(7), 2), every)
        start = 1_800_000_000 // 86400 * 86400 + 5400
        end = start + rng.randrange(700 * 86400)
        expected = summary(list(stepped(timetable, start, end, zone, start)))
        assert timetable.between(start, end, zone, start) == expected
