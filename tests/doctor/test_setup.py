"""The checks that need no daemon, against the stand-in launchctl and crontab."""

import json
import os
from pathlib import Path

import pytest

from slotd.daemon.doctor_setup import agent_findings
from slotd.host import launchd, service
from slotd.paths import Home
from tests.support.standins import machine  # noqa: F401


@pytest.fixture
def mac(request):
    return request.getfixturevalue("machine").has("launchctl", "crontab").in_process()


def doctor(mac, check):
    done = mac.slotctl("doctor", "--json")
    assert done.code == 3
    found = [row for row in json.loads(done.out)["findings"] if row["check"] == check]
    assert all(row["fix"] for row in found if row["level"] != "ok")
    return [(row["level"], row["message"], *row["jobs"]) for row in found]


def test_with_no_daemon_it_reports_on_the_agent_and_exits_3(mac):
    done = mac.slotctl("doctor")
    assert done.code == 3
    assert "agent: it is not installed" in done.out
    assert "fix: run `slotctl install`" in done.out


def test_each_state_of_the_agent_is_told_apart(mac):
    def says(level, words, pid=7):
        (found,) = agent_findings(Home(), pid)
        assert (found.level, words in found.message) == (level, True), found

    manager = launchd.Launchd()
    file, text = Path(manager.file), manager.render(service.wanted(manager, None))
    file.parent.mkdir(parents=True)
    file.write_bytes(text)
    says("error", "installed but not loaded")
    mac.running(launchd.LABEL, 7)
    says("ok", "loaded and current")
    says("warning", "started by hand", pid=8)
    file.write_bytes(text.replace(b"Interactive", b"Background"))
    says("warning", "not what this slotd would write")
    file.write_bytes(text.replace(b"/slotd</string>", b"/gone</string>", 1))
    says("error", "which is gone")
    file.write_bytes(text)
    mac.set(overrides={launchd.LABEL: True})
    says("error", "disabled")


def test_an_original_that_comes_back_after_a_move_is_an_error(mac):
    mac.agent("com.me.sync", StartInterval=600)
    mac.agent("com.me.other", StartInterval=600)
    assert mac.slotctl("import", "--apply", mac.agents / "com.me.sync.plist").code == 0
    assert doctor(mac, "originals") == [("ok", "no job is also run by launchd or cron")]
    mac.set(overrides={})
    assert "will be loaded at the next login" in doctor(mac, "originals")[0][1]
    mac.running("com.me.sync", None)
    mac.write_jobs(mac.job_file.read_text().replace("com.me.sync:", "renamed:"))
    message = "the agent com.me.sync is still loaded, so its command runs twice"
    assert doctor(mac, "originals") == [("error", message, "renamed")]


def test_a_crontab_line_that_was_only_copied_is_found_and_not_quoted(mac):
    mac.set(crontab="# nightly\n0 3 * * * backup --key s3cret\n0 4 * * * other\n")
    mac.write_jobs("jobs: {backup: {run: backup --key s3cret, at: '3:00'}}")
    message = "line 2 of your crontab runs the same command"
    assert doctor(mac, "originals") == [("error", message, "backup")]


def test_a_script_that_still_calls_the_wrapper_is_named_until_it_is_edited(mac):
    script = mac.home / "account.sh"
    script.write_text("#!/bin/bash\n# browser-slot.sh is old\n~/browser-slot.sh $1 -- echo hi\n")
    mac.write_jobs("jobs: {a: {run: [/bin/bash, account.sh, a]}, b: {run: bash account.sh b}}")
    ((level, message, *jobs),) = doctor(mac, "wrappers")
    assert (level, jobs) == ("warning", ["a", "b"])
    assert message.startswith(f"{os.path.realpath(script)} still calls browser-slot.sh")
    script.write_text(script.read_text().replace("~/browser-slot.sh", "slotctl exec"))
    assert doctor(mac, "wrappers") == [("ok", "no script calls an old wrapper")]


def test_a_call_that_cannot_be_followed_is_not_called_clean(mac):
    (mac.home / "x.py").write_text('subprocess.run(["browser-slot.sh", "a", "--", "b"])\n')
    mac.write_jobs("jobs: {a: {run: [python3, x.py]}}")
    ((level, message, _),) = doctor(mac, "wrappers")
    assert (level, "x.py may still call browser-slot.sh" in message) == ("warning", True)


def test_a_failing_launchctl_leaves_the_other_checks_standing(mac):
    mac.write_jobs("jobs: {a: {run: x}}")
    mac.set(fail={"launchctl list": 125})
    assert doctor(mac, "originals")[0][1].startswith("not checked: `launchctl list` failed")
    assert doctor(mac, "wrappers")[0][0] == "ok"
