"""A real daemon, with a hook, stand-in desktop notifiers and a server on the loopback."""

import contextlib
import json
import os
import sqlite3
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from slotd.daemon.notifier import NOTE
from slotd.store.history import History
from tests.support.commands import eventually
from tests.support.daemon import alive

HOOK = 'echo "$SLOTD_EVENT $SLOTD_STATE $SLOTD_SUBJECTS" >> "$WORK/told"'
FLAKY = {"run": 'test -e "$WORK/good"'}


def told(daemon, count):
    path = daemon.folder / "told"
    eventually(lambda: path.exists() and path.read_text().count("\n") >= count)
    return [line.strip() for line in path.read_text().splitlines()]


def problems(daemon):
    return daemon.ask("status")["problems"]


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            mock.seen.append((self.path, self.headers.get("Authorization"), body))
            self.send_response(mock.status)
            self.end_headers()

        do_POST = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.seen, mock.status, mock.address = [], 200, f"127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=(0.05,), daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


def test_a_restart_neither_repeats_an_incident_nor_loses_its_recovery(daemon):
    daemon.start({"notify": {"command": HOOK, "after_failures": 1}, "jobs": {"sync": FLAKY}})
    daemon.run("sync")
    assert told(daemon, 1) == ["failing problem sync"]
    daemon.stop()
    daemon.start().run("sync")
    (daemon.folder / "good").touch()
    daemon.run("sync")
    assert told(daemon, 2) == ["failing problem sync", "failing recovered sync"]


def test_news_that_was_not_yet_told_survives_a_crash(daemon):
    daemon.start({"notify": {"command": HOOK}, "quotas": {"api": {"exit_codes": [75]}}, "jobs": {}})
    daemon.ask("quota_open", name="api", seconds=3600)
    with History(daemon.home) as history:
        eventually(lambda: history.query("SELECT 1 FROM notes WHERE name = ?", (NOTE,)))
    daemon.kill()
    daemon.start().ask("quota_close", name="api")
    eventually(lambda: "quota recovered api" in told(daemon, 1))
    assert told(daemon, 2) == ["quota problem api", "quota recovered api"]


@pytest.mark.parametrize("program", ["osascript", "notify-send"])
def test_by_default_the_desktop_shows_a_broken_job_file_and_its_repair(daemon, program):
    stand_in = daemon.folder / "bin" / program
    stand_in.parent.mkdir()
    stand_in.write_text('#!/bin/sh\nshift $(($# - 2))\necho "$1 | $2" >> "$WORK/told"\n')
    stand_in.chmod(0o755)
    daemon.env["PATH"] = f"{stand_in.parent}:{daemon.env['PATH']}"
    daemon.start({"jobs": {"sync": FLAKY}})
    daemon.write({"jobs": {"sync": FLAKY | {"<b>": 1}}})
    daemon.ask("ping")
    assert "the job file is broken | The last good one" in told(daemon, 1)[0]
    assert ("<b>" if program == "osascript" else "&lt;b&gt;") in told(daemon, 1)[0]
    daemon.write({"jobs": {"sync": FLAKY}})
    daemon.ask("reload")
    assert told(daemon, 2)[1].startswith("slotd: the job file is good again")


def test_a_storage_failure_is_told_while_it_lasts_and_stops_the_heartbeat(daemon, server):
    beats = {"heartbeat": f"http://{server.address}/", "heartbeat_every": 1}
    daemon.start({"notify": {"command": HOOK, **beats}, "jobs": {"sync": FLAKY}})
    eventually(lambda: server.seen)
    with contextlib.closing(sqlite3.connect(daemon.home.database, timeout=30)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert told(daemon, 1) == ["storage problem"]
        refusal = "notify.heartbeat: not sent: the database cannot be written"
        eventually(lambda: refusal in problems(daemon))
        before = len(server.seen)
    assert told(daemon, 2) == ["storage problem", "storage recovered"]
    eventually(lambda: len(server.seen) > before and not problems(daemon))


def test_a_damaged_database_is_told(daemon):
    daemon.home.create()
    Path(daemon.home.database).write_bytes(b"not a database" * 500)
    daemon.start({"notify": {"command": HOOK}, "jobs": {"sync": FLAKY}})
    assert told(daemon, 1)[0].startswith(f"database problem {daemon.home.database}")


def test_a_hanging_hook_holds_up_no_run_and_no_other_channel(daemon, server):
    hook = 'sleep 600 & echo $! > "$WORK/child"; until test -e "$WORK/good"; do sleep 0.1; done; '
    notify = {"command": hook + "echo s3cret; exit 4", "after_failures": 1}
    notify["urls"] = [f"json://{server.address}/s3cret", "nosuchservice://s3cret"]
    daemon.start({"slots": 1, "notify": notify, "jobs": {"sync": FLAKY, "other": {"run": "true"}}})
    daemon.run("sync")
    child = daemon.written("child")
    assert daemon.run("other")["state"] == "ok"
    assert json.loads(eventually(lambda: server.seen)[0][2])["title"] == "slotd: sync keeps failing"
    assert alive(child)

    (daemon.folder / "good").touch()
    eventually(lambda: len(problems(daemon)) == 2)
    assert sorted(problems(daemon)) == [
        "notify.command: a notification was not sent: sh exited with 4",
        "notify.urls, number 2: a notification was not sent: Apprise does not accept this URL",
    ]
    assert not alive(child)
    assert "s3cret" not in daemon.errors.read_text()
    assert [run["job"] for run in daemon.runs()] == ["sync", "other"]

    daemon.write({"jobs": {"sync": FLAKY}})
    daemon.ask("reload")
    assert problems(daemon) == []


def test_a_refused_heartbeat_is_a_problem_without_its_url(daemon, server):
    server.status = 404
    beats = {"heartbeat": f"http://me:pw@{server.address}/s3cret é", "heartbeat_every": 1}
    daemon.start({"notify": beats, "jobs": {"sync": FLAKY}})
    assert eventually(lambda: problems(daemon)) == [
        "notify.heartbeat: not sent: the server answered with status 404"
    ]
    assert server.seen[0] == ("/s3cret%20%C3%A9", "Basic bWU6cHc=", b"")
    server.status = 200
    eventually(lambda: not problems(daemon))
    assert "s3cret" not in daemon.errors.read_text()


def test_urls_without_apprise_are_a_problem_from_the_start(daemon):
    site = daemon.folder / "site"
    site.mkdir()
    (site / "sitecustomize.py").write_text("import sys\nsys.modules['apprise'] = None\n")
    daemon.env["PYTHONPATH"] = os.fspath(site)
    daemon.start({"notify": {"urls": ["nosuchservice://s3cret"]}, "jobs": {"sync": FLAKY}})
    (problem,) = problems(daemon)
    assert "slotd[apprise]" in problem
    assert "s3cret" not in problem
