from itertools import pairwise

from tests.support.world import DAY, HOUR, MINUTE, MONDAY, World, at

NINE = "jobs: {a: {run: x, at: 9:00}}"


def test_after_sleep_the_latest_firing_runs_and_the_rest_are_one_record():
    world = World("jobs: {a: {run: x, cron: '0 * * * *'}}").sleep_until(at("5:10")).wait(MINUTE)
    assert [(run.state, run.reason, run.count, run.due) for run in world.runs()] == [
        ("skipped", "missed", 4, at("4:00")),
        ("ok", None, 1, at("5:00")),
    ]
    assert world.starts() == [at("5:10:30")]


def test_a_brief_wake_starts_nothing():
    world = World("jobs: {a: {run: x, at: 1:00}, b: {run: x, at: '3:00:05', when: 'true'}}")
    for hour in ("2:00", "3:00", "4:00"):
        world.sleep_until(at(hour)).wait(20)
    assert (world.starts(), world.checks) == ([], [])
    assert len(world.wait(15).starts()) == 2


def test_after_a_start_only_missed_runs_wait_and_they_go_a_second_apart():
    missed = "".join(f"  j{n}: {{run: x, at: 1:00}}\n" for n in range(3))
    world = World(f"jobs:\n{missed}  fresh: {{run: x, at: '2:00:05'}}")
    world.start(later=2 * HOUR)
    assert [start - at("2:00") for start in world.wait(MINUTE).starts()] == [5, 30, 31, 32]


def test_a_fresh_firing_does_not_inherit_the_delay_of_a_missed_one():
    world = World("jobs: {a: {run: x, every: 10s, max_late: 1h}}", behave=lambda _: (1, "ok"))
    world.start(later=15)
    assert world.wait(6).starts() == [MONDAY + 20]


def test_a_missed_firing_is_not_dropped_for_a_run_that_ended_while_the_daemon_was_down():
    world = World("jobs: {a: {run: x, cron: '0 * * * *'}}").until(at("1:00:05"))
    world.start(later=HOUR)
    assert world.wait(MINUTE).story("a") == ["ok", "ok"]


def test_opening_the_lid_on_fifteen_quota_jobs_starts_one_at_a_time():
    jobs = "".join(f"  j{n}: {{run: x, at: 3:00, quota: q, slot: false}}\n" for n in range(15))
    world = World("quotas: {q: {preset: claude}}\njobs:\n" + jobs, behave=lambda _: (100, "ok"))
    starts = world.sleep_until(at("8:00")).wait(HOUR).starts()
    assert [b - a for a, b in pairwise(starts)] == [100] * 14


def test_a_year_away_is_two_records_a_job():
    jobs = "".join(f"  j{n}: {{run: x, cron: '* * * * *'}}\n" for n in range(1000))
    world = World("jobs:\n" + jobs)
    world.start(later=365 * DAY + 1)
    assert sorted(run.count for run in world.runs()) == [1] * 1000 + [365 * 1440 - 1] * 1000


def test_a_flight_west_does_not_repeat_todays_nine_oclock():
    world = World(NINE, now=at("2027-01-04T08:00+09:00"), zone="Asia/Tokyo").wait(2 * HOUR)
    world.sleep_until(at("2027-01-04T03:00-08:00"), zone="America/Los_Angeles").start()
    world.until(at("2027-01-05T12:00-08:00"))
    assert world.starts() == [at("2027-01-04T09:00+09:00"), at("2027-01-05T09:00-08:00")]


def test_a_flight_east_fires_the_time_that_it_jumped_over_once():
    world = World(NINE, now=at("2027-01-04T05:00-05:00"), zone="America/New_York")
    world.wait(HOUR).move_to("Europe/Berlin").move_to("America/New_York").move_to("Europe/Berlin")
    world.until(at("2027-01-05T12:00+01:00"))
    assert world.starts() == [at("2027-01-04T12:00+01:00"), at("2027-01-05T09:00+01:00")]


def test_a_zone_that_changed_while_the_daemon_was_down_follows_the_same_rule():
    world = World(NINE, now=at("2027-01-04T08:00+01:00"), zone="Europe/Berlin").wait(2 * HOUR)
    world.zone = type(world.zone)("America/New_York")
    world.start(later=HOUR)
    assert len(world.until(at("2027-01-04T23:00-05:00")).starts()) == 1


def test_a_job_with_its_own_zone_and_a_starred_hour_ignore_the_flight():
    world = World(
        "jobs: {own: {run: x, at: 9:00, timezone: UTC}, hourly: {run: x, cron: '0 * * * *'}}"
    )
    world.until(at("5:30")).move_to("America/New_York").until(at("10:30"))
    assert (world.starts("own"), len(world.starts("hourly"))) == ([at("9:00")], 10)


def test_a_clock_set_back_fires_nothing_twice():
    world = World(NINE).until(at("9:30")).set_clock(at("8:00"))
    world.start()
    assert world.until(at("10:00", day=1)).starts() == [at("9:00"), at("9:00", day=1)]


def test_after_a_step_back_of_over_a_day_schedules_resume():
    world = World("jobs: {a: {run: x, at: 9:00}, b: {run: x, every: 6h}}", now=MONDAY + 400 * DAY)
    world.wait(DAY + MINUTE).set_clock(MONDAY).until(at("10:00"))
    assert [start for start in world.starts() if start < MONDAY + DAY] == [at("6:00"), at("9:00")]


def test_a_clock_set_back_does_not_stretch_a_retry_delay():
    text = "jobs: {a: {run: x, at: 9:00, retries: 1}}"
    world = World(text, behave=lambda _: (1, "failed")).until(at("9:00:31")).set_clock(at("7:00"))
    assert len(world.wait(31).starts()) == 2


def test_daylight_saving_gives_one_firing_on_both_days():
    text = "timezone: Europe/Berlin\njobs: {a: {run: x, at: 2:30}}"
    spring = World(text, now=at("2027-03-28T00:00+01:00")).wait(20 * HOUR)
    autumn = World(text, now=at("2027-10-31T00:00+02:00")).wait(20 * HOUR)
    assert spring.starts() == [at("2027-03-28T03:00+02:00")]
    assert autumn.starts() == [at("2027-10-31T02:30+02:00")]
