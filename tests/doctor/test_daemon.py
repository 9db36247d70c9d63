import json
import os
from types import SimpleNamespace

from slotd.daemon.doctor_selftest import verdict
from tests.support.commands import eventually


def doctor(daemon, *flags):
    # With an empty PATH, slotctl reaches no real launchctl or crontab, and finds no job's command.
    done = daemon.ctl("doctor", *flags, env={"PATH": str(daemon.folder)})
    assert done.stderr == ""
    return done


def test_the_self_test_passes_with_no_slot_and_leaves_no_record(either_daemon):
    daemon = either_daemon.start({"slots": 1, "jobs": {"hog": {"run": ["sleep", "600"]}}})
    daemon.ask("run", jobs=["hog"])
    eventually(lambda: daemon.runs("hog", "running"))
    done = doctor(daemon, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["ok"], answer["pid"]) == (0, True, daemon.process.pid)
    levels = {row["check"]: row["level"] for row in answer["findings"]}
    assert levels.pop("agent") == "warning"
    checks = ("daemon", "job-file", "commands", "folders", "self-test", "notify", "originals")
    assert levels == dict.fromkeys((*checks, "wrappers"), "ok")
    assert [run["job"] for run in daemon.runs()] == ["hog"]
    assert not os.path.exists(daemon.home.slot_log)


def test_a_process_that_outlives_the_timeout_fails_the_self_test():
    watch = SimpleNamespace(report={"tails": [f"detached {os.getpid()}\n"]})
    found = verdict(watch)
    assert found.level == "error"
    assert f"detached (pid {os.getpid()})" in found.message


def test_errors_exit_1_with_their_fixes_and_no_secret(daemon):
    notify = {"command": 'echo "$SLOTD_TITLE" > told', "urls": ["nosuchservice://s3cret"]}
    job = {"run": ["gone\x1b[2J"], "env": {"PATH": "/s3cret"}}
    done = doctor(daemon.start({"notify": notify, "jobs": {"sync": job}}), "--notify")
    assert done.returncode == 1
    assert "commands: sync: the program gone\\x1b[2J was not found" in done.stdout
    assert "fix: give its full path" in done.stdout
    assert "Apprise does not accept this URL" in done.stdout
    assert "s3cret" not in done.stdout
    assert daemon.written("told") == "slotd: this is a test"
