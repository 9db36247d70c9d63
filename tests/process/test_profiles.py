"""Whose browser a process is, and when a profile is free. The browsers here are stand-ins."""

import contextlib
import os
import shutil
import subprocess
import time

import psutil
import pytest

from slotd.host import system
from slotd.process import chrome
from slotd.process.table import Identity, Sighting, identify
from slotd.process.tree import NO_SESSION, Tree
from tests.support.commands import eventually
from tests.support.processes import mentioning, start, waiting_for

HOST = os.uname().nodename


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "the profile").mkdir()
    return str(tmp_path / "the profile")


@pytest.fixture
def program(tmp_path):
    """Starts a process with any name and arguments, which waits."""
    with contextlib.ExitStack() as stack:

        def program(name, *arguments, **options):
            if not (path := tmp_path / name).exists():
                path.symlink_to(shutil.which("sh"))
            argv = [path, "-c", "read line", "-", *arguments]
            process = stack.enter_context(subprocess.Popen(argv, stdin=subprocess.PIPE, **options))
            eventually(psutil.Process(process.pid).cmdline)
            return process.pid

        yield program


def lock(profile, target, age=0):
    os.symlink(target, path := f"{profile}/SingletonLock")
    os.utime(path, (time.time() - age,) * 2, follow_symlinks=False)


@pytest.mark.parametrize(
    ("target", "age"),
    [
        (f"{HOST}-4190000", 0),
        ("another-host.local-4190000", 0),
        ("another-host-{stranger}", 0),
        (HOST + "-{stranger}", 3600),  # the pid has been reused since
        ("nonsense", 0),
        (f"{HOST}-{10**30}", 0),
    ],
    ids=["gone", "other host", "other machine", "reused", "nonsense", "huge"],
)
def test_a_lock_whose_owner_is_gone_is_removed(profile, stranger, target, age):
    lock(profile, target.format(stranger=stranger.pid), age)
    assert chrome.profile_user(profile) is None
    assert os.listdir(profile) == []


def test_a_living_browsers_lock_stays_whatever_host_it_names(profile, program):
    lock(profile, f"on-the-last-network-{(pid := program('chrome'))}")
    assert chrome.profile_user(profile) == pid
    assert os.listdir(profile) == ["SingletonLock"]


def test_only_a_main_browser_on_exactly_that_folder_matches(profile, program, tmp_path):
    os.mkdir(f"{profile} - copy")
    (tmp_path / "link").symlink_to(profile)
    flag = f"--user-data-dir={profile}"
    ours = [
        program("chrome", flag, "example.test"),
        program("chrome", *f"{flag} example.test".split()),  # as Linux shows it
        program("Google Chrome", f"--user-data-dir={tmp_path}/link/"),
        program("msedge", "--user-data-dir=the profile", cwd=tmp_path),
    ]
    others = [
        program("chrome", f"{flag}2"),
        program("chrome", f"{flag} - copy"),
        program("chrome", *f"{flag} - copy --flag".split()),
        program("chrome", f"{flag}/inside"),
        program("chrome", "--type=renderer", flag),
        program("chrome"),
        program("grep", flag),
        program("ledger", flag),
    ]
    assert chrome.browsers_on(profile, ours + others) == ours


def test_a_script_with_a_browsers_name_is_not_stopped_as_one(program):
    pids = [program("chrome-job.sh"), program("ledger"), program("chrome", "--user-data-dir=/x")]
    assert chrome.main_browsers([psutil.Process(pid) for pid in pids]) == pids[2:]


def test_a_browser_is_claimed_only_if_younger_than_the_run_and_on_macos_marked(
    profile, program, monkeypatch
):
    marker, flag = {"SLOTD_RUN_ID": "7"}, f"--user-data-dir={profile}"
    plain, marked = program("chrome", flag), program("chrome", flag, env=marker)

    def claimed(since):
        tree = Tree(Identity(0, 0), {}, marker)
        tree.claim_browsers([plain, marked], profile, since)
        return set(tree.members)

    monkeypatch.setattr(system, "MACOS", False)
    assert claimed(0) == {plain, marked}
    assert claimed(identify(marked).born + 1) == set()
    monkeypatch.setattr(system, "MACOS", True)
    assert claimed(0) == {marked}


def test_a_claimed_browser_does_not_bring_its_launchers_session_with_it():
    browser, helper, bystander, session = range(4190001, 4190005)
    tree = Tree(Identity(4190000, 0), {browser: (1, NO_SESSION)}, {})
    seen = [Sighting(helper, 2, browser, session, session), Sighting(bystander, 2, 1, session, 9)]
    tree.absorb(seen, [], {browser, helper, bystander})
    assert tree.members.keys() == {browser, helper}


def test_jobs_take_turns_on_a_profile_and_a_detached_browser_goes_first(
    either_daemon, profile, tmp_path
):
    (tmp_path / "chrome").symlink_to(shutil.which("sh"))
    (tmp_path / "link").symlink_to(profile)
    launch = f"setsid -f ./chrome -c 'sleep 3600; :' - '--user-data-dir={profile}'"
    jobs = {
        "first": {"run": f"until [ -e go ]; do sleep 0.02; done; {launch}", "kill_after": 0.1},
        "second": {"run": "true", "chrome_profile": "link"},
    }
    daemon = either_daemon
    daemon.start({"defaults": {"chrome_profile": profile, "cwd": "."}, "jobs": jobs})
    start(daemon, "first")
    daemon.ask("run", jobs=["second"])
    waiting_for(daemon, "lock")
    (tmp_path / "go").touch()
    assert daemon.ended("second")["state"] == "ok"
    assert mentioning(profile) == []
