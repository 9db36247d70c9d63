import pytest

from slotd.core.run import Hold
from tests.support.world import DAY, HOUR, MINUTE, MONDAY, World, at

HOURLY = "groups: {g: {}}\njobs: {a: {run: x, cron: '0 * * * *', group: g}, b: {run: x, at: 1:00}}"


def test_a_pause_skips_firings_and_survives_a_restart():
    world = World(HOURLY).pause("g", scope="group").until(at("1:30"))
    world.start(later=5)
    world.until(at("2:30")).resume().until(at("3:30"))
    assert world.story("a") == [("skipped", "paused")] * 2 + ["ok"]
    assert world.story("b") == ["ok"]


@pytest.mark.parametrize("asked_at", ["pause", "resume"])
def test_catch_up_runs_the_latest_paused_firing_under_its_own_record(asked_at):
    world = World(HOURLY).pause(catch_up=asked_at == "pause").until(at("2:30"))
    world.resume(catch_up=asked_at == "resume").wait(MINUTE)
    assert world.story("a") == [("skipped", "paused"), "ok"]
    assert world.story("b") == ["ok"]


def test_catch_up_leaves_a_job_that_ran_since_or_is_too_late():
    world = World(HOURLY).pause(catch_up=True).until(at("1:30"))
    world.run("b", force=True)
    world.until(at("1:58")).resume().wait(MINUTE)
    assert world.story("a") == [("skipped", "paused")]
    assert world.story("b") == [("skipped", "paused"), "ok"]


def test_a_pause_that_ends_in_sleep_covers_only_what_was_due_inside_it():
    world = World(HOURLY).pause(until=at("3:00")).sleep_until(at("3:10")).wait(MINUTE)
    assert world.story("a") == [("skipped", "paused")] * 2 + ["ok"]
    assert world.story("b") == [("skipped", "paused")]


def test_a_run_that_was_owed_stays_owed_through_a_pause():
    text = "slots: 1\njobs: {hog: {run: x, on_start: true}, a: {run: x, every: 2s, max_late: 1h}}"
    world = World(text).wait(3).pause().wait(20)
    assert world.story("a")[0] == ("waiting", "paused")
    assert world.starts("a") == []
    assert world.resume().runs("a")[0].state == "running"


def test_an_edit_makes_nothing_owed_for_the_past():
    world = World("jobs: {a: {run: x, at: 20:00}}").until(at("12:00"))
    world.edit("jobs: {a: {run: x, at: 11:00}, b: {run: x, at: 11:00}}").until(at("23:00"))
    assert world.runs() == []


def test_an_interval_survives_edits_restarts_and_a_spell_of_removal():
    text = "jobs: {a: {run: %s, every: 1h, on_start: true}}"
    world = World(text % "x").wait(10 * MINUTE).edit(text % "y")
    world.start(later=10)
    world.edit("jobs: {}").wait(2 * HOUR).edit(text % "z").wait(HOUR)
    assert world.starts() == [MONDAY, MONDAY + 3 * HOUR]


def test_a_removed_job_is_forgotten_after_thirty_days():
    text = "jobs: {a: {run: x, on_start: true}}"
    world = World(text).wait(MINUTE).pause("a").edit("jobs: {}").wait(31 * DAY).edit(text)
    assert world.story("a") == ["ok", "running"]


@pytest.mark.parametrize(
    ("edit", "reason"), [("{}", "removed"), ("{a: {run: x, enabled: false}}", "disabled")]
)
def test_removing_or_disabling_a_job_skips_its_waiting_run(edit, reason):
    world = World("jobs: {a: {run: x}}").pause()
    world.run("a")
    assert world.edit(f"jobs: {edit}").story("a") == [("skipped", reason)]


def test_on_start_fires_once_a_boot():
    world = World(
        "jobs: {a: {run: x, on_start: true}, b: {run: x, on_start: true, start_when_added: false}}"
    ).wait(MINUTE)
    world.start()
    world.boot = "second"
    world.start()
    assert (len(world.runs("a")), len(world.runs("b"))) == (2, 1)


def test_conditions_are_checked_every_thirty_seconds_and_only_while_a_run_waits():
    world = World("jobs: {a: {run: x, at: 1:00, needs: network}}")
    world.unmet = lambda job: Hold("condition", "no route") if world.now < at("1:01") else None
    world.until(at("5:00"))
    assert [moment for moment, _ in world.checks] == [at("1:00"), at("1:00:30"), at("1:01")]
    assert world.starts() == [at("1:01")]


def test_an_unmet_condition_holds_a_run_until_it_is_too_late():
    world = World("jobs: {a: {run: x, at: 1:00, when: 'false', max_late: 2m}}")
    world.unmet = lambda job: Hold("condition", "exited with 1")
    assert world.until(at("2:00")).story("a") == [("skipped", "condition")]
