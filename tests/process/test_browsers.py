"""Real Chromium, started in each of the ways that jobs start it."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.support.browser import SELENIUM_ENV, browse, find_chromedriver
from tests.support.commands import eventually
from tests.support.daemon import alive
from tests.support.processes import edit_launches, launches, mentioning, start, waiting_for

PATIENT = {"kill_after": 30, "env": SELENIUM_ENV}  # a loaded machine needs time to save a profile


def load(site, page):
    eventually(lambda: page in site.loaded, 120)
    return site.loaded.pop(page)


@contextlib.contextmanager
def outside_browser(site, profile):
    argv = browse("plain", profile, site.url("outside"))
    env = os.environ | {"HOME": str(profile.parent)}
    with subprocess.Popen(argv, env=env, stderr=subprocess.DEVNULL, process_group=0) as browser:
        try:
            load(site, "outside")
            yield browser
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(browser.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def users_browser(site, tmp_path_factory):
    with outside_browser(site, tmp_path_factory.mktemp("user") / "profile") as browser:
        yield browser


@pytest.fixture
def profile(tmp_path):
    profile = tmp_path / "my profile - 2"
    yield profile
    for process in mentioning(profile):
        with contextlib.suppress(psutil.Error):
            process.kill()


def main_browser(profile):
    return int(os.readlink(profile / "SingletonLock").rpartition("-")[2])


def bring_timeout_forward(daemon):
    """No timeout could be known in advance to fall just after a page has loaded."""
    daemon.kill()
    edit_launches(daemon, lambda launch: launch["limits"].update(timeout=0.1))
    daemon.start()


@pytest.mark.parametrize("way", ["plain", "background", "selenium", "playwright-hung", "detached"])
def test_no_browser_process_survives_and_the_users_browser_does(
    either_daemon, site, users_browser, profile, way
):
    daemon = either_daemon
    if way == "selenium":
        find_chromedriver()
    job = {"run": browse(way, profile, site.url("page")), **PATIENT}
    if way == "detached":
        job["chrome_profile"] = str(profile)
    if way == "playwright-hung":
        job["kill_after"] = 2
    daemon.start({"jobs": {"job": job}})
    keeper = psutil.Process(start(daemon, "job")["keeper"])
    load(site, "page")
    browser = psutil.Process(main_browser(profile))
    tree = [browser, *browser.children(recursive=True)]
    assert len(tree) > 3
    tree += keeper.children(recursive=True)
    if way == "playwright-hung":  # without a subreaper, only a snapshot knows of this browser
        eventually(lambda: str(browser.pid) in launches(daemon)[0].get("members", {}))

    Path(f"{profile}.go").touch()
    if way == "plain":
        daemon.ask("cancel", jobs=["job"])
    run = daemon.ended("job", within=60)

    assert [process for process in tree if alive(process.pid)] == []
    # The crash handlers detach at once, and end when their browser has.
    eventually(lambda: not mentioning(profile) and not mentioning(os.environ["HOME"]), 10)
    assert users_browser.poll() is None
    assert psutil.Process(users_browser.pid).children()
    expected = {"plain": "cancelled", "selenium": "failed", "playwright-hung": "failed"}
    assert run["state"] == expected.get(way, "ok")
    assert run["cpu"] > 0.1
    assert run["memory"] > 50 * 2**20


@pytest.mark.parametrize(("way", "flags"), [("plain", []), ("playwright", ["--no-subreaper"])])
def test_a_cookie_set_just_before_a_timeout_is_there_at_the_next_launch(
    daemon, site, profile, way, flags
):
    daemon.flags = flags
    jobs = {page: {"run": browse(way, profile, site.url(page))} for page in ("set", "read")}
    daemon.start({"defaults": {"chrome_profile": str(profile), **PATIENT}, "jobs": jobs})
    start(daemon, "set")
    load(site, "set")
    bring_timeout_forward(daemon)
    assert daemon.ended("set", within=60)["state"] == "timeout"
    assert not (profile / "SingletonLock").is_symlink()

    start(daemon, "read")
    assert load(site, "read") == "login=kept"


def test_a_run_waits_for_another_chrome_and_then_clears_the_lock_it_left(daemon, site, profile):
    daemon.flags = ["--no-subreaper"]
    job = {"run": browse("plain", profile, site.url("page")), "chrome_profile": str(profile)}
    daemon.start({"jobs": {"job": job, "forced": job | {"run": "true"}}})
    with outside_browser(site, profile) as browser:
        daemon.ask("run", jobs=["job"])
        detail = waiting_for(daemon, "profile-in-use")["detail"]
        assert detail == f"another Chrome (pid {browser.pid}) has {profile} open"
        daemon.ask("run", jobs=["forced"], force=True)
        assert daemon.ended("forced")["state"] == "ok"
        assert browser.poll() is None
        # With another host's name in the lock, Chrome would refuse to start.
        (profile / "SingletonLock").unlink()
        (profile / "SingletonLock").symlink_to(f"name-on-another-network-{browser.pid}")
    load(site, "page")
    assert daemon.runs("job")[0]["held_by"] == "profile-in-use"


def test_a_browser_left_idle_counts_as_stalled(daemon, site, profile):
    job = {"run": browse("plain", profile, site.url("page")), "stall": 3, "timeout": 100}
    daemon.start({"jobs": {"job": job}})
    assert daemon.run("job", within=120)["reason"] == "stall"
    assert "page" in site.loaded
    del site.loaded["page"]
