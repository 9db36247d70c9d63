from collections import Counter

from slotd.core.run import Hold
from tests.support.world import DAY, HOUR, MINUTE, MONDAY, World, at


def jobs(count, settings, name="feed"):
    return "".join(f"  {name}{n}: {{run: x, {settings}}}\n" for n in range(count))


def test_a_post_starts_on_time_while_seven_jobs_hang():
    world = World(
        "groups: {browse: {}, post: {reserved: true}}\njobs:\n"
        + jobs(7, "at: 6:36, group: browse, timeout: 61m")
        + "  post: {run: x, at: 7:00, group: post}",
        behave=lambda run: (10, "ok") if run.job == "post" else (61 * MINUTE, "timeout"),
    ).until(at("12:00"))
    assert world.starts("post") == [at("7:00")]
    assert world.starts() == [at("6:36")] * 5 + [at("7:00")] + [at("7:37")] * 2


def test_in_an_overfull_group_the_loss_does_not_always_fall_on_the_same_job():
    world = World(
        "groups: {browse: {max: 5}}\njobs:\n" + jobs(7, "at: 6:36, group: browse, max_late: 30m"),
        behave=lambda run: (HOUR, "timeout"),
    ).wait(14 * DAY)
    losses = Counter(run.job for run in world.runs() if run.state == "skipped")
    assert {run.reason for run in world.runs() if run.state == "skipped"} == {"group-limit"}
    assert sum(losses.values()) == 28
    assert len(losses) >= 4
    assert max(losses.values()) <= 7


def test_order_is_reserved_then_priority_then_longest_owed():
    world = World("""
        slots: 1
        reserve: 0
        groups: {post: {reserved: true}}
        jobs:
          first: {run: x, at: "1:00"}
          old: {run: x, at: "1:00:01"}
          young: {run: x, at: "1:00:02"}
          keen: {run: x, at: "1:00:03", priority: 1}
          post: {run: x, at: "1:00:04", group: post}
    """).until(at("2:00"))
    order = [run.job for run in sorted(world.runs(), key=lambda run: run.started)]
    assert order == ["first", "post", "keen", "old", "young"]


def test_a_held_run_does_not_hold_up_one_behind_it():
    world = World("""
        groups: {g: {max: 1}}
        jobs:
          a: {run: x, at: "1:00", group: g, locks: [db]}
          b: {run: x, at: "1:00:01", group: g, priority: 9}
          c: {run: x, at: "1:00:01", locks: [db], priority: 9, slot: false}
          d: {run: x, at: "1:00:02"}
    """).until(at("1:00:03"))
    assert [world.story(job) for job in "bcd"] == [
        [("waiting", "group-limit")],
        [("waiting", "lock")],
        ["running"],
    ]


def test_stagger_spaces_starts_but_not_those_of_a_reserved_group():
    world = World(
        "stagger: 5s\ngroups: {post: {reserved: true}}\njobs:\n"
        + jobs(3, "at: 1:00")
        + jobs(2, "at: 1:00, group: post", "post")
    )
    world.until(at("1:00:01")).start()
    world.until(at("2:00"))
    assert [start - at("1:00") for start in world.starts()] == [0, 0, 0, 5, 10]


def test_a_lowered_cap_drains():
    text = "slots: %d\njobs:\n" + jobs(4, "on_start: true")
    world = World(text % 3, behave=lambda run: None).edit(text % 1)
    first, second, third, fourth = world.runs()
    world.finish(first).finish(second)
    assert fourth.state == "waiting"
    world.finish(third)
    assert fourth.state == "running"


def test_a_newer_firing_supersedes_and_keeps_the_place_in_the_queue():
    world = World(
        """
        slots: 1
        jobs:
          hog: {run: x, on_start: true}
          often: {run: x, every: 1m, max_late: 1h}
          once: {run: x, at: "0:01:30"}
        """,
        behave=lambda run: (150 if run.job == "hog" else 5, "ok"),
    ).wait(170)
    assert world.story("often") == [("skipped", "global-limit"), "ok"]
    assert world.starts("often") < world.starts("once")


def test_by_default_a_run_expires_at_nine_tenths_of_the_gap():
    world = World(
        "slots: 1\njobs: {hog: {run: x, on_start: true}, late: {run: x, every: 100s}}",
        behave=lambda run: None,
    ).wait(195)
    (run,) = world.runs("late")
    assert (run.state, run.reason, round(run.ended)) == ("skipped", "global-limit", MONDAY + 190)


def test_a_slot_that_is_freed_exactly_at_max_late_is_in_time():
    text = "slots: 1\njobs: {a: {run: x, at: 9:00}, b: {run: x, at: 9:01, max_late: 9m}}"
    world = World(text, behave=lambda run: (10 * MINUTE, "ok")).until(at("10:00"))
    assert world.starts("b") == [at("9:10")]


def test_a_reserved_run_is_not_started_the_next_day():
    world = World("groups: {post: {reserved: true}}\njobs: {p: {run: x, at: 20:00, group: post}}")
    world.sleep_until(at("0:30", day=1)).wait(HOUR)
    assert world.story("p") == [("skipped", "missed")]


def test_max_late_zero_still_lets_a_punctual_run_start():
    world = World("jobs: {a: {run: x, at: 1:00, max_late: 0s}}")
    assert world.set_clock(at("1:00") + 0.02).story("a") == ["running"]


def test_overlap_skips_or_queues():
    text = "jobs: {a: {run: x, every: 1m, overlap: %s}}"
    stories = [
        World(text % overlap, behave=lambda run: (70, "ok")).wait(135).story("a")
        for overlap in ("skip", "queue")
    ]
    assert stories == [["ok", ("skipped", "overlap")], ["ok", "running"]]


def test_a_firing_waits_behind_a_catch_up_and_behind_a_run_that_slept():
    world = World("jobs: {a: {run: x, cron: '0 * * * *'}}", behave=lambda run: (20 * MINUTE, "ok"))
    world.sleep_until(at("1:50")).until(at("2:40"))
    world.until(at("3:10")).sleep_until(at("3:55")).until(at("4:50"))
    assert world.story("a") == ["ok"] * 4


def test_jitter_never_loses_a_firing():
    world = World("jobs: {a: {run: x, every: 100s, jitter: 1h}}", behave=lambda run: (70, "ok"))
    runs = world.wait(DAY).runs()
    assert len(runs) == 864
    assert {run.state for run in runs[:-2]} == {"ok"}
    assert 40 < max(run.ready - run.due for run in runs) <= 50


def test_retries_double_their_delay_and_ignore_max_late():
    world = World(
        "jobs: {a: {run: x, at: 1:00, retries: 2, retry_delay: 1m, max_late: 5s}}",
        behave=lambda run: (10, "failed"),
    ).until(at("2:00"))
    assert [(run.due, run.attempt, run.started - run.due) for run in world.runs()] == [
        (at("1:00"), 1, 0),
        (at("1:00"), 2, 70),
        (at("1:00"), 3, 200),
    ]


def test_a_lost_run_is_never_retried():
    world = World("jobs: {a: {run: x, at: 1:00, retries: 2}}", behave=lambda run: (1, "lost"))
    assert world.until(at("2:00")).story("a") == ["lost"]


def test_a_run_by_hand_merges_with_the_waiting_one_and_never_expires():
    world = World(
        "slots: 1\njobs: {hog: {run: x, on_start: true}, a: {run: x, every: 1m}}",
        behave=lambda run: (HOUR, "ok"),
    ).wait(61)
    assert world.run("a") is world.runs("a")[0]
    assert world.wait(HOUR).runs("a")[0].state == "running"


def test_a_run_by_hand_whose_gate_stayed_shut_passes_its_promise_to_a_newer_firing():
    world = World("jobs: {a: {run: x, every: 1m, overlap: queue}}", behave=lambda run: (HOUR, "ok"))
    by_hand = world.run("a")
    newer = world.wait(61).pause().runs("a")[1]
    world.core.never_started(by_hand, Hold("storage", "disk full"))
    assert (by_hand.state, newer.by_hand, newer.expires) == ("skipped", True, None)


def test_force_ignores_a_pause_but_not_a_cap():
    world = World("slots: 1\njobs: {a: {run: x}, b: {run: x}, c: {run: x}}").pause()
    runs = [world.run("a"), world.run("b", force=True), world.run("c", force=True)]
    assert [run.reason or run.state for run in runs] == ["paused", "running", "global-limit"]


def test_a_firing_supersedes_the_waiting_retry_of_a_run_by_hand():
    world = World(
        "jobs: {a: {run: x, at: 1:00, retries: 1, retry_delay: 3h}}",
        behave=lambda run: (1, "failed" if run.id == 1 else "ok"),
    )
    world.run("a")
    assert world.until(at("4:00")).story("a") == ["failed", ("skipped", "retry"), "ok"]
    assert world.starts()[-1] == at("1:00")
