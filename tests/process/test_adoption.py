"""A run outlives its daemon, and the daemon outlives its keepers and their helper."""

import os
import signal
import time

import psutil
import pytest

from slotd.process.table import identify
from tests.stress.kill_daemon import stress
from tests.support.commands import eventually
from tests.support.daemon import alive
from tests.support.processes import (
    carrying_home,
    edit_launches,
    launches,
    patched,
    start,
    waiting_for,
)

UNTIL_GO = 'until [ -e "$WORK/go" ]; do sleep 0.02; done'
WITH_CHILD = "sleep 3600 & echo $! $$ > $WORK/pids; wait"
COUNTED = "echo started >> $WORK/starts"


def go(daemon):
    (daemon.folder / "go").touch()


def fork_helper(daemon):
    (helper,) = eventually(psutil.Process(daemon.process.pid).children)
    eventually(helper.children)
    return helper


@pytest.mark.parametrize(
    ("number", "flags"), [(signal.SIGKILL, ["--no-subreaper"]), (signal.SIGTERM, [])]
)
def test_the_next_daemon_takes_over_slot_locks_output_and_exit_code(daemon, number, flags):
    daemon.flags = flags
    jobs = {
        "job": {"run": f"echo before; {UNTIL_GO}; echo after >&2; exit 7", "locks": ["one"]},
        "wants-slot": {"run": "true"},
        "wants-lock": {"run": "true", "locks": ["one"], "slot": False},
    }
    start(daemon.start({"slots": 1, "jobs": jobs}), "job")
    daemon.stop(number)
    daemon.start().ask("run", jobs=["wants-slot", "wants-lock"])
    assert waiting_for(daemon, "global-limit")["job"] == "wants-slot"
    assert waiting_for(daemon, "lock")["job"] == "wants-lock"
    go(daemon)
    run = daemon.ended("job")
    assert (run["state"], run["exit_code"], daemon.output(run)) == ("failed", 7, "before\nafter\n")
    assert daemon.ended("wants-slot")["state"] == daemon.ended("wants-lock")["state"] == "ok"


def test_a_run_that_ends_with_no_daemon_leaves_its_outcome_and_no_keeper(either_daemon):
    daemon = either_daemon.start({"jobs": {"job": {"run": f"{UNTIL_GO}; echo late; exit 3"}}})
    start(daemon, "job")
    daemon.kill()
    go(daemon)
    eventually(lambda: not carrying_home(daemon))
    gone_at = time.time()
    run = daemon.start().ended("job")
    assert (run["exit_code"], daemon.output(run)) == (3, "late\n")
    assert run["ended"] <= gone_at
    eventually(lambda: not os.listdir(daemon.home.reports))


def test_what_a_run_left_behind_with_no_daemon_is_swept_by_the_next(either_daemon):
    job = {"run": f"{UNTIL_GO}; env -i sleep 3600 >/dev/null 2>&1 & echo $! > $WORK/pid"}
    daemon = either_daemon.start({"jobs": {"job": job}})
    start(daemon, "job")
    daemon.kill()
    go(daemon)
    eventually(lambda: os.listdir(daemon.home.reports))
    assert daemon.start().ended("job")["state"] == "ok"
    assert not alive(daemon.written("pid"))


def test_an_adopted_run_has_only_the_rest_of_its_timeout(daemon):
    start(daemon.start({"jobs": {"job": {"run": WITH_CHILD, "timeout": "1h"}}}), "job")
    pids = daemon.written("pids").split()
    daemon.kill()
    edit_launches(daemon, lambda launch: launch.update(began_awake=time.monotonic() - 3599))
    run = daemon.start({"jobs": {"job": {"run": "true", "timeout": "none"}}}).ended("job")
    assert (run["state"], run["detail"]) == ("timeout", "stopped at its timeout of 1h")
    assert not any(map(alive, pids))


def test_a_timeout_is_on_disk_before_its_first_signal(daemon):
    start(daemon.start({"jobs": {"job": {"run": WITH_CHILD}}}), "job")
    daemon.written("pids")
    daemon.kill()
    edit_launches(daemon, lambda launch: launch["limits"].update(timeout=0.001))
    dies = "import os, slotd.process.tree as t; t.Tree.signal = lambda *_: os.kill(os.getpid(), 9)"
    daemon.spawn(prefix=patched(dies))
    assert daemon.process.wait(30) == -9
    assert launches(daemon)[0]["cause"][0] == "timeout"


def test_a_stop_that_the_daemon_did_not_live_to_finish_is_finished(either_daemon):
    deaf = "trap 'echo $$ > $WORK/asked' TERM; echo > $WORK/ready; while :; do sleep 0.05; done"
    job = {"run": 'sh -c "$DEAF" & wait', "env": {"DEAF": deaf}, "kill_after": "1h"}
    daemon = either_daemon.start({"jobs": {"job": job}})
    start(daemon, "job")
    daemon.written("ready")
    daemon.ask("cancel", jobs=["job"])
    pid = daemon.written("asked")
    daemon.kill()
    edit_launches(daemon, lambda launch: launch["limits"].update(kill_after=0.1))
    assert daemon.start().ended("job")["state"] == "cancelled"
    assert not alive(pid)


@pytest.mark.parametrize("down", [False, True])
def test_a_killed_keepers_tree_is_swept_and_its_run_lost_for_good(either_daemon, down):
    daemon = either_daemon.start({"jobs": {"job": {"run": WITH_CHILD, "retries": 1}}})
    keeper = start(daemon, "job")["keeper"]
    pids = daemon.written("pids").split()
    if down:
        daemon.kill()
    os.kill(keeper, signal.SIGKILL)
    if down:
        daemon.start()
    assert daemon.ended("job")["state"] == "lost"
    assert not any(map(alive, pids))
    assert len(daemon.runs("job")) == 1


def test_a_killed_subreapers_detached_orphan_is_swept_though_never_seen(daemon):
    job = {"run": "(setsid sh -c 'echo $$ > $WORK/pid; exec sleep 3600' &); sleep 3600"}
    keeper = start(daemon.start({"jobs": {"job": job}}), "job")["keeper"]
    pid = daemon.written("pid")
    os.kill(keeper, signal.SIGKILL)
    daemon.ended("job")
    assert not alive(pid)


@pytest.mark.parametrize("cause", ["reboot", "reused pid"])
def test_a_stored_pid_that_is_now_a_strangers_is_never_signalled(daemon, stranger, cause):
    start(daemon.start({"jobs": {"job": {"run": WITH_CHILD}}}), "job")
    daemon.close()
    pid, born = identify(stranger.pid)

    def point_at_stranger(launch):
        birth = born if cause == "reboot" else born - 1
        launch.update(keeper=[pid, birth], members={pid: [birth, pid]})
        launch["boot"] += "-earlier" * (cause == "reboot")

    edit_launches(daemon, point_at_stranger)
    run = daemon.start().ended("job")
    assert run["state"] == "lost"
    assert ("machine restarted" in run["detail"]) == (cause == "reboot")
    assert stranger.poll() is None


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_runs_go_on_after_the_fork_helper_is_killed_or_stopped(daemon, number):
    jobs = {f"job-{n}": {"run": "true"} for n in range(3)}
    start(daemon.start({"jobs": jobs | {"long": {"run": UNTIL_GO}}}), "long")
    fork_helper(daemon).send_signal(number)
    daemon.ask("run", jobs=list(jobs))
    go(daemon)
    assert {daemon.ended(job)["state"] for job in (*jobs, "long")} == {"ok"}
    daemon.stop()
    eventually(lambda: not carrying_home(daemon))


def test_a_killed_idle_keeper_costs_no_run(daemon):
    daemon.start({"jobs": {"job": {"run": "true"}}})
    for keeper in fork_helper(daemon).children():
        keeper.kill()
        eventually(lambda pid=keeper.pid: not alive(pid))
    assert daemon.run("job")["state"] == "ok"


@pytest.mark.parametrize("moment", ["prepare", "open_gate"])
def test_an_attempt_whose_gate_stayed_shut_is_owed_again_and_runs_once(daemon, moment):
    dies = f"""
        import os
        from slotd.process.supervisor import Supervisor
        prepare = Supervisor.prepare
        def die(*arguments):
            if {moment == "prepare"}:
                prepare(*arguments)
            os.kill(os.getpid(), 9)
        Supervisor.{moment} = die
    """
    daemon.write({"wake_delay": 0, "jobs": {"job": {"run": COUNTED, "on_start": True}}})
    daemon.spawn(prefix=patched(dies))
    assert daemon.process.wait(30) == -9
    eventually(lambda: not carrying_home(daemon))
    assert not (daemon.folder / "starts").exists()
    run = daemon.start().ended("job")
    assert (run["state"], run["attempt"], daemon.written("starts")) == ("ok", 1, "started")
    eventually(lambda: not os.listdir(daemon.home.reports))


@pytest.mark.parametrize("call", ["fork", "posix_spawn"])
def test_a_run_waits_with_a_reason_while_no_process_can_be_started(daemon, call):
    in_helper = (
        f"import os; real = os.{call}; work = os.environ['WORK'];"
        f"os.{call} = lambda *a, **k: real(*a, **k) if os.path.exists(work + '/go')"
        " else (_ for _ in ()).throw(BlockingIOError(11, os.strerror(11)));"
    )
    failing = f"from slotd.process import pool; pool._BOOT = {in_helper!r} + pool._BOOT"
    job = {"run": f"{COUNTED}; sleep 3600"}
    daemon.start({"jobs": {"job": job}}, prefix=patched(failing)).ask("run", jobs=["job"])
    assert "no process can be started" in waiting_for(daemon, "no-keeper")["detail"]
    assert daemon.ask("status")["problems"]
    go(daemon)
    assert daemon.written("starts") == "started"
    assert [run["attempt"] for run in daemon.runs()] == [1]
    eventually(lambda: not daemon.ask("status")["problems"])


def test_more_runs_than_channels_all_get_their_outcome(daemon):
    few = "from slotd.process import supervisor; supervisor.MOST_CHANNELS = 2"
    jobs = {f"job-{n}": {"run": f"{UNTIL_GO}; exit {n}"} for n in range(5)}
    daemon.start({"jobs": jobs}, prefix=patched(few)).ask("run", jobs=list(jobs))
    eventually(lambda: len(launches(daemon)) == 5)
    go(daemon)
    assert [daemon.ended(job)["exit_code"] for job in jobs] == [0, 1, 2, 3, 4]


def test_random_kills_of_the_daemon_break_no_promise(either_daemon):
    figures, faults = stress(either_daemon, kills=8)
    assert faults == []
    assert figures["attempts started"] > 8
