from itertools import pairwise

import pytest

from tests.support.world import DAY, HOUR, MINUTE, World, at

QUOTA = "quotas: {q: {exit_codes: [75], margin: 0s}}\njobs:\n"


def spent_until(reset, stated=True, seconds=10):
    """Runs of the quota are refused until `reset`."""

    def behave(run):
        if run.quota and run.started < reset:
            return 1, "limited", reset if stated else None
        return seconds, "ok"

    return behave


def held(jobs, until, **options):
    world = World(QUOTA + jobs, now=at("7:00"), **options)
    world.core.open_quota("q", until - world.now)
    return world.settle()


def state_of(world):
    return world.core.book.breaker("q").state


def test_slots_at_nine_and_six_with_recovery_at_one_give_one_catch_up():
    world = held("  a: {run: x, at: [9:00, 18:00], quota: q}", at("13:00")).until(at("17:00"))
    assert [(run.due, run.started) for run in world.runs()] == [(at("9:00"), at("13:00"))]


def test_two_held_slots_give_one_run():
    world = held("  a: {run: x, at: [8:00, 10:30], quota: q}", at("13:00")).until(at("23:00"))
    assert world.story("a") == [("skipped", "quota"), "ok"]


def test_nothing_is_caught_up_that_is_not_owed():
    world = World(
        QUOTA
        + "  ran: {run: x, at: 6:00, quota: q}\n"
        + "  later: {run: x, at: 15:00, quota: q}\n"
        + "  free: {run: x, at: 9:00}\n"
        + "  hourly: {run: x, every: 1h, quota: q}\n"
    ).until(at("7:30"))
    world.core.open_quota("q", 6 * HOUR)
    world.settle().until(at("13:59"))
    assert [start for start in world.starts() if start > at("7:30")] == [at("9:00")]
    assert world.story("hourly")[7:] == [("skipped", "quota")] * 6


def test_a_daily_interval_stays_owed():
    world = held("  a: {run: x, every: 1d, quota: q}", at("9:00", day=1))
    assert world.until(at("10:00", day=1)).starts() == [at("9:00", day=1)]


def test_max_late_today_drops_yesterdays_slot():
    world = held("  a: {run: x, at: 18:00, quota: q, max_late: today}", at("1:00", day=1))
    assert world.until(at("9:00", day=1)).story("a") == [("skipped", "quota")]


def test_catch_ups_go_one_at_a_time_but_a_fresh_firing_does_not_wait():
    late = "".join(f"  j{n}: {{run: x, at: 9:00, quota: q}}\n" for n in range(4))
    world = held(
        late + "  fresh: {run: x, at: 14:30, quota: q}", at("13:00"), behave=lambda _: (HOUR, "ok")
    ).until(at("20:00"))
    assert world.starts() == [at(t) for t in ("13:00", "14:00", "14:30", "15:00", "16:00")]


def test_a_new_trip_stops_the_drain_and_loses_nothing():
    def behave(run):
        spent = at("13:00:15") < run.started < at("15:00")
        return (1, "limited", at("15:00")) if spent else (10, "ok")

    jobs = "".join(f"  j{n}: {{run: x, at: 9:00, quota: q}}\n" for n in range(5))
    world = held(jobs, at("13:00"), behave=behave).until(at("14:00"))
    assert len(world.starts()) == 3
    world.start(later=1)
    world.until(at("16:00"))
    assert sorted(run.job for run in world.runs() if run.state == "ok") == [
        f"j{n}" for n in range(5)
    ]
    assert len(world.starts()) == 6


def test_a_limit_holds_until_the_reset_plus_margin_and_costs_no_retry():
    def behave(run):
        return (1, "limited", at("10:00")) if run.attempt == 1 else (1, "failed")

    text = "quotas: {q: {preset: claude}}\njobs: {a: {run: x, at: 9:00, quota: q, retries: 1}}"
    world = World(text, behave=behave).until(at("12:00"))
    assert world.story("a") == ["limited", "failed", "failed"]
    assert world.starts()[1] == at("10:01:30")


def test_with_no_readable_time_the_backoff_doubles_up_to_an_hour():
    behave = spent_until(at("14:00"), stated=False)
    world = World(QUOTA + "  a: {run: x, at: 9:00, quota: q}", behave=behave).until(at("15:00"))
    gaps = [(b - a - 1) / MINUTE for a, b in pairwise(world.starts())]
    assert gaps == [5, 10, 20, 40, 60, 60, 60, 60]
    assert state_of(world) == "closed"


def test_a_reset_that_has_passed_does_not_cause_a_tight_loop():
    world = World(
        QUOTA + "  a: {run: x, at: 9:00, quota: q}", behave=lambda _: (1, "limited", at("8:55"))
    )
    assert len(world.until(at("9:10")).starts()) == 3


def test_runs_that_hit_the_same_limit_together_back_off_once():
    jobs = "".join(f"  j{n}: {{run: x, at: 9:00, quota: q}}\n" for n in range(4))
    world = World(QUOTA + jobs, behave=spent_until(at("9:01"), stated=False)).until(at("10:00"))
    assert world.starts()[4] == at("9:05:01")


def test_a_run_that_began_before_the_trip_cannot_close_it():
    world = World(QUOTA + "  a: {run: x, quota: q}\n  b: {run: x, quota: q}", behave=lambda _: None)
    early, limited = world.run("a"), world.run("b")
    assert state_of(world.finish(limited, "limited").finish(early)) == "open"


def test_a_failed_probe_passes_the_probe_on():
    world = held(
        "  a: {run: x, at: 8:00, quota: q}\n  b: {run: x, at: 8:30, quota: q}",
        at("9:00"),
        behave=lambda run: (10, "failed" if run.job == "a" else "ok"),
    )
    assert state_of(world.until(at("9:00:15"))) == "half-open"
    assert state_of(world.until(at("9:01"))) == "closed"


def test_a_job_that_is_always_limited_does_not_keep_the_others_from_running():
    jobs = "".join(f"  j{n}: {{run: x, at: 9:01, quota: q}}\n" for n in range(3))
    world = World(
        QUOTA + jobs + "  doomed: {run: x, at: 9:00, quota: q, priority: 5}",
        behave=lambda run: (1, "limited" if run.job == "doomed" else "ok"),
    ).until(at("11:00"))
    assert [world.story(f"j{n}") for n in range(3)] == [["ok"]] * 3


def test_a_long_hold_is_probed_hourly_until_six_hours_remain():
    world = World(QUOTA + "  a: {run: x, at: 9:00, quota: q}", behave=spent_until(at("18:30")))
    world.until(at("10:30")).start()
    hours = [round((start - at("0:00")) / HOUR, 1) for start in world.until(at("19:00")).starts()]
    assert hours == [9, 10, 11, 12, 18.5]


def test_an_early_probe_finds_a_quota_that_came_back_soon():
    def behave(run):
        return (1, "limited", at("9:00", day=3)) if run.started < at("11:30") else (1, "ok")

    world = World(QUOTA + "  a: {run: x, every: 15m, quota: q}", now=at("9:00"), behave=behave)
    assert state_of(world.until(at("13:00"))) == "closed"


def test_no_early_probe_by_hand_or_by_a_run_that_would_be_lost():
    by_hand = held("  a: {run: x, at: 9:00, quota: q}", at("23:00")).until(at("22:00"))
    assert by_hand.starts() == []
    jobs = "".join(
        f"  j{n}: {{run: x, at: {n}:00, quota: q, rerun_limited: false}}\n" for n in (8, 9)
    )
    world = World(QUOTA + jobs, behave=spent_until(at("23:00"))).until(at("22:00"))
    assert world.starts() == [at("8:00")]


@pytest.mark.parametrize(
    ("setting", "seconds", "rerun"),
    [
        ("", 59, True),
        ("", 61, False),
        (", rerun_limited: true", 600, True),
        (", rerun_limited: false", 1, False),
    ],
)
def test_a_limited_run_is_run_again_or_the_user_is_told(setting, seconds, rerun):
    world = World(
        QUOTA + f"  a: {{run: x, at: 9:00, quota: q{setting}}}",
        behave=lambda run: (seconds, "limited" if run.attempt == 1 else "ok"),
    ).wait(DAY)
    assert world.story("a") == (["limited", "ok"] if rerun else ["limited"])
    assert bool(world.not_rerun) != rerun


def test_runs_whose_jitter_ended_in_downtime_are_caught_up_one_at_a_time():
    jobs = "".join(f"  {name}: {{run: x, at: 9:00, quota: q, jitter: 30m}}\n" for name in "abc")
    world = World(QUOTA + jobs).until(at("9:00"))
    world.start(later=HOUR)
    assert [b - a for a, b in pairwise(world.wait(HOUR).starts())] == [10, 10]
