import io
import os
from collections import Counter
from datetime import datetime

import pytest

from slotd.cli import simulate_command
from slotd.errors import SlotdError
from slotd.paths import Home
from tests.support.commands import slotctl

DAY = ("--from", "2026-08-17", "--days", 1)


def seconds(run, first="started", last="ended"):
    return (datetime.fromisoformat(run[last]) - datetime.fromisoformat(run[first])).total_seconds()


def test_the_command_needs_no_daemon_and_makes_no_home(jobs):
    jobs()
    done = slotctl("simulate", *DAY)
    assert (done.returncode, done.stderr) == (0, "")
    assert "121 runs: 121 ok" in done.stdout
    assert not os.path.exists(Home().root)


def test_a_day_has_the_firings_that_next_lists_and_the_last_is_unfinished(jobs, ctl):
    jobs('jobs: {a: {run: "true", cron: "0 * * * *"}}')
    runs = ctl("simulate", *DAY, "--json")["runs"]
    assert [run["due"] for run in runs] == ctl("next", *DAY[:2], "-n", 24, "--json")["a"]
    assert (runs[-1]["state"], runs[-1]["ended"]) == ("running", None)


@pytest.mark.parametrize(("day", "hours"), [("2026-03-08", 23), ("2026-11-01", 25)])
def test_a_day_on_which_the_clocks_change_is_still_one_day(jobs, ctl, tmp_path, day, hours):
    jobs("""
        timezone: America/New_York
        defaults: {run: "true"}
        jobs: {hourly: {every: 1h}, early: {at: "0:30"}, late: {at: "23:30"}}
    """)
    result = ctl("simulate", "--from", day, "--days", 1, "--json", "--html", tmp_path / "p.html")
    assert Counter(run["job"] for run in result["runs"]) == {"hourly": hours, "early": 1, "late": 1}


def test_durations_are_recorded_else_expected_else_a_stated_default(jobs, ctl, past):
    jobs("""
        defaults: {run: "true", at: "9:00"}
        jobs:
          known: {expect: 1m}
          expected: {expect: 2m}
          unknown: {}
          brief: {timeout: 10s}
          slow: {expect: 20m, retries: 1}
          gated: {when: "false", needs: [network], expect: 3s}
    """)
    for took in (30, 40, 500):
        past.add("known", took=took)
    past.store()
    result = ctl("simulate", *DAY, "--json")
    assert [(run["job"], run["state"], seconds(run)) for run in result["runs"]] == [
        ("brief", "ok", 5),
        ("expected", "ok", 120),
        ("gated", "ok", 3),
        ("known", "ok", 40),
        ("slow", "timeout", 900),
        ("unknown", "ok", 60),
        ("slow", "timeout", 900),
    ]
    assert "set `expect` for unknown and brief" in " ".join(result["notes"])


def test_the_default_duration_invents_no_overlap(jobs, ctl):
    jobs('jobs: {quick: {run: "true", every: 20s}}')
    totals = ctl("simulate", "--days", 0.01, "--json")["totals"]
    assert (totals["runs"], totals["states"]["skipped"]) == (43, 0)


def test_other_slots_are_shown_beside_todays(jobs, ctl):
    jobs()
    result = ctl("simulate", *DAY, "--slots", 2, "--json")
    assert (result["slots"], result["totals"]["peak_slots"]) == (2, 2)
    assert result["totals"]["skip_reasons"].keys() == {"global-limit"}
    assert (result["baseline"]["slots"], result["baseline"]["totals"]["peak_slots"]) == (3, 3)
    assert "TODAY" in ctl("simulate", *DAY, "--slots", 2)


def test_another_file_is_shown_beside_todays_unless_that_is_broken(jobs, ctl, tmp_path):
    other = jobs('jobs: {a: {run: "true", at: "9:00"}}', tmp_path / "other.yaml")
    assert ctl("simulate", *DAY, "--config", other, "--json")["baseline"] is None
    jobs()
    result = ctl("simulate", *DAY, "--config", other, "--json")
    assert (result["totals"]["runs"], result["baseline"]["totals"]["runs"]) == (1, 121)
    jobs("jobs: [")
    assert "Today's settings are left out" in ctl("simulate", *DAY, "--config", other)


FOUR_AT_ONCE = """
    slots: 6
    defaults: {run: "true", at: "23:59", expect: 5m, max_late: 6m10s}
    jobs:
      a: {}
      b: {}
      c: {}
      d: {}
"""


def test_the_suggestion_is_the_fewest_slots_and_longest_stagger_that_lose_nothing(jobs, ctl):
    # Two waves fit in max_late; the last start is at 5m plus one stagger. All of that is
    # after the end of the day, where a run that is still waiting has not yet been saved.
    jobs(FOUR_AT_ONCE)
    suggested = ctl("simulate", *DAY, "--suggest", "--json")["suggested"]
    assert (suggested["slots"], suggested["stagger"]) == (2, 60)


def test_the_suggestion_can_be_far_above_todays_slots(jobs, ctl):
    jobs(FOUR_AT_ONCE + "".join(f"      job-{n}: {{}}\n" for n in range(66)))
    assert ctl("simulate", *DAY, "--suggest", "--json")["suggested"]["slots"] == 35


def test_the_suggestion_names_what_no_number_of_slots_saves(jobs, ctl):
    jobs('jobs: {long: {run: "true", every: 6h, expect: 7h, timeout: none}}')
    assert "cannot save 2 runs: 2 of long for overlap" in ctl("simulate", *DAY, "--suggest")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--days", 0), "--days must be above 0"),
        (("--days", "nan"), "--days must be above 0"),
        (("--days", 10**9), "at most 3,660"),
        (("--days", 3000), "over 1,000,000 firings"),
        (("--slots", 1), "above the job file's `reserve`"),
        (("--from", "soon"), "--from: 'soon' is not a time"),
        (("--html", "/"), "is a folder"),
        (("--html", "~/nowhere/page.html"), "does not exist"),
        (("--html", "~/.config/slotd/jobs.yaml"), "which slotd needs"),
    ],
)
def test_bad_input_is_refused_with_its_cause(jobs, ctl, words, message):
    jobs('{reserve: 1, jobs: {a: {run: "true", every: 1m}}}')
    with pytest.raises(SlotdError, match=message):
        ctl("simulate", *words)


def test_a_file_with_no_jobs_simulates_nothing(jobs, ctl, tmp_path):
    jobs("jobs: {}")
    assert "No runs." in ctl("simulate", "--suggest", "--html", tmp_path / "page.html")


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal_and_then_erased(jobs, ctl, monkeypatch, terminal):
    jobs()
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stderr)
    monkeypatch.setattr(simulate_command, "QUIET_FOR", 0)
    ctl("simulate", *DAY)
    shown = stderr.getvalue()
    assert ("simulating 3 slots: 0%" in shown, shown.endswith("\r\x1b[K")) == (terminal, terminal)


def test_the_suggestion_finds_a_stagger_that_saves_what_no_slot_does(jobs, ctl):
    # Unstaggered, `long` takes the lock at once and `urgent` expires behind it. With a gap
    # after `first`, both are waiting when the turn comes, and priority decides.
    jobs("""
        defaults: {run: "true"}
        jobs:
          first: {at: "9:00", priority: 9, expect: 1s}
          long: {at: "9:00", locks: [l], expect: 14m}
          urgent: {at: "9:02", locks: [l], priority: 5, max_late: 2m}
    """)
    result = ctl("simulate", *DAY, "--suggest", "--json")
    assert result["totals"]["skip_reasons"] == {"lock": 1}
    suggested = result["suggested"]
    assert (suggested["slots"], suggested["stagger"]) == (1, 180)
    assert suggested["totals"]["states"]["skipped"] == 0
