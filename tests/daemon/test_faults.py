import contextlib
import os
import random
import resource
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from slotd.errors import SlotdError
from tests.support.commands import BIN, eventually
from tests.support.daemon import Daemon

ONE_JOB = """jobs: {a: {run: 'echo $SLOTD_RUN_ID >> "$WORK/ran"'}}"""


def refusal(daemon):
    done = subprocess.run(
        [BIN / "slotd"], env=os.environ | daemon.env, capture_output=True, text=True, timeout=30
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr
    return done.stderr


def connect(daemon):
    client = socket.socket(socket.AF_UNIX)
    with contextlib.chdir(daemon.home.root):
        client.connect(os.path.basename(daemon.home.socket))
    client.settimeout(20)
    return client


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_with_a_full_disk_runs_wait_and_start_once_it_is_freed(daemon):
    process = psutil.Process(daemon.start(ONE_JOB).process.pid)
    eventually(process.children)  # a fork helper started later would inherit the limit
    unlimited = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]))
    with pytest.raises(SlotdError, match="a restart would lose it"):
        daemon.ask("run", jobs=["a"])
    status = daemon.json("status")
    assert [run["reason"] for run in status["waiting"]] == ["storage"]
    assert "cannot be written" in status["problems"][0]
    assert not (daemon.folder / "ran").exists()
    process.rlimit(resource.RLIMIT_FSIZE, unlimited)
    assert daemon.ended("a")["state"] == "ok"
    assert daemon.written("ran") == "1"
    assert daemon.json("status")["problems"] == []


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_a_full_disk_is_not_blamed_on_a_when_command(daemon):
    process = psutil.Process(daemon.start("jobs: {a: {run: 'true', when: 'true'}}").process.pid)
    unlimited = process.rlimit(resource.RLIMIT_FSIZE)
    process.rlimit(resource.RLIMIT_FSIZE, (0, unlimited[1]))
    daemon.ctl("run", "a")
    eventually(lambda: daemon.ask("status")["waiting"][0]["reason"] == "storage", within=10)
    process.rlimit(resource.RLIMIT_FSIZE, unlimited)
    assert daemon.ended("a")["state"] == "ok"


def test_a_state_folder_that_cannot_be_written_is_a_sentence(daemon):
    daemon.write(ONE_JOB)
    (daemon.folder / "locked").mkdir(0o500)
    (daemon.folder / "file").touch()
    for parent in ["file"] if os.geteuid() == 0 else ["file", "locked"]:
        daemon.env["SLOTD_HOME"] = str(daemon.folder / parent / "state")
        assert "state folder" in refusal(daemon)


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_it_stops_cleanly_in_a_folder_made_read_only(daemon):
    os.chmod(daemon.start(ONE_JOB).home.root, 0o500)
    assert daemon.stop() == 0


def test_a_deleted_state_folder_is_written_anew_with_its_history_and_pauses(daemon):
    daemon.start("jobs: {a: {run: 'true'}, tick: {run: 'true', every: 1s}}").run("a")
    daemon.ask("pause", jobs=["a"], groups=[])
    moved = shutil.move(daemon.home.root, daemon.folder / "gone")
    shutil.rmtree(moved)
    eventually(lambda: daemon.ctl("status").returncode == 0)
    assert "already running" in refusal(daemon)
    daemon.kill()
    assert [pause["name"] for pause in daemon.start().json("status")["pauses"]] == ["a"]
    assert [run["state"] for run in daemon.runs("a")] == ["ok"]


@pytest.mark.parametrize("kept_bytes", [0, 4096])
def test_a_corrupt_database_is_set_aside_and_the_user_told(daemon, kept_bytes):
    first = daemon.start("jobs: {a: {run: echo hello}}").run("a")
    daemon.stop()
    database = Path(daemon.home.database)
    damaged = database.read_bytes()[:kept_bytes] + random.Random(1).randbytes(50_000)
    database.write_bytes(damaged)
    assert "cannot be read" in daemon.ctl("history").stderr
    (problem,) = daemon.start().json("status")["problems"]
    (kept,) = [path for path in database.parent.glob("*corrupt*") if str(path) + ";" in problem]
    assert kept.read_bytes() == damaged
    assert daemon.run("a")["id"] > first["id"]


def test_a_database_damaged_under_a_running_daemon_loses_only_history(daemon):
    daemon.start(ONE_JOB).ask("pause", jobs=["a"], groups=[])
    daemon.stop()
    daemon.start()
    for file in (daemon.home.database, daemon.home.database + "-wal"):
        with open(file, "r+b") as overwritten:
            overwritten.write(random.Random(1).randbytes(os.path.getsize(file)))
    assert "set aside" in daemon.json("status")["problems"][0]
    daemon.kill()
    assert [pause["name"] for pause in daemon.start().json("status")["pauses"]] == ["a"]


def test_a_database_from_a_newer_version_is_refused_and_untouched(daemon):
    daemon.start(ONE_JOB).stop()
    with contextlib.closing(sqlite3.connect(daemon.home.database)) as database:
        database.execute("PRAGMA user_version = 99")
    before = Path(daemon.home.database).read_bytes()
    assert "newer slotd" in refusal(daemon)
    assert "newer slotd" in daemon.ctl("history").stderr
    assert Path(daemon.home.database).read_bytes() == before


def test_a_second_daemon_is_refused_and_the_home_is_private(daemon):
    daemon.start(ONE_JOB)
    assert f"pid {daemon.process.pid}" in refusal(daemon)
    assert daemon.run("a")["state"] == "ok"
    assert stat.S_IMODE(os.stat(daemon.home.root).st_mode) == 0o700
    assert psutil.Process(daemon.process.pid).net_connections("inet") == []


def test_a_home_too_deep_for_a_socket_address_works(tmp_path):
    folder = tmp_path / ("deep " * 20) / ("er?#%" * 20)
    folder.mkdir(parents=True)
    with contextlib.closing(Daemon(folder)) as daemon:
        assert daemon.start(ONE_JOB).ctl("run", "a", "--wait").returncode == 0
        assert [run["state"] for run in daemon.json("history")] == ["ok"]


def test_a_job_file_that_others_can_write_is_not_run(daemon):
    daemon.write("jobs: {a: {run: 'true', on_start: true}}")
    daemon.job_file.chmod(0o666)
    assert "chmod" in daemon.start().json("status")["config_error"]
    assert daemon.runs() == []
    daemon.job_file.chmod(0o600)
    assert daemon.json("status")["config_error"] is None


def test_garbage_on_the_socket_gets_an_error(daemon):
    daemon.start(ONE_JOB)
    for garbage in [
        b"\n",
        b"\xff\xfe\x00\n",
        b"[1]\n",
        b"[" * 100_000 + b"\n",
        b'{"op": {}}\n',
        b'{"op": "answer"}\n',
        b'{"op": "run"}\n',
        b'{"op": "run", "jobs": 7, "self": 1}\n',
        b'{"op": "pause", "jobs": [], "groups": [], "until": NaN}\n',
        b'{"op": "pause", "jobs": [], "groups": [], "note": "\\ud800"}\n',
        b'{"op": "wait", "run": 1e99, "state": "x", "seconds": 1}\n',
        b'{"op": "borrow", "label": "x", "caller": 1, "keeper": 1, "wait": 1}\n',
    ]:
        with connect(daemon) as client:
            client.sendall(garbage)
            assert client.recv(4096).startswith(b'{"error"'), garbage
    with connect(daemon) as client, contextlib.suppress(ConnectionError):
        client.sendall(b"x" * 20_000_000)
    assert daemon.run("a")["state"] == "ok"


def test_under_256_open_files_it_bears_idle_clients_and_three_hundred_runs(daemon):
    os.mkfifo(gate := daemon.folder / "gate")
    jobs = {f"j{n}": {"run": ["cat", str(gate)], "slot": False} for n in range(300)}
    daemon.start({"jobs": jobs}, prefix=["sh", "-c", 'ulimit -n 256; exec "$@"', "sh"])
    with contextlib.ExitStack() as clients:
        clients.callback(os.close, os.open(gate, os.O_RDWR))
        for number in range(200):
            client = clients.enter_context(connect(daemon))
            if number % 20 == 0:
                client.sendall(b'{"op": "status"}\n')  # and never reads
        daemon.ask("run", jobs=list(jobs))
        everyone = psutil.Process(daemon.process.pid).children

        def all_read_the_gate():
            with contextlib.suppress(psutil.Error):
                cats = [p for p in everyone(recursive=True) if p.name() == "cat"]
                return sum(cat.num_fds() == 4 for cat in cats) == 300

        eventually(all_read_the_gate, within=60)
    eventually(lambda: len(daemon.runs(state="ok")) == 300, within=60)
