from slotd.core.plan import Command, Job
from slotd.core.run import Hold
from tests.support.world import World

PLAN = """
    slots: 2
    groups: {g: {max: 1}, h: {max: 1}}
    quotas: {q: {preset: claude}}
    jobs:
      a: {run: x, group: g}
      b: {run: x, group: h}
      c: {run: x}
      slotless: {run: x, slot: false}
"""


def new_world():
    return World(PLAN, behave=lambda run: None)


def ask(world, label, host=None, group=None, group_max=None, quota=None):
    job = Job(label, Command((), "/"), group=group, quota=quota)
    guest = world.core.ask_as_guest(job, 600, group_max, host and host.id)
    world.settle()
    return guest


def slots_in_use(world):
    return world.core.admission.capacity.in_use("slots")


def test_a_guest_shares_the_slots_and_is_skipped_when_its_wait_is_over():
    world = new_world()
    world.run("a")
    first, second = ask(world, "one"), ask(world, "two")
    assert (first.state, second.reason) == ("running", "global-limit")
    world.wait(600)
    assert (second.state, second.usage) == ("skipped", "2/2")


def test_a_held_label_is_skipped_unless_it_is_the_hosts_own():
    world = new_world()
    host = world.run("a")
    assert ask(world, "a").reason == "overlap"
    assert ask(world, "a", host).state == "running"


def test_inside_a_run_it_borrows_the_slot_and_group_one_at_a_time():
    world = new_world()
    host, _ = world.run("a"), world.run("b")
    first, second = ask(world, "one", host, "g"), ask(world, "two", host, "g")
    nested = ask(world, "three", first, "g")
    assert (first.state, second.reason, nested.state) == ("running", "lock", "running")
    assert slots_in_use(world) == 2
    assert world.finish(nested).finish(first).story("two") == ["running"]


def test_inside_a_run_with_no_slot_it_takes_one():
    world = new_world()
    ask(world, "one", world.run("slotless"))
    assert slots_in_use(world) == 1


def test_a_group_that_is_not_in_the_file_is_capped_across_hosts():
    world = new_world()
    guests = [ask(world, f"in-{job}", world.run(job), "engage", 1) for job in "ab"]
    assert [guest.reason or guest.state for guest in guests] == ["running", "group-limit"]


def test_runs_that_each_want_the_others_group_do_not_deadlock():
    world = new_world()
    a, b = world.run("a"), world.run("b")
    guests = [ask(world, "one", a, "h"), ask(world, "two", b, "g")]
    assert sorted(guest.state for guest in guests) == ["skipped", "waiting"]


def test_a_guest_that_outlives_its_host_keeps_the_slot():
    world = new_world()
    host, _ = world.run("a"), world.run("b")
    guest = ask(world, "one", host)
    waiting = world.run("c")
    assert world.finish(host).story("c") == [("waiting", "global-limit")]
    world.finish(guest)
    assert waiting.state == "running"


def test_a_pause_or_an_open_quota_is_a_skip_but_a_running_job_may_finish():
    world = new_world()
    host = world.run("a")
    world.core.open_quota("q")
    assert (ask(world, "one", quota="q").state, world.runs("one")[0].reason) == ("skipped", "quota")
    world.pause()
    assert (ask(world, "two").state, world.runs("two")[0].reason) == ("skipped", "paused")
    assert ask(world, "three", host).state == "running"


def test_with_no_time_to_wait_it_still_gets_a_free_slot_from_a_slow_daemon():
    world = new_world()
    guests = [world.core.ask_as_guest(Job(label, Command((), "/")), 0) for label in "xyz"]
    world.set_clock(world.now + 0.5)
    assert [run.reason or run.state for run in guests] == ["running", "running", "global-limit"]
    assert guests[2].state == "skipped"


def test_it_neither_shares_nor_answers_the_conditions_of_a_job_with_its_name():
    world = World(
        "slots: 1\njobs: {hog: {run: x}, a: {run: x, when: y, slot: false}}",
        behave=lambda run: None,
    )
    world.unmet = lambda job: Hold("condition", "not yet") if job.when else None
    hog, guest, owed = world.run("hog"), ask(world, "a"), world.run("a")
    world.pause("hog").wait(100).finish(hog)
    assert (guest.state, owed.state) == ("running", "waiting")
