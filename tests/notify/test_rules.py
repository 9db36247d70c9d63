"""The rules, over the real core on a virtual clock."""

from slotd.core.tally import Tally
from slotd.notify.incidents import Incidents
from slotd.notify.rules import Rules
from tests.support.world import DAY, HOUR, MINUTE, World

POST = """
groups: {post: {reserved: true}}
jobs:
  publish: {run: x, cron: "30 * * * *", group: post, max_late: 5m, locks: [site]}
  hog: {run: x, locks: [site], timeout: none}
"""
QUOTA = "quotas: {api: {exit_codes: [75]}}\njobs: {a: {run: x, quota: api}}"


class Listener(World):
    def __init__(self, plan, state="ok", seconds=10):
        self.state = state
        super().__init__(plan, behave=lambda run: run.job != "hog" and (seconds, self.state))
        self.incidents, self.messages, self._days = Incidents(), [], {}
        self.rules = Rules(self.core, self.incidents)
        self.on_step = self._hear

    def _hear(self, effects):
        today = self._days.setdefault(self.now // DAY, Tally())
        for run in effects.ended:
            today.add(run.state, run.reason, run.count)
        self.rules.effects(effects, today)
        self.messages += self.incidents.take(self.now)

    def told(self):
        messages, self.messages = self.messages, []
        return [message.title.removeprefix("slotd: ") for message in messages]


def test_the_third_failure_in_a_row_is_told_and_then_the_first_success():
    world = Listener("jobs: {a: {run: x, every: 1h}}", "timeout")
    assert world.wait(2.5 * HOUR).told() == []
    assert world.wait(HOUR).told() == ["a keeps failing"]
    assert world.wait(DAY).told() == []
    world.state = "ok"
    assert world.wait(DAY).told() == ["a works again"]


def test_failures_that_a_retry_puts_right_are_not_told():
    world = Listener("jobs: {a: {run: x, retries: 3}}")
    world.behave = lambda run: (10, "ok" if run.attempt == 4 else "failed")
    world.run("a")
    assert world.wait(HOUR).story("a") == ["failed", "failed", "failed", "ok"]
    assert world.told() == []


def test_the_last_retry_failing_is_told():
    world = Listener("jobs: {a: {run: x, retries: 2}}", "failed")
    world.run("a")
    assert world.wait(HOUR).told() == ["a keeps failing"]


def test_retries_that_never_run_out_do_not_hide_a_failing_job():
    superseded = Listener("jobs: {a: {run: x, every: 2m, retries: 9}}", "failed")
    assert "a keeps failing" in superseded.wait(10 * MINUTE).told()
    endless = Listener("jobs: {a: {run: x, retries: 99}}", "failed")
    endless.run("a")
    assert endless.wait(2 * HOUR).told() == ["a keeps failing"]


def test_a_removed_job_is_forgotten():
    world = Listener("jobs: {a: {run: x, every: 1m}}", "failed").wait(HOUR)
    world.edit("jobs: {b: {run: x}}").rules.plan_changed()
    assert '"a"' not in world.incidents.dump()


def test_a_skipped_run_of_a_reserved_group_is_told_with_its_reason():
    world = Listener(POST)
    hog = world.run("hog")
    assert "(lock)" in world.wait(3 * HOUR).messages[0].body
    assert world.told() == ["publish was skipped"]
    assert world.finish(hog).wait(HOUR).told() == ["publish runs again"]


def test_sleeping_through_a_reserved_run_is_told():
    world = Listener(POST)
    assert world.sleep_until(world.now + HOUR).told() == ["publish was skipped"]


def test_a_pause_a_merge_and_other_groups_are_no_news():
    assert Listener(POST).pause().wait(DAY).told() == []
    ordinary = Listener(POST.replace("reserved: true", "max: 1"))
    ordinary.run("hog")
    assert ordinary.wait(2 * HOUR).told() == []
    merged = Listener(POST)
    merged.run("hog"), merged.run("publish")
    assert merged.wait(HOUR).story("publish")[-1] == ("skipped", "lock")
    assert merged.told() == []


def test_the_skip_rate_needs_five_skips_and_must_fall_well_below_the_line():
    world = Listener(POST.replace("30 * * * *", "*/10 * * * *").replace("reserved: true", "max: 1"))
    hog = world.run("hog")
    assert world.wait(46 * MINUTE).told() == []
    assert world.wait(10 * MINUTE).told() == ["too many firings are skipped"]
    assert world.finish(hog).wait(6 * HOUR).told() == []  # 5 of 42
    assert world.wait(2 * HOUR).told() == ["the skip rate is back down"]


def test_with_few_firings_a_whole_good_day_ends_the_skip_rate_incident():
    world = Listener(POST.replace("30 * *", "0 */4 *").replace("reserved: true", "max: 1"))
    hog = world.run("hog")
    assert world.wait(23 * HOUR).told() == ["too many firings are skipped"]
    assert world.finish(hog).wait(DAY).told() == []
    assert world.wait(2 * HOUR).told() == ["the skip rate is back down"]


def test_a_quota_is_one_incident_however_many_probes_fail():
    world = Listener(QUOTA, "limited")
    world.run("a")
    assert world.wait(5 * HOUR).told() == ["quota api is open"]
    world.state = "ok"
    assert world.wait(2 * HOUR).told() == ["quota api is closed again"]


def test_a_limited_run_that_is_not_run_again_is_told():
    world = Listener(QUOTA, "limited", seconds=300)
    world.run("a")
    assert world.wait(HOUR).told() == ["quota api is open", "a will not be run again"]


def test_a_lost_run_is_told():
    world = Listener(QUOTA, "lost")
    world.run("a")
    assert world.wait(HOUR).told() == ["a run of a was lost"]


def test_problems_of_the_daemon_are_told_once_though_their_words_change():
    world = Listener(QUOTA)
    for current in ({"no-keeper": "a"}, {"no-keeper": "b", "notify.command": "c"}, {}):
        world.rules.problems(current, has_plan=True)
        world.wait(MINUTE)
    assert world.told() == ["no process can be started", "processes start again"]


def test_a_database_that_was_set_aside_is_told_once():
    world = Listener(QUOTA)
    for paths in (["/one"], ["/one"], []):
        world.rules.databases_set_aside(paths)
        world.wait(MINUTE)
    assert world.told() == ["a damaged database was set aside"]


def test_the_run_that_a_firing_was_skipped_behind_is_no_recovery():
    plan = "groups: {post: {reserved: true}}\njobs: {a: {run: x, every: 5m, group: post}}"
    world = Listener(plan, seconds=7 * MINUTE)
    assert world.wait(14 * MINUTE).told() == ["a was skipped"]
    world.behave = lambda run: (10, "ok")
    assert world.wait(10 * MINUTE).told() == ["a runs again"]
