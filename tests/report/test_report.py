import os
import random
import time
from datetime import datetime

import pytest

from slotd.core.breaker import Breaker
from slotd.core.memory import Ledger, Span
from slotd.core.pauses import Pause
from slotd.errors import SlotdError
from slotd.report import recorded
from slotd.report.machine import program_name

HOUR = 3600


def by_name(entries, key="name"):
    return {entry[key]: entry for entry in entries}


def advice(ctl, kind):
    return [one["text"] for one in ctl("report", "--json")["advice"] if one["kind"] == kind]


def test_with_no_history_and_no_job_file_it_says_what_is_missing(ctl):
    text = ctl("report")
    assert "No runs." in text
    assert "No daemon answers" in text
    assert "Advice on timeouts and the reserve is left out" in text


def test_a_broken_job_file_costs_only_the_advice_that_needs_it(jobs, ctl, past):
    jobs("jobs: {a: {env: {TOKEN: hunter2-secret")
    past.add("a", state="skipped", reason="lock")
    past.store()
    text = ctl("report")
    assert "The skip rate is 100%" in text
    assert "has errors" in text
    assert "hunter2" not in text


def test_a_period_in_the_future_is_refused(ctl):
    with pytest.raises(SlotdError, match="not in the past"):
        ctl("report", "--since", "tomorrow")


def test_the_skip_rate_counts_first_attempts_and_leaves_out_pauses_and_sleep(ctl, past):
    for _ in range(3):
        past.add("a", group="g")
    past.add("a", state="skipped", reason="global-limit", group="g")
    past.add("a", state="skipped", reason="missed", count=40, group="g")
    past.add("b", state="skipped", reason="paused", count=2)
    past.add("b", state="skipped", reason="lock", attempt=2)
    past.add("guest", state="skipped", reason="lock", parent=1)
    past.add("b", state="waiting", reason="lock")
    past.add("old", at=-10 * 86400)
    past.store()
    report = ctl("report", "--json")
    assert report["totals"]["firings"] == {"ran": 3, "skipped": 1, "paused": 2, "missed": 40}
    assert report["totals"]["skip_rate"] == 0.25
    assert by_name(report["jobs"]).keys() == {"a", "b", "guest"}
    assert by_name(report["groups"])["g"]["states"]["skipped"] == 41
    assert by_name(report["reasons"], "reason")["lock"]["skipped"] == 2
    assert "25%: 1 of 4 firings, 1 for global-limit" in report["advice"][0]["text"]


@pytest.mark.parametrize(("skipped", "advised"), [(3, False), (4, True)])
def test_advice_on_skips_begins_above_fifteen_percent(ctl, past, skipped, advised):
    for n in range(20):
        past.add("a", **({"state": "skipped", "reason": "overlap"} if n < skipped else {}))
    past.store()
    assert bool(advice(ctl, "skip-rate")) == advised


def test_one_starved_job_is_named_though_the_whole_looks_well(ctl, past):
    for _ in range(30):
        past.add("fine")
    past.add("starved", state="skipped", reason="group-limit")
    past.store()
    [text] = advice(ctl, "skip-rate")
    assert "starved (100%)" in text


def test_waits_durations_cpu_and_memory_are_measured(ctl, past):
    for n in range(1, 21):
        past.add("a", n * HOUR, wait=n, took=10 * n, cpu=2, memory=n << 20, held_by="lock")
    past.add("b", 20 * HOUR + 30, state="failed", took=1, memory=5 << 20)
    past.store()
    report = ctl("report", "--json")
    job = by_name(report["jobs"])["a"]
    assert job["wait"] == {"median": 10, "p95": 19, "max": 20, "total": 210, "runs": 20}
    assert (job["duration"]["median"], job["cpu"]["total"]) == (100, 40)
    assert (job["memory"]["max"], report["memory"]["runs_peak"]) == (20 << 20, 25 << 20)
    assert report["reasons"] == [{"reason": "lock", "skipped": 0, "wait": job["wait"]}]


def test_slot_use_is_split_between_the_hours_that_a_run_covers(ctl, past):
    past.origin += 44 * HOUR
    past.add("a", took=1.5 * HOUR)
    past.add("b", took=0.5 * HOUR)
    past.add("c", wait=0.5 * HOUR, took=0.25 * HOUR, held_by="global-limit")
    past.add("free", took=HOUR, slot=False)
    past.store()
    hours, first = by_name(ctl("report", "--json")["hours"], "hour"), int(past.origin / HOUR)
    seen = [tuple(hours[(first + n) % 24].values())[1:] for n in range(3)]
    assert seen == [(1.75, 2, 0.5), (0.5, 1, 0), (0, 0, 0)]


def test_a_timeout_near_the_usual_duration_is_pointed_out(jobs, ctl, past):
    jobs('{defaults: {run: "true", timeout: 10m}, jobs: {near: {}, far: {}, over: {}}}')
    past.add("near", took=540)
    past.add("far", took=300)
    past.add("over", state="timeout", took=600)
    past.store()
    over, near = advice(ctl, "timeout")
    assert "over is 10m: 1 run timed out" in over
    assert "10m: it usually takes 9m (90% of it). Raise `timeout` to about 20m" in near


@pytest.mark.parametrize("asleep", [False, True])
def test_a_pile_up_is_named_by_its_minute_unless_sleep_made_it(ctl, past, asleep):
    for n, name in enumerate("abcd"):
        past.add(name, 17 * 60, wait=60 * n, held_by="global-limit" if n else None)
    past.effects.spans += [Span("sleep", "", past.origin, past.origin + 18 * 60)] * asleep
    past.store()
    expected = "Jobs pile up at minute 17: up to 4 are due at once. Of 4 firings, 3 waited, 2m on"
    assert [text[: len(expected)] for text in advice(ctl, "pile-up")] == [expected] * (not asleep)


@pytest.mark.parametrize(("posted_at", "unused"), [(5, False), (HOUR, True)])
def test_the_reserve_is_used_only_when_the_other_slots_are_full(jobs, ctl, past, posted_at, unused):
    jobs()
    past.add("a")
    past.add("b")
    past.add("publish", posted_at, group="post")
    past.store()
    assert bool(advice(ctl, "reserve")) == unused


def test_the_job_file_is_the_one_that_the_daemon_was_given(jobs, ctl, past, tmp_path):
    past.add("a")
    past.store(job_file_path=os.fsencode(jobs(path=tmp_path / "elsewhere.yaml")))
    assert advice(ctl, "reserve")


def test_holds_that_are_still_in_force_reach_to_now(ctl, past):
    start = past.origin
    past.add("a")
    past.effects.spans.append(Span("sleep", "", start, start + 60))
    past.effects.ledger = Ledger(
        pauses=[Pause("job", "a", start + 1), Pause("all", None, start + 2, start + HOUR)],
        breakers={"shut": Breaker(), "claude": Breaker("open", start + 3, time.time() + HOUR)},
    )
    past.store(stopped=start + 2 * HOUR)
    report = ctl("report", "--json")
    assert [(s["kind"], s["name"], s["end"] == report["until"]) for s in report["spans"]] == [
        ("sleep", "", False),
        ("pause", "a", True),
        ("pause", "everything", False),
        ("quota", "claude", True),
        ("down", "", True),
    ]
    assert datetime.fromisoformat(report["spans"][-1]["start"]).timestamp() == start + 2 * HOUR


def test_a_sample_keeps_every_count_and_every_run_of_a_rare_job(ctl, past, monkeypatch):
    dice = random.Random(1)
    past.add("held", -9 * 86400, wait=9 * 86400)
    past.add("held", -9 * 86400, state="waiting")
    past.add("old", -9 * 86400)
    for n in range(6000):
        state = dice.choices(("ok", "failed", "skipped", "running"), (80, 5, 14, 1))[0]
        fields = {"reason": "lock", "count": dice.randint(1, 3)} if state == "skipped" else {}
        job = "rare" if n % 500 == 0 else f"busy-{n % 2}"
        group = "later" if job == "busy-0" and n > 5990 else "first"
        attempt = 2 if n % 41 == 0 else 1
        past.add(
            job, n * 20, state, n % 7, dice.uniform(1, 99), group=group, attempt=attempt, **fields
        )
    past.store()
    whole = ctl("report", "--json")
    monkeypatch.setattr(recorded, "MOST_READ_WHOLE", 1000)
    monkeypatch.setattr(recorded, "SAMPLE_SIZE", 1000)
    sample = ctl("report", "--json")

    def counts(report):
        owners = (report["totals"], *report["jobs"], *report["groups"])
        return [(o.get("name"), o["states"], o["firings"], o["skip_reasons"]) for o in owners]

    assert (whole["sampled"], sample["sampled"]) == (False, True)
    assert counts(sample) == counts(whole)
    assert by_name(sample["jobs"])["rare"] == by_name(whole["jobs"])["rare"]
    assert sample["totals"]["duration"] == pytest.approx(whole["totals"]["duration"], rel=0.1)
    assert sample["totals"]["peak_slots"] is None
    assert "come from a sample" in ctl("report")


def test_a_mac_applications_helpers_count_as_the_application():
    helper = "/Applications/Slack.app/Contents/Frameworks/Slack Helper.app/Contents/MacOS/Helper"
    assert program_name(helper, "Slack Helper") == "Slack"
    assert program_name("/usr/bin/node", "node") == "node"


def test_a_live_runs_memory_is_slotds_and_not_another_programs(daemon, ctl, monkeypatch):
    hog = (
        "import ctypes, os, time; held = b'x' * 2**26;"
        "getattr(ctypes.CDLL(None), 'prctl', lambda *_: 0)(15, b'slotd-test-hog');"
        "print('ready', file=open(os.environ['WORK'] + '/ready', 'w'), flush=True); time.sleep(60)"
    )
    daemon.start({"jobs": {"hog": {"run": ["python", "-c", hog]}}})
    daemon.ask("run", jobs=["hog"])
    daemon.written("ready")
    monkeypatch.setenv("SLOTD_HOME", daemon.home.root)
    monkeypatch.setattr("slotd.report.machine.MOST_PROGRAMS", 10_000)
    report = ctl("report", "--json")
    assert 2**26 < report["memory"]["runs_now"] < 2**27
    assert "slotd-test-hog" not in by_name(report["memory"]["others"])
    assert report["memory"]["others"][0]["bytes"] > 0
    assert (report["totals"]["states"]["running"], report["notes"]) == (1, [])


def test_a_busy_job_that_takes_no_slot_does_not_hide_the_peak(ctl, past, monkeypatch):
    for n in range(200):
        past.add("sync", n, took=0.5, slot=False)
    past.add("a")
    past.add("b")
    past.store()
    monkeypatch.setattr(recorded, "MOST_READ_WHOLE", 50)
    monkeypatch.setattr(recorded, "SAMPLE_SIZE", 50)
    report = ctl("report", "--json")
    assert (report["sampled"], report["totals"]["peak_slots"]) == (True, 2)


def test_interval_jobs_that_run_in_step_are_told_of_once_and_not_sent_to_another_minute(
    jobs, ctl, past
):
    jobs('{defaults: {run: "true", every: 1m}, jobs: {a: {}, b: {}, c: {}}}')
    for minute in (17, 18):
        for name in "abc":
            past.add(name, minute * 60, wait=20, held_by="global-limit")
    past.store()
    [told] = advice(ctl, "pile-up")
    assert told.endswith("The intervals of a, b and c run in step: give them `jitter`.")
