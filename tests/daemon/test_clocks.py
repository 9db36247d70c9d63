"""The daemon in this process, so that its clocks can be moved."""

import asyncio
import contextlib
import time

import pytest

from slotd.daemon import daemon as daemon_module
from slotd.daemon.lock import HomeLock
from slotd.daemon.presence import absence_between
from slotd.host.clocks import Reading, read_clocks
from slotd.store.history import History


@pytest.fixture
def shift(monkeypatch):
    """Add to these to let the machine sleep, or to set its clock."""
    shift = {"slept": 0.0, "set": 0.0}

    def shifted():
        wall, awake, elapsed = read_clocks()
        return Reading(wall + shift["slept"] + shift["set"], awake, elapsed + shift["slept"])

    monkeypatch.setattr(daemon_module, "read_clocks", shifted)
    return shift


@contextlib.contextmanager
def running(files, jobs):
    files.write(jobs)
    daemon = daemon_module.Daemon(HomeLock(files.home), str(files.job_file), subreaper=True)
    with contextlib.closing(daemon):
        daemon.flush()
        yield daemon
        daemon.stop()


@pytest.fixture
def files(daemon):
    daemon.home.create()
    return daemon


async def until(probe):
    async with asyncio.timeout(30):
        while not (result := probe()):
            await asyncio.sleep(0.02)
    return result


async def test_a_sleep_is_caught_up_once_after_the_wake_delay(files, shift):
    with running(files, "wake_delay: 1s\njobs: {a: {run: 'true', every: 1h}}") as daemon:
        shift["slept"] += 5 * 3600 + 60
        woke = daemon.now()
        daemon.flush()
        assert [(run["state"], run["reason"], run["count"]) for run in files.runs()] == [
            ("skipped", "missed", 4),
            ("waiting", "missed", 1),
        ]
        (run,) = await until(lambda: files.runs(state="ok"))
    assert run["started"] >= woke + 1
    with History(files.home) as history:
        assert history.query("SELECT kind FROM spans") == [("sleep",)]


async def test_a_timeout_counts_only_awake_time(files, shift):
    wait = "until [ -e go ]; do sleep 0.05; done"
    job = {"run": wait, "cwd": str(files.folder), "on_start": True, "timeout": "10m"}
    with running(files, {"jobs": {"a": job}}) as daemon:
        shift["slept"] += 3600
        shift["set"] += 3600
        (watch,) = daemon.runner.supervisor.watches.values()
        await until(lambda: daemon.flush() or watch.meter.peak)
        (files.folder / "go").touch()
        assert await until(lambda: files.runs(state="ok"))


async def test_a_change_of_the_system_zone_is_followed(files, shift, monkeypatch):
    with running(files, "jobs: {a: {run: 'true', at: 9:00}}") as daemon:
        monkeypatch.setenv("TZ", "Asia/Tokyo")
        shift["slept"] += 60
        daemon.flush()
        assert daemon.core.agenda.next_due("a") % 86400 == 0
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize(
    ("wall", "awake", "elapsed", "absence"),
    [
        (10, 10, 10, None),
        (13, 10, 10, None),
        (-3600, 10, 10, None),
        (600, 4, 600, (0,)),
        (600, 600, 600, (0,)),
        (600, 10, 10, (None,)),
    ],
)
def test_sleep_a_freeze_and_a_big_step_forward_count_as_absence(wall, awake, elapsed, absence):
    assert absence_between(Reading(0, 0, 0), Reading(wall, awake, elapsed)) == absence
