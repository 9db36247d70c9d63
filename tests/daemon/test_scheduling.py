"""The whole daemon, judged by what its jobs wrote."""

import re
import time
from datetime import datetime

from tests.support.commands import eventually
from tests.support.daemon import alive

STAMPED = 'echo "+ $SLOTD_JOB" >> "$WORK/stamps"; {}; echo "- $SLOTD_JOB" >> "$WORK/stamps"'
UNTIL_GO = 'until [ -e "$WORK/go" ]; do sleep 0.05; done'


def most_at_once(daemon, prefix=""):
    running = most = 0
    for line in (daemon.folder / "stamps").read_text().splitlines():
        if line[2:].startswith(prefix):
            running += 1 if line[0] == "+" else -1
            most = max(most, running)
    return most


def test_ten_browsing_jobs_keep_their_cap_and_the_post_is_not_held(daemon):
    browse = {"run": STAMPED.format(f"{UNTIL_GO}; sleep 0.1"), "on_start": True, "group": "browse"}
    daemon.start(
        {
            "slots": 6,
            "reserve": 1,
            "groups": {"browse": {"max": 2}, "post": {"reserved": True}},
            "jobs": {f"feed-{n}": browse for n in range(10)}
            | {"publish": {"run": "true", "every": "1s", "group": "post"}},
        }
    )
    post = daemon.ended("publish")
    assert (post["state"], post["held_by"]) == ("ok", None)
    assert {run["reason"] for run in daemon.json("status")["waiting"]} == {"group-limit"}
    (daemon.folder / "go").touch()
    assert {daemon.ended(f"feed-{n}")["state"] for n in range(10)} == {"ok"}
    assert most_at_once(daemon, "feed") == 2


def test_a_run_is_told_who_it_is(daemon):
    show = 'echo "$SLOTD_HOME $SLOTD_JOB $SLOTD_RUN_ID $SLOTD_ATTEMPT $APP $SLOTD_DUE"'
    job = {"run": show, "timeout": "61m", "env": {"APP": "${SLOTD_TIMEOUT}"}}
    run = daemon.start({"jobs": {"a": job}}).run("a")
    *words, due = daemon.output(run).split()
    assert words == [daemon.home.root, "a", str(run["id"]), "1", "3660"]
    assert abs(datetime.fromisoformat(due).timestamp() - run["due"]) < 0.001


def test_slot_log_has_one_line_for_each_finished_run(daemon):
    daemon.start("""
        slots: 1
        slot_log: logs/slots.txt
        groups: {browse: {}}
        jobs:
          hung: {run: sleep 60, on_start: true, timeout: 2s, group: browse, priority: 2}
          late: {run: "true", on_start: true, max_late: 1s, group: browse, priority: 1}
          bad: {run: exit 3, on_start: true}
    """)
    eventually(lambda: daemon.ended("bad") and daemon.written("logs/slots.txt").count("\n") == 2)
    stamp = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+0000"
    assert re.fullmatch(
        rf"{stamp} label=late group=browse result=skip:global-limit:1/1:waited=\ds\n"
        rf"{stamp} label=hung group=browse result=timeout:2s\n"
        rf"{stamp} label=bad group=- result=exit:3",
        daemon.written("logs/slots.txt"),
    )


def test_a_pause_survives_kill_9(daemon):
    daemon.start("jobs: {a: {run: 'true', every: 1s}}\nwake_delay: 0s")
    assert "first firing to be skipped: a" in daemon.ctl("pause", "--note", "flying").stdout
    paused_at = time.time()
    daemon.kill()
    daemon.start()
    restarted_at = time.time()
    assert [pause["note"] for pause in daemon.json("status")["pauses"]] == ["flying"]
    eventually(lambda: daemon.runs("a") and daemon.runs("a")[-1]["due"] > restarted_at)
    since = {(run["state"], run["reason"]) for run in daemon.runs("a") if run["due"] > paused_at}
    assert since == {("skipped", "paused")}
    daemon.ctl("resume")
    eventually(lambda: daemon.runs("a")[-1]["state"] == "ok")


def test_a_broken_edit_is_reported_with_its_line_and_the_old_jobs_go_on(daemon):
    daemon.start("jobs:\n  a:\n    run: 'true'\n")
    daemon.write("jobs:\n  a:\n    run: 'true'\n    timout: 5m\n")
    for _ in ("at once", "after a restart"):
        assert re.search(r"jobs\.yaml:4: .*timout.*timeout", daemon.json("status")["config_error"])
        assert daemon.run("a")["state"] == "ok"
        daemon.stop()
        daemon.start()
    assert daemon.ctl("reload").returncode == 1
    daemon.job_file.unlink()
    assert [job["name"] for job in daemon.json("status")["jobs"]] == ["a"]
    daemon.write("jobs: {b: {run: 'true'}}")
    status = daemon.json("status")
    assert (status["config_error"], status["jobs"][0]["name"]) == (None, "b")


def test_a_running_job_keeps_its_definition_and_a_waiting_one_takes_the_new(daemon):
    def version(word):
        return {"slots": 1, "jobs": {name: {"run": f"{UNTIL_GO}; echo {word}"} for name in "ab"}}

    daemon.start(version("old")).ask("run", jobs=["a", "b"])
    daemon.write(version("new"))
    daemon.ask("reload")
    (daemon.folder / "go").touch()
    assert [daemon.output(daemon.ended(job)) for job in "ab"] == ["old\n", "new\n"]


def test_killed_during_a_hold_it_catches_each_job_up_once_and_one_at_a_time(daemon):
    reset = int(time.time()) + 6
    call = f"""
        date +%s >> "$WORK/calls"
        [ $(date +%s) -lt {reset} ] && echo "Claude AI usage limit reached|{reset}" && exit 1
        {STAMPED.format("sleep 0.2")}
    """
    jobs = {name: {"run": call, "quota": "claude"} for name in "abcd"}
    daemon.start({"quotas": {"claude": {"preset": "claude", "margin": "0s"}}, "jobs": jobs})
    assert daemon.run("a")["state"] == "limited"
    daemon.ask("run", jobs=["b", "c", "d"])
    (quota,) = daemon.ask("status")["quotas"]
    assert (quota["until"], quota["job"], quota["owed"]) == (reset, "a", list("abcd"))
    daemon.kill()
    daemon.start()
    eventually(lambda: len(daemon.runs(state="ok")) == 4)
    calls = [int(second) for second in daemon.written("calls").split()]
    assert len(calls) == 5
    assert min(calls[1:]) >= reset
    assert most_at_once(daemon) == 1
    assert re.search(r"CLAUDE_QUOTA_JOB_SKIPPED job=b remaining=\d", daemon.errors.read_text())


def test_a_script_can_open_its_own_quota_and_secrets_stay_out_of_the_record(daemon):
    daemon.start("""
        quotas: {q: {patterns: ["spent"]}, own: {exit_codes: [75]}}
        jobs:
          leaky: {run: 'echo "key $KEY is spent"; exit 1', quota: q, env: {KEY: hunter22}}
          script: {run: "slotctl quota open own --for 1h; exit 1", quota: own}
    """)
    assert daemon.run("leaky")["detail"] == "key *** is spent"
    assert daemon.run("script")["state"] == "limited"
    assert "hunter22" not in daemon.ctl("status").stdout
    assert daemon.ctl("quota", "close", "own").returncode == 0
    assert daemon.ended("script", 2)["attempt"] == 2


def test_a_slow_pattern_does_not_hold_up_other_runs(daemon):
    daemon.start("""
        quotas: {q: {patterns: ["(a|aa)+$"]}}
        jobs:
          slow: {run: "printf '%060d!' 0 | tr 0 a; exit 1", quota: q}
          other: {run: "true"}
    """)
    daemon.ask("run", jobs=["slow"])
    assert daemon.run("other")["state"] == "ok"
    assert daemon.ended("slow")["state"] == "failed"
    assert "pattern" in daemon.ask("status")["problems"][0]


def test_a_when_command_holds_a_run_and_leaves_nothing_behind(daemon):
    when = 'sleep 60 & echo $! > "$WORK/child"; test -e "$WORK/go"'
    daemon.start({"jobs": {"a": {"run": "true", "when": when}}}).ask("run", jobs=["a"])
    eventually(lambda: "exited with 1" in daemon.ask("status")["waiting"][0]["detail"])
    assert not alive(daemon.written("child"))
    (daemon.folder / "go").touch()
    assert daemon.run("a")["state"] == "ok"


def test_a_run_that_only_printed_the_wrappers_skip_line_is_not_ok(daemon):
    daemon.start("""
        jobs:
          wrapped: {run: "echo 'SKIP: no slot after 600s'"}
          suite: {run: "echo 'SKIP: test_slow'; echo '9 passed'"}
    """)
    assert [daemon.run(job)["state"] for job in ("wrapped", "suite")] == ["skipped", "ok"]


def test_old_logs_and_runs_are_dropped(daemon):
    daemon.start("retention: {runs_per_job: 5, logs_per_job: 2}\njobs: {a: {run: echo hello}}")
    last = [daemon.run("a") for _ in range(9)][-1]
    assert [run["id"] for run in daemon.runs("a")] == list(range(5, 10))
    eventually(lambda: len(list((daemon.folder / "state/logs").iterdir())) == 2)
    assert daemon.output(last) == "hello\n"


def test_an_edit_while_down_leaves_other_jobs_one_record_of_what_they_missed(daemon):
    tick = {"run": "true", "every": "1s"}
    daemon.start({"jobs": {"tick": tick}}).ended("tick")
    daemon.kill()
    last, down = daemon.runs("tick")[-1], time.time()
    eventually(lambda: time.time() > down + 2)
    daemon.write({"jobs": {"tick": tick, "new": {"run": "true"}}})
    eventually(lambda: time.time() > down + 4.5)
    daemon.start().stop()
    missed = [run for run in daemon.runs("tick") if run["id"] > last["id"]]
    assert missed[0]["count"] >= 3
