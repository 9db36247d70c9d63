import errno
import os
import threading

import pytest

from slotd.daemon import doctor_probes
from tests.support.world import plan_of


async def findings(jobs, path="/usr/bin:/bin"):
    found = await doctor_probes.probe_jobs(plan_of(f"jobs: {jobs}").jobs.values(), {"PATH": path})
    assert all(finding.fix for finding in found if finding.level != "ok")
    return [finding for finding in found if finding.level != "ok"]


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)


async def test_commands_resolve_on_the_daemons_path_or_the_jobs_own(private_home):
    program(private_home / "tool", "#!/bin/sh\n")
    own = {"run": ["tool"], "env": {"PATH": f"{private_home}:/s3cret"}}
    jobs = {"a": {"run": "tool x"}, "b": {"run": ["tool"]}, "own": own}
    (found,) = await findings(jobs | {"off": {"run": "gone", "enabled": False}})
    assert (found.level, found.jobs) == ("error", ("a", "b"))
    assert found.message == "the program tool was not found on the job's PATH"
    assert await findings(jobs, str(private_home)) == []


@pytest.mark.parametrize(
    ("first_line", "says"),
    [
        ("#!/usr/bin/env nodejs9", "the program nodejs9 was not found on the job's PATH"),
        ("#!/opt/gone/python -u", "the program /opt/gone/python does not exist"),
        ("#!/bin/sh\r", "the program /bin/sh\r does not exist"),
    ],
)
async def test_a_missing_interpreter_is_found(private_home, first_line, says):
    program(private_home / "tool", first_line + "\n")
    (found,) = await findings({"a": {"run": "./tool"}})
    assert found.message == f"in the #! line of {private_home}/tool, {says}"


async def test_a_missing_script_is_an_error_and_a_missing_argument_is_not(private_home):
    jobs = {"a": {"run": ["sh", "gone.sh"]}, "b": {"run": ["touch", "new.txt"]}}
    (found,) = await findings(jobs | {"c": {"run": ["sh", "-c", "true x.y"]}})
    assert found.message == f"the script {private_home}/gone.sh does not exist"


async def test_a_missing_folder_is_only_a_warning_for_a_job_that_waits_for_it():
    job = {"run": "true", "cwd": "/no/disk"}
    found = await findings({"a": job, "b": job | {"when": "test -d /no/disk"}})
    assert [(f.level, f.jobs) for f in found] == [("error", ("a",)), ("warning", ("b",))]


async def test_a_pipe_is_not_opened(private_home):
    os.mkfifo(private_home / "pipe")
    assert await findings({"a": {"run": "cat ./pipe", "stdin": "~/pipe"}}) == []


async def test_a_privacy_refusal_names_the_program_to_grant(monkeypatch, private_home):
    def refuse(path):
        if "Documents" in path:
            raise PermissionError(errno.EPERM, "Operation not permitted")
        return b""

    monkeypatch.setattr(doctor_probes, "read_a_little", refuse)
    (found,) = await findings({"a": {"run": "ls ~/Documents/notes"}})
    assert found.level == "error"
    assert f"{private_home}/Documents/notes" in found.message
    assert "Full Disk Access" in found.fix


async def test_a_folder_that_blocks_is_reported_and_the_other_jobs_are_still_checked(monkeypatch):
    dialog, blocked = threading.Event(), []

    def block(path):
        if path.startswith("/Volumes"):
            blocked.append(path)
            dialog.wait(60)
        return b""

    monkeypatch.setattr(doctor_probes, "read_a_little", block)
    monkeypatch.setattr(doctor_probes, "PATIENCE", 1)
    jobs = {name: {"run": "true", "cwd": f"/Volumes/{name[1:]}"} for name in ("a", "b", "cd")}
    try:
        stalled, missing = await findings(jobs | {"last": {"run": "gone"}})
    finally:
        dialog.set()
    assert (stalled.message, stalled.jobs) == ("/Volumes gave no answer in 1s", ("a", "b", "cd"))
    assert (missing.jobs, blocked) == (("last",), ["/Volumes"])
