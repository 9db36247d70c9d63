"""The whole tree goes before the slot is freed, and nothing else does."""

import os
import resource
import signal
import sys
import time

import psutil
import pytest

from tests.support.commands import eventually
from tests.support.daemon import alive
from tests.support.processes import carrying_home, launches, patched, start

FAMILY = """
cd "$WORK"; mkdir $SLOTD_JOB; cd $SLOTD_JOB
sh -c 'echo $$ > plain; exec sleep 3600' &
(sh -c 'echo $$ > orphan; exec sleep 3600' &)
sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 3600' &
sh -c 'echo $$ > stopped; kill -STOP $$' &
env -i sh -c 'echo $$ > bare; exec sleep 3600' &
until [ $(cat * 2>/dev/null | wc -l) = 5 ]; do sleep 0.02; done
cat * > ../$SLOTD_JOB.new; mv ../$SLOTD_JOB.new ../$SLOTD_JOB.pids
"""
UNTIL_GO = 'until [ -e "$WORK/go" ]; do sleep 0.02; done'
# Each process holds the lock for as long as it lives, however briefly.
HOPPER = """
import fcntl, os, signal, sys, time
fcntl.flock(lock := open(os.environ["WORK"] + "/hopping", "w"), fcntl.LOCK_EX)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
give_up = time.monotonic() + 20
if os.fork():
    time.sleep(0.05)
    os._exit(0)
while time.monotonic() < give_up:
    {move}
    if os.fork():
        os._exit(0)
"""
IS_FREE = "import fcntl, os; fcntl.flock(open(os.environ['WORK'] + '/hopping'), 6)"


def python(code):
    return [sys.executable, "-S", "-c", code]


def new_session(command):
    return f"{sys.executable} -S -c 'import os; os.setsid(); os.system(\"{command}\")'"


def test_the_whole_tree_goes_on_exit_timeout_and_cancel(either_daemon, stranger):
    jobs = {
        "ok": {"run": FAMILY},
        "timeout": {"run": FAMILY + "sleep 3600", "timeout": 3},
        "cancelled": {"run": FAMILY + "sleep 3600"},
    }
    daemon = either_daemon.start({"defaults": {"kill_after": 0.3}, "jobs": jobs})
    daemon.ask("run", jobs=list(jobs))
    daemon.written("cancelled.pids")
    daemon.ask("cancel", jobs=["cancelled"])
    for job in ("ok", "cancelled", "timeout"):
        assert daemon.ended(job)["state"] == job
        assert [pid for pid in daemon.written(f"{job}.pids").split() if alive(pid)] == []
    assert stranger.poll() is None
    daemon.stop()
    eventually(lambda: not carrying_home(daemon))


def test_the_slot_is_freed_only_after_the_last_process(either_daemon):
    linger = "trap 'sleep 0.3; echo tidied; exit' TERM; echo $$ > $WORK/pid; sleep 3600 & wait"
    jobs = {
        "first": {"run": f'sh -c "$LINGER" & {UNTIL_GO}', "env": {"LINGER": linger}},
        "second": {"run": "cat $SLOTD_HOME/logs/1.log"},
    }
    daemon = either_daemon.start({"slots": 1, "jobs": jobs})
    start(daemon, "first")
    daemon.written("pid")
    daemon.ask("run", jobs=["second"])
    (daemon.folder / "go").touch()
    assert daemon.output(daemon.ended("second")) == "tidied\n"
    assert daemon.ended("first")["logged"]


def test_a_child_that_left_the_session_goes_after_its_parent_has(either_daemon):
    detach = new_session("echo $$ > $WORK/pid; exec sleep 3600")
    daemon = either_daemon.start({"jobs": {"job": {"run": f"{detach} & {UNTIL_GO}"}}})
    start(daemon, "job")
    session = os.getsid(int(pid := daemon.written("pid")))
    eventually(lambda: str(session) in launches(daemon)[0].get("members", {}))
    (daemon.folder / "go").touch()
    daemon.ended("job")
    assert not alive(pid)


@pytest.mark.parametrize(
    ("flags", "move"),
    [
        ([], "pass"),
        (["--no-subreaper"], "pass"),
        (["--no-subreaper"], "os.setpgid(0, 0); time.sleep(0.02)"),
        ([], "os.setsid(); time.sleep(0.02)"),
    ],
)
def test_a_child_that_keeps_forking_and_exiting_is_caught(daemon, flags, move):
    daemon.flags = flags
    jobs = {
        "hopper": {"run": python(HOPPER.format(move=move)), "kill_after": 0.1},
        "next": {"run": python(IS_FREE)},
    }
    daemon.start({"jobs": jobs})
    assert daemon.run("hopper")["state"] == "ok"
    assert daemon.run("next")["state"] == "ok"


def test_leave_running_spares_and_drains_what_is_left_but_not_when_cancelled(either_daemon):
    chatter = f"({UNTIL_GO}; seq 100000; echo done > $WORK/done) &"
    jobs = {"spares": {"run": chatter}, "cancelled": {"run": FAMILY + "sleep 3600"}}
    defaults = {"leave_running": True, "kill_after": 0.1}
    daemon = either_daemon.start({"slots": 1, "defaults": defaults, "jobs": jobs})
    spared = daemon.run("spares")
    assert (spared["state"], spared["logged"]) == ("ok", True)
    start(daemon, "cancelled")
    pids = daemon.written("cancelled.pids").split()
    daemon.ask("cancel", jobs=["cancelled"])
    daemon.ended("cancelled")
    assert not any(map(alive, pids))
    daemon.stop()
    (daemon.folder / "go").touch()
    daemon.written("done")
    eventually(lambda: not carrying_home(daemon))
    assert daemon.output(spared).endswith("\n100000\n")


def test_a_keeper_whose_output_is_held_by_an_unseen_process_is_not_used_again(daemon):
    daemon.flags = ["--no-subreaper"]
    escape = (
        "import subprocess as s; s.Popen(['sleep', '3600'], start_new_session=True); print('x')"
    )
    jobs = {"first": {"run": python(escape)}, "second": {"run": "true"}}
    daemon.start({"slots": 1, "jobs": jobs})
    daemon.ask("run", jobs=list(jobs))
    assert daemon.ended("second")["state"] == "ok"


def test_a_process_that_cannot_be_ended_is_reported_and_frees_the_slot(daemon):
    refuses_signals = """
        import os, signal
        from slotd.process import stopping
        def refuse(pid, number):
            if number != signal.SIGCONT:
                raise PermissionError
        os.kill = os.killpg = refuse
        stopping.KILL_PATIENCE = 0.2
    """
    jobs = {
        "job": {"run": "echo $$ > $WORK/pid; exec sleep 3600", "kill_after": 0.1},
        "next": {"run": "true"},
    }
    daemon.start({"slots": 1, "jobs": jobs}, prefix=patched(refuses_signals))
    start(daemon, "job")
    pid = int(daemon.written("pid"))
    daemon.ask("cancel", jobs=["job"])
    assert daemon.ended("job")["detail"].endswith(f"could not end sleep (pid {pid})")
    assert daemon.run("next")["state"] == "ok"
    assert f"sleep (pid {pid}) of run 1 could not be ended" in daemon.ctl("status").stdout
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: daemon.ask("status")["problems"] == [])


def test_a_run_that_ended_while_the_daemon_was_held_up_is_no_timeout(daemon):
    daemon.start({"jobs": {"job": {"run": UNTIL_GO, "timeout": 2}}})
    start(daemon, "job")
    deadline = launches(daemon)[0]["began_awake"] + 2
    daemon.process.send_signal(signal.SIGSTOP)
    (daemon.folder / "go").touch()
    eventually(lambda: os.listdir(daemon.home.reports) and time.monotonic() > deadline)
    daemon.process.send_signal(signal.SIGCONT)
    assert daemon.ended("job")["state"] == "ok"


def test_a_job_that_signals_its_group_or_its_parent_does_not_harm_its_keeper(daemon):
    jobs = {
        "group": {"run": "kill -9 0"},
        "parent": {"run": "for s in TERM INT HUP QUIT USR1; do kill -$s $PPID; done; exit 3"},
        "freezes": {"run": "kill -STOP $PPID; exit 4", "timeout": 1},
    }
    daemon.start({"jobs": jobs}).ask("run", jobs=list(jobs))
    assert daemon.ended("group")["signal"] == 9
    assert daemon.ended("parent")["exit_code"] == 3
    assert daemon.ended("freezes")["exit_code"] == 4


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can change another's limits")
def test_a_daemon_that_ran_out_of_descriptors_still_ends_the_tree(daemon):
    job = {"run": "echo $$ > $WORK/pid; exec sleep 3600", "timeout": 1.5}
    daemon.start({"jobs": {"job": job}})
    start(daemon, "job")
    pid = daemon.written("pid")
    process = psutil.Process(daemon.process.pid)
    limits = process.rlimit(resource.RLIMIT_NOFILE)
    process.rlimit(resource.RLIMIT_NOFILE, (3, limits[1]))
    eventually(lambda: "cause" in launches(daemon)[0])
    process.rlimit(resource.RLIMIT_NOFILE, limits)
    assert daemon.ended("job")["state"] == "timeout"
    assert not alive(pid)
