import math

import pytest

from slotd.config.load import parse_plan
from slotd.config.models import JobKeys
from slotd.core.plan import Command, Group, Job, Limits, Notify, Plan, Quota, Retention
from slotd.schedule.timetable import Timetable

EVERY_KEY = """
groups: {g: {max: 2, stagger: 1m, reserved: yes}}
quotas:
  q: {preset: claude, patterns: 'used up', exit_codes: '75, 76', margin: 1, backoff: 2, max: 3}
notify: {desktop: off, command: say hi, urls: 'ntfy://topic', heartbeat: 'https://example.com/x'}
retention: {history: 7d, logs_per_job: 5}
slot_log: ../slot.log
defaults:
  cron: "@daily"
  at: 18:30
  days: Mon-Fri
  every: 1h
  on_start: on
  start_when_added: no
  timezone: Asia/Tokyo
  jitter: 2m
  group: g
  quota: q
  priority: -3
  slot: False
  locks: db, disk, db
  chrome_profile: /profiles/a/
  timeout: 1h
  kill_after: 9
  stall: 5m
  max_memory: 2GB
  leave_running: true
  max_late: never
  overlap: queue
  retries: 2
  retry_delay: 10s
  rerun_limited: false
  needs: [network, ac_power]
  when: [test, -d, /x]
  cwd: .
  env: {MODE: 0755, VERSION: 1.10, FLAG: no, NOTHING: none, BLANK: }
  env_file: a.env
  stdin: in
  stdout: out
  stderr: /dev/null
  umask: 027
  nice: 5
  low_priority_io: true
  background: true
  keep_awake: true
  expect: 3m
  enabled: false
  description: yes
  inherit: true
jobs:
  j:
    run: [x]
"""


def test_every_key_reaches_the_plan(plan_of):
    env = {"MODE": "0755", "VERSION": "1.10", "FLAG": "no", "NOTHING": "none", "BLANK": ""}
    files = ("/etc/slotd/a.env", "/etc/slotd/in", "/etc/slotd/out", "/dev/null")
    job = Job(
        "j",
        Command(("x",), "/etc/slotd", env, *files, 0o27, 5, True, True, True),
        Limits(3600, 9, 300, 2 << 30, True, "/profiles/a"),
        Timetable(["0 0 * * *", "30 18 * * 1-5"], every=3600),
        *("Asia/Tokyo", True, False, 120, "g", "q", -3, False, ("db", "disk"), math.inf, "queue"),
        *(2, 10, False, ("network", "ac_power"), ("test", "-d", "/x"), 180, False, "yes"),
    )
    assert plan_of(EVERY_KEY) == Plan(
        {"j": job},
        reserve=1,
        groups={"g": Group(2, 60, True)},
        quotas={"q": Quota("claude", ("used up",), (75, 76), 1, 2, 3)},
        slot_log="/etc/slot.log",
        notify=Notify(
            False, ("/bin/sh", "-c", "say hi"), ("ntfy://topic",), "https://example.com/x"
        ),
        retention=Retention(history=7 * 86400, logs_per_job=5),
    )


def test_every_default_can_be_undone(plan_of, private_home):
    command = Command(("x",), str(private_home))
    undone = "".join(f"    {key}: none\n" for key in JobKeys.__annotations__ if key != "run")
    assert plan_of(EVERY_KEY + undone).jobs["j"] == Job("j", command, Limits(timeout=None))
    assert plan_of(EVERY_KEY + "    inherit: false").jobs["j"] == Job("j", command)


def test_a_quota_lengthens_only_a_timeout_that_nobody_set(job_of):
    top = "quotas: {q: }"
    assert job_of("quota: q", top=top).limits.timeout == 45 * 60
    assert job_of("quota: q", top=top + "\ndefaults: {timeout: 1m}").limits.timeout == 60
    assert job_of("quota: q", "timeout: off", top=top).limits.timeout is None


def test_env_merges_with_the_default_and_stays_unexpanded(job_of):
    job = job_of("env:", "  B: ${SLOTD_TIMEOUT}", "  C: ~", top="defaults: {env: {A: 1, B: 2}}")
    assert job.command.env == {"A": "1", "B": "${SLOTD_TIMEOUT}", "C": "~"}
    assert job_of("env:", "locks:", top="defaults: {env: {A: 1}}").command.env == {"A": "1"}


def test_a_job_takes_the_files_zone_unless_it_asks_for_the_systems(job_of):
    top = "timezone: asia/tokyo"
    assert job_of(top=top).timezone == "Asia/Tokyo"
    assert job_of("timezone: system", top=top).timezone is None


def test_a_tilde_in_a_list_expands_as_in_a_shell(job_of, private_home):
    argv = job_of(run="run: ['~/bin/x', ~/a, '~/b', --c=~/c, ~, $HOME]").command.argv
    home = str(private_home)
    assert argv == (f"{home}/bin/x", f"{home}/a", "~/b", "--c=~/c", home, "$HOME")


@pytest.mark.parametrize("at", ["[6:30 PM, 9:00]", "18:30, 9am", "\n      - 09:00\n      - 18:30"])
@pytest.mark.parametrize("days", ["Monday, Tuesday", "[mon, TUE]", "1-2"])
def test_times_and_days_read_as_meant(job_of, at, days):
    assert job_of(f"at: {at}", f"days: {days}").timetable == Timetable(
        at=[32400, 66600], days=[1, 2]
    )


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later(plan_of):
    job = plan_of("""
        x-a: &a {run: a, nice: 1}
        x-b: &b {<<: *a, nice: 2, priority: 2, retries: 2}
        jobs:
          j: {retries: 3, <<: [*a, *b]}
    """).jobs["j"]
    assert (job.command.nice, job.priority, job.retries) == (1, 2, 3)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(encoding):
    text = "---\njobs:\n  朝刊:\n    run: |\n      echo é\n      true\n    at: 9:00\n"
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert parse_plan(saved, "/f") == parse_plan(text.encode(), "/f")


@pytest.mark.parametrize("text", ["jobs: {}", "jobs:", "jobs: null\n---\n"])
def test_a_file_may_have_no_jobs(plan_of, text):
    assert plan_of(text) == Plan()


def test_ten_thousand_jobs_that_share_an_anchor_are_within_the_limits(plan_of):
    jobs = "".join(f"\n  j{number}: *a" for number in range(10_000))
    assert len(plan_of("x-a: &a {run: x, every: 1h}\njobs:" + jobs).jobs) == 10_000


def test_a_path_may_start_with_the_home_variable(job_of):
    home = job_of("cwd: ~/x").command.cwd
    assert [job_of(f"cwd: {start}/x").command.cwd for start in ("$HOME", "${HOME}")] == [home] * 2
    assert job_of("cwd: $HOMER/x").command.cwd == "/etc/slotd/$HOMER/x"
