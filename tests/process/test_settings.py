"""What a command starts with, and what is recorded when it cannot start."""

import json
import os
import signal
import sys

import psutil
import pytest

from tests.support.commands import eventually

SHOW_ENV = [sys.executable, "-S", "-c", "import json, os; print(json.dumps(dict(os.environ)))"]


def script(path, text, mode=0o755):
    path.write_text(text)
    path.chmod(mode)
    return str(path)


def test_a_run_gets_the_daemons_variables_its_own_and_slotds(shared):
    home = str(shared.daemon.folder)
    given = {
        "LIMIT": "${SLOTD_TIMEOUT}s for $SLOTD_JOB",
        "PASSWORD": "pa$$word$HOME",
        "TEXT": "$${SLOTD_JOB}",
        "FOLDER": "~/é",
        "TOOL_PATH": "~/bin:$HOME/sbin:~",
    }
    run = shared(run=SHOW_ENV, env=given, timeout="1m30s")
    expected = {
        "LIMIT": "90s for job",
        "PASSWORD": "pa$$word$HOME",
        "TEXT": "${SLOTD_JOB}",
        "FOLDER": f"{home}/é",
        "TOOL_PATH": f"{home}/bin:{home}/sbin:{home}",
        "INHERITED": "from the daemon",
        "PWD": home,
        "SLOTD_RUN_ID": str(run["id"]),
        "SLOTD_ATTEMPT": "1",
    }
    env = json.loads(shared.daemon.output(run))
    assert {name: env[name] for name in expected} == expected


def test_an_env_file_is_read_as_people_save_it(shared, tmp_path):
    lines = [
        "\ufeffFIRST=1",
        "# a comment",
        "",
        "export EXPORTED=yes",
        'SPACED = "two words"  # why',
        "SECRET=a$b#c${HOME}",
        'LINES="one',
        'two"',
        "EMPTY=",
        "OVERRIDDEN=file",
        'export PATH="/extra:$PATH"',
        "EXACT_PATH='$PATH'",
    ]
    (tmp_path / "env").write_bytes("\r\n".join(lines).encode())
    env = json.loads(
        shared.output(run=SHOW_ENV, env_file=str(tmp_path / "env"), env={"OVERRIDDEN": "job"})
    )
    expected = {
        "FIRST": "1",
        "EXPORTED": "yes",
        "SPACED": "two words",
        "SECRET": "a$b#c${HOME}",
        "LINES": "one\ntwo",
        "EMPTY": "",
        "OVERRIDDEN": "job",
        "PATH": f"/extra:{shared.daemon.env['PATH']}",
        "EXACT_PATH": "$PATH",
    }
    assert {name: env[name] for name in expected} == expected


@pytest.mark.parametrize(
    ("content", "sentence"),
    [
        (b'A=1\n\nTOKEN="hunter2\n', "line 3 of the env_file {} is not NAME=value"),
        ("TOKEN=hunter2".encode("utf-16"), "the env_file {} is not UTF-8 text"),
        (b"#" * 2_000_000, "the env_file {} is larger than 1 MB"),
        (b"TOKEN=hunter2\0", "an argument or variable holds a NUL or another unusable character"),
    ],
    ids=["quote", "utf-16", "large", "nul"],
)
def test_a_bad_env_file_is_named_and_never_quoted(shared, tmp_path, content, sentence):
    (path := tmp_path / "env").write_bytes(content)
    assert shared(run="true", env_file=str(path))["detail"] == sentence.format(path)
    assert "hunter2" not in shared.daemon.errors.read_text()


def test_what_cannot_start_is_a_plain_sentence(shared, tmp_path):
    absent, folder = str(tmp_path / "absent"), str(tmp_path)
    plain = script(tmp_path / "plain", "echo\n")
    locked = script(tmp_path / "locked", "#!/bin/sh\n", 0o644)
    broken = script(tmp_path / "broken", "#!/no/such\n")
    windows = script(tmp_path / "windows", "#!/bin/sh\r\necho\r\n")
    cases = {
        "the program no-such was not found on the job's PATH": {"run": ["no-such"]},
        f"the program {absent} does not exist": {"run": [absent], "nice": 3},
        f"the program {folder} is a folder": {"run": [folder]},
        f"the program {locked} is not executable": {"run": [locked]},
        "it is not a program, and has no #! line": {"run": [plain]},
        "the interpreter in its #! line does not exist": {"run": [broken]},
        "its #! line has a Windows line ending": {"run": [windows]},
        f"the working folder {absent} does not exist": {"cwd": absent},
        f"the working folder {plain} cannot be used: Not a directory": {"cwd": plain},
        f"the stdin file {absent} cannot be opened: No such file or directory": {"stdin": absent},
        f"the output file {folder} cannot be opened: Is a directory": {"stdout": folder},
        f"the env_file {absent} does not exist": {"env_file": absent},
        f"the env_file {folder} is not a regular file": {"env_file": folder},
    }
    for sentence, keys in cases.items():
        run = shared(**{"run": "true"} | keys)
        assert (run["state"], run["reason"], run["exit_code"]) == ("failed", "cannot-start", None)
        assert run["detail"].endswith(sentence)


def test_a_program_is_found_on_the_jobs_path_and_from_its_folder(shared, tmp_path):
    script(tmp_path / "tool", '#!/bin/sh\necho "$1" in "$(pwd -P)"\n')
    assert shared.output(run=["./tool", "a b"], cwd=str(tmp_path)) == f"a b in {tmp_path}\n"
    assert shared.output(run=["tool", "*"], env={"PATH": str(tmp_path)}, cwd="/") == "* in /\n"


def test_streams_go_to_their_files_and_to_the_log(shared, tmp_path):
    (tmp_path / "in").write_text("fed\n")
    (tmp_path / "err").write_text("earlier\n")
    files = {"stdin": "in", "stdout": "new/out", "stderr": "err"}
    keys = {key: str(tmp_path / name) for key, name in files.items()}
    log = shared.output(run="cat; echo oops >/dev/stderr", umask="027", **keys)
    assert sorted(log.split()) == ["fed", "oops"]
    assert (tmp_path / "new/out").read_text() == "fed\n"
    assert (tmp_path / "new/out").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "err").read_text() == "earlier\noops\n"


def test_by_default_input_is_empty_and_the_streams_keep_their_order(shared):
    assert shared.output(run="cat; echo 1; echo 2 >&2; echo 3 >/dev/stdout") == "1\n2\n3\n"


def test_one_runs_settings_do_not_reach_the_next(daemon):
    show = "umask; pwd; echo $OWN"
    jobs = {
        "first": {"run": show, "umask": "077", "cwd": "/usr", "env": {"OWN": "x"}},
        "second": {"run": show, "cwd": "/"},
    }
    daemon.start({"slots": 1, "jobs": jobs}, umask=0o022).ask("run", jobs=list(jobs))
    assert daemon.output(daemon.ended("first")) == "0077\n/usr\nx\n"
    assert daemon.output(daemon.ended("second")) == "0022\n/\n\n"


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's scheduling classes")
def test_priorities_are_lowered(shared):
    show = "import os, psutil; print(os.nice(0), psutil.Process().ionice()[0] == 3,"
    show = [sys.executable, "-c", show + " os.sched_getscheduler(0) == os.SCHED_IDLE)"]
    nice = os.nice(0)
    assert shared.output(run=show, nice=1) == f"{min(nice + 1, 19)} False False\n"
    assert shared.output(run=show, low_priority_io=True) == f"{nice} True False\n"
    assert shared.output(run=show, background=True) == f"{nice} True True\n"


def test_death_by_signal_is_told_from_exit_137(shared):
    killed, exited = shared(run="kill -9 $$"), shared(run="exit 137")
    assert (killed["exit_code"], killed["signal"]) == (None, 9)
    assert killed["detail"] == "killed by SIGKILL"
    assert (exited["exit_code"], exited["signal"], exited["detail"]) == (137, None, None)


def test_a_job_starts_with_default_signals_and_three_descriptors(daemon):
    numbers = [signal.SIGHUP, signal.SIGINT, signal.SIGUSR2, signal.SIGPIPE]

    def spoil():
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [*numbers, signal.SIGCHLD])

    jobs = {number.name: {"run": f"kill -{number.name[3:]} $$"} for number in numbers}
    waits = {"run": "echo $$ > $WORK/pid; exec sleep 3600", "stdin": "jobs.yaml", "stdout": "out"}
    with open(os.devnull) as stray:
        daemon.write({"jobs": jobs | {"waits": waits}})
        daemon.start(preexec_fn=spoil, pass_fds=[stray.fileno()])
    daemon.ask("run", jobs=[*jobs, "waits"])
    assert [daemon.ended(job)["signal"] for job in jobs] == numbers
    process = psutil.Process(int(daemon.written("pid")))
    eventually(lambda: process.name() == "sleep" and process.num_fds() == 3)


def test_failures_and_timeouts_are_retried_with_a_doubling_delay(daemon):
    script = "case $SLOTD_ATTEMPT in 1) exit 1;; 2) sleep 3600;; esac"
    job = {"run": script, "retries": 5, "retry_delay": 0.1, "timeout": 1}
    daemon.start({"jobs": {"job": job}}).ask("run", jobs=["job"])
    daemon.ended("job", 3)
    first, second, third = daemon.runs()
    assert [run["state"] for run in (first, second, third)] == ["failed", "timeout", "ok"]
    assert first["due"] == third["due"]
    assert second["started"] - first["ended"] > 0.099
    assert third["started"] - second["ended"] > 0.199
