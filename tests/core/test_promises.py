"""Random events against the promises, which are restated here without the core's own rule."""

import random
from collections import Counter

from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from slotd.core.plan import Command, Group, Job, Plan, Quota
from slotd.core.run import Hold
from slotd.schedule.timetable import Timetable
from tests.support.world import DAY, HOUR, MONDAY, World

NAMES = "abcdef"
EVERY = dict(zip(NAMES, (20, 20, 45, 60, 300, 7200), strict=True))
caps = st.none() | st.integers(1, 2)


def job_named(name):
    return st.builds(
        Job,
        name=st.just(name),
        command=st.just(Command(("x",), "/")),
        # Half by interval and half by the calendar, since an open quota tells them apart.
        timetable=st.just(
            Timetable(at=range(0, DAY, EVERY[name]))
            if name in "bdf"
            else Timetable(every=EVERY[name])
        ),
        jitter=st.sampled_from([0.0, 0.0, 15.0]),
        group=st.sampled_from([None, "browse", "post"]),
        quota=st.sampled_from([None, "q"]),
        priority=st.integers(0, 1),
        slot=st.sampled_from([True, True, False]),
        locks=st.sampled_from([(), (), ("x",), ("x", "y"), ("y",)]),
        max_late=st.sampled_from([None, 5.0, 500.0, "today"]),
        overlap=st.sampled_from(["skip", "queue"]),
        retries=st.integers(0, 2),
        retry_delay=st.just(7.0),
        rerun_limited=st.sampled_from([None, True, False]),
    )


@st.composite
def plans(draw):
    slots = draw(st.integers(1, 4))
    return Plan(
        jobs={name: draw(job_named(name)) for name in NAMES},
        slots=slots,
        reserve=draw(st.integers(0, slots - 1)),
        stagger=draw(st.sampled_from([0.0, 0.0, 3.0])),
        wake_delay=10.0,
        groups={"browse": Group(draw(caps)), "post": Group(draw(caps), reserved=True)},
        quotas={"q": Quota(margin=1.0, backoff=30.0, max=draw(caps))},
    )


class Promises(RuleBasedStateMachine):
    @initialize(plan=plans())
    def begin(self, plan):
        self.world = World(plan, behave=lambda run: None)
        self.world.on_step = self.check_starts
        self.started_as = {}
        self.last_unreserved_start = self.last_missed_start = self.back_since = MONDAY - DAY
        self.woke = MONDAY - DAY

    @property
    def running(self):
        return [run for run in self.world.runs() if run.state == "running"]

    @rule(seconds=st.sampled_from([0.5, 3, 20, 61, 400]))
    def time_passes(self, seconds):
        self.world.wait(seconds)

    @precondition(lambda self: self.running)
    @rule(
        pick=st.integers(0, 9),
        state=st.sampled_from(["ok", "ok", "failed", "timeout", "limited", "lost", "cancelled"]),
        reset=st.sampled_from([None, -5, 50]),
    )
    def a_run_ends(self, pick, state, reset):
        run = self.running[pick % len(self.running)]
        state = "failed" if state == "limited" and not run.quota else state
        self.world.finish(run, state, reset and self.world.now + reset)

    @precondition(lambda self: self.running)
    @rule()
    def a_gate_stays_shut(self):
        run = self.running[-1]
        del self.started_as[run.id]
        self.world.core.never_started(run, Hold("storage", "disk full"))
        self.world.settle()

    @rule(name=st.sampled_from(NAMES), force=st.booleans())
    def run_by_hand(self, name, force):
        self.world.run(name, force)

    @rule(
        subject=st.sampled_from([(None,), ("a",), ("d",), ("browse", "group")]),
        seconds=st.sampled_from([None, 33]),
        catch_up=st.booleans(),
    )
    def pause(self, subject, seconds, catch_up):
        self.world.pause(*subject, until=seconds and self.world.now + seconds, catch_up=catch_up)

    @precondition(lambda self: self.world.core.book.pauses.all())
    @rule(catch_up=st.booleans())
    def resume(self, catch_up):
        self.world.resume(catch_up)

    @rule(opening=st.booleans())
    def quota_by_hand(self, opening):
        self.world.core.open_quota("q", 40) if opening else self.world.core.close_quota("q")
        self.world.settle()

    @rule(seconds=st.sampled_from([5, 200, 3 * HOUR]))
    def sleep(self, seconds):
        self.woke = self.back_since = self.world.now + seconds
        self.world.sleep_until(self.woke)

    @rule(seconds=st.sampled_from([0, 5, 200]))
    def crash(self, seconds):
        self.woke, self.back_since = MONDAY - DAY, self.world.now + seconds
        self.world.start(later=seconds)

    @rule(plan=plans())
    def edit(self, plan):
        self.world.edit(plan)

    def lacks_room(self, job, others):
        plan, jobs = self.world.plan, [self.started_as[run.id] for run in others]
        group = plan.groups.get(job.group, Group())
        slots = plan.slots if group.reserved else plan.slots - plan.reserve
        quota_max = plan.quotas["q"].max if job.quota else None
        return (
            (job.slot and sum(other.slot for other in jobs) >= slots)
            or (group.max and sum(other.group == job.group for other in jobs) >= group.max)
            or (quota_max and sum(other.quota == "q" for other in jobs) >= quota_max)
            or any(set(other.locks) & set(job.locks) or other.name == job.name for other in jobs)
        )

    def must_wait(self, run, job, others):
        world = self.world
        now, breaker = world.now, world.core.book.breaker(job.quota)
        pauses = [(pause.scope, pause.name) for pause in world.core.book.pauses.all()]
        paused = {("all", None), ("job", job.name), ("group", job.group)} & set(pauses)
        taken = {resource for other in others for resource in other.resources}
        tripped = breaker and not breaker.closed and not run.force
        return (
            self.lacks_room(job, others)
            or (paused and not run.force)
            or (tripped and (breaker.open or "probe:q" in taken))
            or (breaker and run.late and "catch-up:q" in taken)
            or now < run.ready
            or (not run.by_hand and now < (self.back_since if run.missed else self.woke) + 10)
            or (run.missed and now < self.last_missed_start + 1)
            or (job.group != "post" and now < self.last_unreserved_start + world.plan.stagger)
        )

    def check_starts(self, effects):
        for run, job in effects.starts:
            assert run.id not in self.started_as, "started twice"
            others = [other for other in self.running if other.id in self.started_as]
            assert not self.must_wait(run, job, others)
            assert run.expires is None or self.world.now < run.expires
            self.started_as[run.id] = job
            if job.group != "post" and self.world.plan.stagger:
                self.last_unreserved_start = self.world.now
            if run.missed:
                self.last_missed_start = self.world.now

    @invariant()
    def nothing_that_could_start_is_left_waiting(self):
        waiting = [run for run in self.world.runs() if run.state == "waiting"]
        assert len({run.job for run in waiting}) == len(waiting)
        for run in waiting:
            assert self.must_wait(run, self.world.plan.jobs[run.job], self.running)
            assert run.reason
            assert self.world.core.admission.hold(run)

    @invariant()
    def every_firing_has_exactly_one_outcome(self):
        for name, every in EVERY.items():
            runs = [r for r in self.world.runs(name) if r.trigger == "schedule" and r.attempt == 1]
            assert sum(run.count for run in runs) == (self.world.now - MONDAY) // every
            assert len({run.due for run in runs}) == len(runs)
            assert all(run.reason for run in runs if run.state == "skipped")


TestPromises = Promises.TestCase
TestPromises.settings = settings(max_examples=60, stateful_step_count=50, phases=[Phase.generate])


def test_a_year_of_sleeps_travel_trips_and_crashes_gives_every_firing_one_outcome():
    chance = random.Random(2027)
    spent_until = 0

    def behave(run):
        nonlocal spent_until
        if run.quota and chance.random() < 0.02:
            spent_until = max(spent_until, run.started + chance.choice([HOUR, 5 * HOUR, 2 * DAY]))
        if run.quota and run.started < spent_until:
            return 2, "limited", chance.choice([spent_until, None])
        return chance.choice([5, 600, 4000]), chance.choice(["ok"] * 8 + ["failed", "timeout"])

    world = World(
        """
        slots: 3
        groups: {post: {reserved: true}}
        quotas: {q: {preset: claude}}
        jobs:
          local: {run: x, at: 2:30, quota: q, max_late: today}
          post: {run: x, at: 18:00, group: post, retries: 1}
          berlin: {run: x, cron: "30 2,14 * * *", timezone: Europe/Berlin, quota: q, jitter: 5m}
          hourly: {run: x, cron: "36 * * * *", timezone: America/New_York}
          interval: {run: x, every: 5h, quota: q}
        """,
        behave=behave,
    )
    zones = ["Asia/Tokyo", "America/Los_Angeles", "Europe/Berlin", "Australia/Lord_Howe", "UTC"]
    end = MONDAY + 365 * DAY
    while world.now < end - 10 * DAY:
        world.wait(chance.uniform(5, 14 * HOUR))
        away, event = chance.choice([20, HOUR, 9 * HOUR, 3 * DAY]), chance.random()
        if event < 0.7:
            world.sleep_until(world.now + away, chance.choice(zones) if event < 0.1 else None)
        elif event < 0.9:
            world.start(later=away)
        else:
            world.pause(until=world.now + away, catch_up=event < 0.95)
    world.move_to("UTC").until(end)
    for run in world.runs():
        assert run.ended is not None or run.due > end - 2 * DAY
        assert run.state != "skipped" or run.reason

    firings = Counter()
    for run in world.runs():
        firings[run.job] += run.count if run.attempt == 1 else 0
    # Back in the first zone, as many local days have passed as for one who stayed at home.
    assert firings == {"local": 365, "post": 365, "berlin": 730, "hourly": 8760, "interval": 1752}
    attempts = Counter((run.job, run.due, run.attempt) for run in world.runs())
    assert set(attempts.values()) == {1}
    assert Counter(run.state for run in world.runs())["limited"] > 20
