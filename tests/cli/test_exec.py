import contextlib
import os
import signal
import subprocess

from tests.support.commands import BIN, eventually, slotctl
from tests.support.daemon import alive

EMPTY = "slots: 2\nquotas: {claude: {preset: claude}}\njobs: {}"
HOLD = 'echo $$ > "$WORK/{}"; exec sleep 60'


@contextlib.contextmanager
def holding(daemon, label, *options, script=HOLD):
    words = [BIN / "slotctl", "exec", label, *options, "--", "sh", "-c", script.format(label)]
    with subprocess.Popen(words, env=os.environ | daemon.env) as caller:
        try:
            daemon.written(label)
            yield caller
        finally:
            caller.kill()


def test_the_command_keeps_its_callers_streams_folder_environment_and_exit_code(daemon):
    script = 'cat; pwd -P; echo "$MINE $*"; echo oops >&2; exit 7'
    done = daemon.start(EMPTY).ctl(
        *("exec", "x", "--", "sh", "-c", script, "sh", "--", "--group", "$HOME"),
        stdin="in\n",
        env={"MINE": "kept"},
        cwd=daemon.folder,
    )
    assert done.stdout == f"in\n{daemon.folder.resolve()}\nkept -- --group $HOME\n"
    assert (done.stderr, done.returncode) == ("oops\n", 7)
    assert daemon.written("state/slot.log").endswith("label=x group=- result=exit:7")
    assert daemon.ctl("exec", "x", "--", "no-such-program").returncode == 127


def test_it_works_in_the_middle_of_a_pipeline(daemon):
    pipeline = "yes | slotctl exec x {} -- cat | head -c 5000000 | wc -c"
    shell = {"shell": True, "env": os.environ | daemon.start(EMPTY).env, "timeout": 60}
    for quota in ("", "--quota claude"):
        assert int(subprocess.check_output(pipeline.format(quota), **shell)) == 5_000_000


def test_with_no_daemon_it_runs_nothing(tmp_path):
    assert slotctl("exec", "x", "--", "touch", tmp_path / "ran").returncode == 3
    assert not (tmp_path / "ran").exists()


def test_a_held_label_a_full_group_and_a_pause_are_skips(daemon):
    def skip(label, **env):
        done = daemon.ctl("exec", label, "--", "echo", "ran", env=env)
        assert (done.returncode, done.stdout[:5]) == (0, "SKIP:")
        return daemon.runs(label)[-1]["reason"]

    with holding(daemon.start(EMPTY), "first", "--group", "engage"):
        assert skip("first") == "overlap"
        terms = {"GROUP": "engage", "GROUP_MAX": "1", "WAIT_SEC": "0"}
        assert skip("second", **{f"BROWSER_SLOT_{k}": v for k, v in terms.items()}) == "group-limit"
        daemon.ask("pause", jobs=[], groups=[])
        assert skip("third") == "paused"
    assert "result=skip:group-limit:1/1:waited=0s" in daemon.written("state/slot.log")


def test_its_timeout_is_exit_124(daemon):
    env = {"BROWSER_SLOT_TIMEOUT_SEC": "1"}
    assert daemon.start(EMPTY).ctl("exec", "x", "--", "sleep", "60", env=env).returncode == 124


def test_a_killed_callers_tree_is_swept_and_its_slot_freed(either_daemon):
    daemon = either_daemon.start(EMPTY)
    with holding(daemon, "x", script='sleep 60 & echo $! > "$WORK/{}"; wait') as caller:
        caller.kill()
        assert daemon.ended("x")["state"] == "cancelled"
    assert not alive(daemon.written("x"))


def test_an_interrupt_reaches_the_command(daemon):
    with holding(daemon.start(EMPTY), "x") as caller:
        caller.send_signal(signal.SIGINT)
        assert caller.wait(30) == 130


def test_holders_and_waiters_last_through_a_crash_of_the_daemon(daemon):
    with holding(daemon.start("slots: 1\njobs: {}"), "x") as holder:
        words = [BIN / "slotctl", "exec", "y", "--", "sh", "-c", "exit 5"]
        with subprocess.Popen(words, env=os.environ | daemon.env) as waiter:
            eventually(lambda: daemon.runs("y"))
            daemon.kill()
            daemon.start()
            eventually(lambda: daemon.runs("y", "waiting"))
            os.kill(int(daemon.written("x")), signal.SIGTERM)
            assert (holder.wait(30), waiter.wait(30)) == (143, 5)


def test_inside_a_run_it_borrows_the_only_slot_under_the_runs_own_label(either_daemon):
    nested = "slotctl exec a --group g --group-max 1 -- slotctl exec b --group g -- echo inside"
    run = either_daemon.start({"slots": 1, "jobs": {"a": {"run": nested}}}).run("a")
    assert (run["state"], either_daemon.output(run)) == ("ok", "inside\n")


def test_its_skip_shows_in_the_record_of_the_run_around_it(daemon):
    script = "echo starting; slotctl exec x -- true > /dev/null"
    with holding(daemon.start({"jobs": {"a": {"run": script}}}), "x"):
        run = daemon.run("a")
    assert (run["state"], run["reason"]) == ("skipped", "overlap")


def test_the_timeout_of_the_run_around_it_ends_it(either_daemon):
    script = f"BROWSER_SLOT_TIMEOUT_SEC=1 slotctl exec x -- sh -c '{HOLD.format('x')}'"
    daemon = either_daemon.start({"jobs": {"a": {"run": script, "timeout": "3s"}}})
    assert daemon.run("a")["state"] == "timeout"
    assert not alive(daemon.written("x"))
    assert daemon.ended("x")["state"] != "lost"


def test_with_a_quota_it_trips_and_obeys_it_though_the_output_goes_to_a_file(daemon):
    call = (
        """slotctl exec x --quota claude -- sh -c "echo You have hit your limit; exit 1" >> out"""
    )
    daemon.start(EMPTY)
    shell = {"shell": True, "env": os.environ | daemon.env, "cwd": daemon.folder, "timeout": 60}
    assert [subprocess.run(call, **shell).returncode for _ in range(2)] == [1, 0]
    assert daemon.written("out").startswith("You have hit your limit\nSKIP: x: quota")


def test_closed_streams_do_not_spoil_its_exit_code(daemon):
    call = "slotctl exec x --quota claude -- sh -c 'cat; echo oops >&2; exit 4' <&- 2>&-"
    done = subprocess.run(call, shell=True, env=os.environ | daemon.start(EMPTY).env, timeout=60)
    assert done.returncode == 4


def test_an_interrupt_that_the_caller_ignores_is_not_passed_on(daemon):
    # The command hears of the second signal after the first, if it hears of both.
    script = """trap 'exit 5' WINCH; echo > "$WORK/x"; while :; do sleep 0.05; done"""
    words = ["sh", "-c", "trap '' INT; exec slotctl exec x -- sh -c \"$0\"", script]
    with subprocess.Popen(words, env=os.environ | daemon.start(EMPTY).env) as caller:
        daemon.written("x")
        caller.send_signal(signal.SIGINT)
        caller.send_signal(signal.SIGWINCH)
        assert caller.wait(30) == 5


def test_logs_and_why_tell_of_the_job_not_of_an_exec_with_its_name(daemon):
    daemon.start({"jobs": {"a": {"run": "slotctl exec a -- echo inside; exit 3"}}}).run("a")
    assert daemon.ctl("logs", "a").stdout == "inside\n"
    assert "failed with exit code 3" in daemon.json("why", "a")["last"][0]


def test_it_ends_with_its_command_though_the_keeper_cannot_file_a_report(daemon):
    script = 'rm -r "$0"; touch "$0"; echo You have hit your limit; exit 3'
    words = ("exec", "x", "--quota", "claude", "--", "sh", "-c", script, daemon.home.reports)
    done = daemon.start(EMPTY).ctl(*words, env={"BROWSER_SLOT_TIMEOUT_SEC": "20"})
    assert (done.returncode, daemon.ended("x")["state"]) == (3, "limited")
