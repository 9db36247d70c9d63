from slotd.core.transition import plans_between
from tests.support.world import HOUR, World, plan_of


def hourly(prefix, count):
    return "".join(f"  {prefix}{n}: {{run: x, every: 1h, slot: false}}\n" for n in range(count))


def test_an_ordinary_edit_is_taken_at_once():
    old, new = (plan_of("jobs:\n" + hourly(prefix, 100)) for prefix in "ab")
    assert list(plans_between(old, new)) == []


def test_a_big_rename_never_has_a_job_under_both_names():
    world = World("jobs:\n" + hourly("old", 500))
    new = plan_of("jobs:\n" + hourly("new", 500))
    steps = list(plans_between(world.plan, new))
    assert [sorted({name[:3] for name in step.jobs}) for step in steps] == [["old"], ["new"]]
    for step in (*steps, new):
        world.edit(step)
    assert sorted(run.job for run in world.wait(HOUR).runs()) == sorted(new.jobs)
