import os
import plistlib
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from slotd import client
from slotd.host import service
from slotd.host.agent import Agent
from slotd.host.files import LARGEST, trim_log
from slotd.host.launchd import LABEL, Launchd
from slotd.host.systemd import Systemd
from slotd.paths import Home
from slotd.store.history import History
from tests.support.commands import eventually

ANALYZE = shutil.which("systemd-analyze")
EXAMPLE = Agent(
    ("/Users/you/.local/bin/slotd",),
    "/Users/you/.config/slotd/jobs.yaml",
    "/Users/you/.local/state/slotd",
    "/Users/you/.local/bin:/opt/homebrew/bin:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin",
)


def pid():
    return client.request("ping")["pid"]


def states():
    with History(Home()) as history:
        return [run["state"] for run in history.runs("a")]


@pytest.mark.parametrize("tool", ["launchctl", "systemctl"])
def test_a_run_outlasts_restart_and_reinstall(machine, monkeypatch, tool):
    machine.has(tool).set(linger=2, refusals=2, lazy=True, overrides={LABEL: True})
    jobs = machine.home / '50% of $my "jobs".yaml'
    os.mkfifo(machine.home / "gate")
    jobs.write_text("jobs:\n  a: {run: 'echo $PATH > path; read x < gate', on_start: true}\n")
    assert machine.slotctl("install", "--config", jobs).code == 0
    assert service.is_current(service.manager())
    eventually((machine.home / "path").exists)
    pids = [pid()]
    assert machine.slotctl("restart").code == 0
    pids.append(pid())
    monkeypatch.setenv("PATH", f"{machine.bin}:.:/new")
    assert "slotd is running" in machine.slotctl("install").out
    assert len({*pids, pid()}) == 3
    installed = service.installed(service.manager())
    assert (installed.config, installed.search_path) == (str(jobs), f"{machine.bin}:/new")
    (machine.home / "gate").write_text("go\n")
    eventually(lambda: states() == ["ok"])
    assert (machine.home / "path").read_text() == f"{machine.bin}\n"
    assert machine.slotctl("uninstall").code == 0
    assert (machine["services"], machine["unit_enabled"], service.ping(Home())) == ({}, False, None)
    assert not os.path.exists(service.manager().file)
    assert machine.slotctl("uninstall").out == "slotd is not installed\n"


def test_installing_again_only_kicks_the_agent(machine):
    machine.has("launchctl", "systemctl")
    assert "does not exist" in machine.slotctl("install").err
    first = pid()
    assert "kickstart -k" in machine.slotctl("install").out
    assert (machine["loads"], pid() != first) == ([LABEL], True)


def test_a_daemon_started_by_hand_is_not_fought_with(machine, monkeypatch):
    monkeypatch.setattr(service, "ping", lambda _: {"pid": 42})
    assert "started by hand (pid 42)" in machine.has("launchctl").slotctl("install").err
    assert machine["loads"] == []


@pytest.mark.parametrize("tool", ["launchctl", "systemctl"])
def test_a_dry_run_shows_the_steps_and_changes_nothing(machine, tool):
    result = machine.has(tool).slotctl("install", "--dry-run")
    assert f"would {tool} " in result.out
    assert list(machine.home.iterdir()) == []
    assert all(" print " in call or " is-active " in call for call in machine["calls"])


@pytest.mark.parametrize(
    ("trouble", "advice"),
    [
        ({"fail": {"launchctl": 125}}, "no desktop session"),
        ({"fail": {"launchctl bootstrap": 5}}, "Login Items"),
        ({"broken": True}, "no module named slotd"),
    ],
)
def test_a_failed_install_says_why(machine, monkeypatch, trouble, advice):
    monkeypatch.setattr("slotd.host.agent.PATIENCE", 0.1)
    Home().create()
    Path(Home().daemon_log).write_text("no module named slotd\n")
    machine.has("launchctl").set(**trouble)
    result = machine.slotctl("install")
    assert (result.code, advice in result.err) == (1, True)


def test_without_a_service_manager_or_an_agent_the_error_says_so(machine):
    assert "neither launchctl nor systemctl" in machine.slotctl("install").err
    assert "not installed" in machine.has("launchctl").slotctl("restart").err


def test_the_agent_throttles_nothing_and_spares_runs():
    keys = plistlib.loads(Launchd().render(EXAMPLE))
    assert (keys["ProcessType"], keys["AbandonProcessGroup"]) == ("Interactive", True)
    assert not {"Nice", "LowPriorityIO"} & keys.keys()


def test_the_plist_in_the_repository_is_what_install_writes():
    file = Path(__file__).parents[2] / f"launchd/{LABEL}.plist"
    assert file.read_bytes() == Launchd().render(EXAMPLE)


@pytest.mark.parametrize("manager", [Launchd, Systemd])
def test_an_agent_of_another_installation_is_not_current(manager):
    file = Path(manager().file)
    file.parent.mkdir(parents=True)
    for data, agent in ((manager().render(EXAMPLE), EXAMPLE), (b"<junk '", None)):
        file.write_bytes(data)
        assert (service.installed(manager()), service.is_current(manager())) == (agent, False)


@pytest.mark.skipif(not ANALYZE, reason="needs systemd-analyze")
def test_systemd_accepts_the_unit(tmp_path):
    odd = "/a b/100%/$HOME/'\"\\"
    agent = replace(EXAMPLE, program=("/bin/sh",), config=odd, home=odd, search_path=odd)
    (tmp_path / "slotd.service").write_bytes(Systemd().render(agent))
    env = {"XDG_RUNTIME_DIR": str(tmp_path), "HOME": str(tmp_path)}
    argv = [ANALYZE, "--user", "verify", tmp_path / "slotd.service"]
    done = subprocess.run(argv, env=env, capture_output=True, text=True)
    assert (done.returncode, "slotd.service" in done.stderr) == (0, False), done.stderr
    assert Systemd().parse(Systemd().render(agent)) == agent


def test_a_large_log_is_trimmed_under_its_writer(tmp_path):
    log = tmp_path / "daemon.log"
    trim_log(str(log))
    with log.open("ab", buffering=0) as writer:
        for data in (b"x" * (LARGEST + 1), b"new\n"):
            writer.write(data)
            trim_log(str(log))
    assert (log.read_text(), os.path.getsize(f"{log}.1")) == ("new\n", LARGEST + 1)
