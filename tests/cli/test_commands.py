import contextlib
import fcntl
import os
import pty
import struct
import subprocess
import sys
import termios
from datetime import datetime

import pytest

from tests.support.commands import BIN, eventually, slotctl

RUN_KEYS = {
    "id",
    "job",
    "due",
    "attempt",
    "state",
    "reason",
    "started",
    "ended",
    "exit_code",
    "count",
}
BUSY = """
    slots: 1
    groups: {browse: {}}
    jobs:
      hog: {run: "echo begun; sleep 60", on_start: true, priority: 1, group: browse}
      publish: {run: "true", on_start: true, at: 9:00, max_late: 1h}
      noisy: {run: "printf 'a\\\\033]0;title\\\\007b\\\\377\\\\n'; exit 3", slot: false}
"""


@contextlib.contextmanager
def terminal(daemon, *words, rows=24):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, 80, 0, 0))
    env = os.environ | daemon.env | {"TERM": "xterm"}
    env.pop("NO_COLOR", None)
    with subprocess.Popen([BIN / "slotctl", *words], env=env, stdout=theirs) as command:
        os.close(theirs)
        yield ours
        command.kill()
    os.close(ours)


def on_terminal(daemon, *words, until=b"\0", **size):
    shown = b""
    with terminal(daemon, *words, **size) as screen, contextlib.suppress(OSError):
        while until not in shown and (data := os.read(screen, 65536)):
            shown += data
    return shown.decode(errors="replace")


def test_status_says_what_waits_and_why(daemon):
    status = daemon.start(BUSY).json("status")
    assert (status["pid"], status["slots"]["total"], status["slots"]["used"]) == (
        daemon.process.pid,
        1,
        1,
    )
    assert status["running"][0].keys() >= RUN_KEYS
    assert datetime.fromisoformat(status["jobs"][1]["next"]).hour == 9
    screen = daemon.ctl("status").stdout
    assert "global-limit: no slot is free (hog)" in screen
    assert "\x1b" not in screen


def test_on_a_terminal_status_fits_and_puts_trouble_first(daemon):
    jobs = {f"job-{n}": {"run": "true", "at": "9:00"} for n in range(200)}
    daemon.start({"jobs": jobs | {"broken": {"run": "exit 2"}}}).run("broken")
    daemon.ask("pause", jobs=["job-1"], groups=[], note="x\x1b[2Jy")
    lines = on_terminal(daemon, "status", rows=15).splitlines()
    assert len(lines) < 15
    assert "1 job failed" in lines[0]
    assert "x\\x1b[2Jy" in lines[2]
    assert lines[5].startswith("\x1b[31mbroken  failed (exit 2)")
    assert daemon.ctl("status").stdout.count("\njob-") == 201
    assert "broken" in on_terminal(daemon, "status", "--watch", until=b"more")


def test_status_imports_nothing_heavy(daemon):
    daemon.start(BUSY)
    done = subprocess.run(
        [sys.executable, "-X", "importtime", BIN / "slotctl", "status"],
        env=os.environ | daemon.env,
        capture_output=True,
        text=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "slotd.client" in imported
    assert not imported & {"asyncio", "pydantic", "yaml", "sqlite3", "dataclasses", "rich"}


def test_why_names_what_is_in_the_slots_and_the_pause(daemon):
    daemon.start(BUSY).run("noisy")
    assert "no slot is free (hog)" in daemon.ctl("why", "publish").stdout
    daemon.ctl("pause", "noisy", "--for", "2h", "--note", "site is down")
    why = daemon.ctl("why", "noisy").stdout
    for expected in ("failed with exit code 3", "paused until", "site is down", "only by hand"):
        assert expected in why


@pytest.mark.parametrize("command", ["run", "pause", "resume", "cancel", "why", "history", "logs"])
def test_a_mistyped_job_is_met_with_the_nearest(daemon, command):
    done = daemon.start(BUSY).ctl(command, "pubilsh")
    assert (done.returncode, done.stdout) == (1, "")
    assert "did you mean 'publish'" in done.stderr


def test_exit_codes_tell_usage_from_no_daemon():
    assert [slotctl(*words).returncode for words in ([], ["stauts"], ["run"])] == [2, 2, 2]
    assert [slotctl(command).returncode for command in ("status", "pause", "reload")] == [3, 3, 3]
    assert slotctl("pause", "--for", "soon").returncode == 1
    assert slotctl("history", "--json").stdout == "[]\n"


def test_run_wait_shows_output_and_passes_the_exit_code_on(daemon):
    done = daemon.start(BUSY).ctl("run", "noisy", "--wait")
    assert (done.returncode, done.stdout) == (3, "a\x1b]0;title\x07b\ufffd\n")
    assert on_terminal(daemon, "logs", "noisy") == "a\\x1b]0;title\\x07b\ufffd\r\n"
    queued = daemon.ctl("run", "publish")
    assert (queued.returncode, "global-limit" in queued.stdout) == (0, True)


def test_run_wait_follows_its_run_across_a_restart(daemon):
    wait = 'echo begun; until [ -e "$WORK/go" ]; do sleep 0.05; done; echo done; exit 4'
    daemon.start({"jobs": {"a": {"run": wait}}})
    words = [BIN / "slotctl", "run", "a", "--wait"]
    with subprocess.Popen(words, env=os.environ | daemon.env, stdout=subprocess.PIPE) as client:
        assert client.stdout.readline() == b"begun\n"
        daemon.kill()
        (daemon.folder / "go").touch()
        daemon.start()
        assert (client.stdout.read(), client.wait()) == (b"done\n", 4)


def test_cancel_frees_the_slot_and_history_and_logs_work_without_a_daemon(daemon):
    daemon.start(BUSY)
    eventually(lambda: daemon.ctl("logs", "hog").stdout)
    assert "cancelled" in daemon.ctl("cancel", "hog").stdout
    daemon.ended("publish")
    assert daemon.ctl("cancel", "hog").returncode == 1
    assert daemon.stop() == 0
    runs = daemon.json("history", "--since", "1h")
    assert [(run["job"], run["state"]) for run in runs] == [("publish", "ok"), ("hog", "cancelled")]
    assert len(daemon.json("history", "-n", "1")) == 1
    assert daemon.json("history", "--since", "2099-01-01") == []
    assert daemon.ctl("logs", "hog", "-f").stdout == "begun\n"


def test_resuming_a_job_under_a_wider_pause_says_so(daemon):
    daemon.start(BUSY).ctl("pause", "--group", "browse")
    done = daemon.ctl("resume", "hog")
    assert (done.returncode, "group browse is paused" in done.stderr) == (1, True)
    assert daemon.ctl("resume").stdout == "resumed group browse\n"


def test_a_pause_for_a_time_counts_from_when_it_begins(daemon):
    daemon.start("jobs: {}").write("jobs: {a: {run: x}}")  # the command waits for this to settle
    assert daemon.ctl("pause", "--for", "0.5s").returncode == 0
    pause = daemon.ask("pause", jobs=[], groups=[], seconds=60)["pauses"][0]
    assert daemon.ask("status")["now"] + 60 >= pause["until"] >= pause["since"] + 60
