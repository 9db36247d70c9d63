import json
from textwrap import dedent

import pytest

from slotd.cli import check_command
from slotd.cli.main import command_parser
from slotd.config.load import load_plan
from slotd.config.programs import program_of
from slotd.errors import SlotdError
from tests.support.commands import slotctl


@pytest.fixture
def ask(tmp_path, capsys, monkeypatch):
    """Run a command on a job file with the given text, in this process."""
    monkeypatch.setattr("gc.disable", lambda: None)

    def run(text, command, *words):
        path = tmp_path / "jobs.yaml"
        path.write_text(dedent(text))
        path.chmod(0o600)
        args = command_parser(command).parse_args([*words, "--config", str(path)])
        assert args.command(args) == 0
        output = capsys.readouterr().out
        return json.loads(output) if "--json" in words else output

    return run


def warnings(answer):
    return {warning["key"]: warning["message"] for warning in answer["warnings"]}


def test_init_writes_a_private_file_that_is_clean_and_fires_nothing(private_home):
    path = private_home / ".config/slotd/jobs.yaml"
    assert slotctl("init").returncode == 0
    assert path.stat().st_mode & 0o777 == 0o600
    jobs = [job for job in load_plan(str(path)).jobs.values() if job.enabled]
    assert [(job.timetable.describe(), job.on_start) for job in jobs] == [("only by hand", False)]
    assert slotctl("check").stdout.endswith("5 jobs, no problems\n")

    path.write_text("mine")
    assert (slotctl("init").returncode, path.read_text()) == (1, "mine")


def test_check_fails_on_errors_and_reports_the_files_mode_with_them(tmp_path):
    path = tmp_path / "jobs.yaml"
    path.write_text("slot: 3")
    path.chmod(0o666)
    done = slotctl("check", "--config", path)
    assert done.returncode == 1
    assert "chmod go-w" in done.stderr and f"{path}:1: slot: unknown key" in done.stderr


def test_check_warns_of_what_would_keep_a_job_from_starting(ask, tmp_path):
    (tmp_path / "tool").touch(0o755)
    answer = ask(
        f"""
        jobs:
          fine: {{run: tool --x, env: {{PATH: "{tmp_path}:$PATH"}}, stdout: new/folder/log}}
          here: {{run: ./tool, cwd: .}}
          off: {{run: no-such-program, enabled: false}}
          path:
            env: {{PATH: /nowhere}}
            run: [sh]
          beside: {{run: ./tool}}
          cut:
            run: echo "it's fine" "ticket #12"
          curly: {{run: echo “a b”}}
          uncut:
            run: echo "it's fine" \\"
          files: {{run: "true", cwd: gone, env_file: gone, stdin: gone, stdout: ., when: [nope]}}
        """,
        "check",
        "--json",
    )
    found = warnings(answer)
    files = {f"jobs.files.{key}" for key in ("cwd", "env_file", "stdin", "stdout", "when")}
    assert found.keys() == {
        "jobs.path.run",
        "jobs.beside.run",
        "jobs.cut.run",
        "jobs.curly.run",
        *files,
    }
    assert "beside the job file" in found["jobs.beside.run"]
    assert answer["warnings"][0]["line"] == 8


@pytest.mark.parametrize(
    ("script", "program"),
    [
        ("A=1 exec 'my tool' x", "my tool"),
        ("# note\nrsync -a;x", "rsync"),
        ('claude -p "it\'s $x"', "claude"),
        *((script, None) for script in ("cd x && y", "$X y", "(a)", "f() { a; }", "PATH=/x y")),
        *((script, None) for script in ("[ -f x ]", "2>x y", "for a in b; do c; done", "'open")),
    ],
)
def test_a_scripts_program_is_named_only_when_it_is_certain(script, program):
    assert program_of(("/bin/sh", "-c", script)) == program


def test_check_warns_of_short_timeouts_without_printing_a_value(ask, monkeypatch):
    monkeypatch.setattr(check_command, "usual_durations", lambda home: {"past": 999, "quick": 1})
    answer = ask(
        """
        defaults: {run: "true", timeout: 10m}
        jobs:
          expected: {expect: 11m}
          past: {expect: 1m}
          quick: {expect: 11m}
          seconds: {env: {APP_TIMEOUT_SEC: 4321}}
          millis: {env: {TIMEOUT_MS: 4321, NAV_TIMEOUT: 30000}}
          linked: {env: {APP_TIMEOUT: "${SLOTD_TIMEOUT}"}}
        """,
        "check",
        "--json",
    )
    found = warnings(answer)
    assert found.keys() == {f"jobs.{name}.timeout" for name in ("expected", "past", "seconds")}
    assert "4321" not in str(found)


@pytest.mark.parametrize(("max_late", "skipped"), [("15m", True), ("1h", False)])
def test_a_pile_up_is_a_warning_only_if_firings_would_expire(ask, max_late, skipped):
    answer = ask(
        f"""
        groups: {{g: {{max: 2}}}}
        defaults: {{run: "true", cron: 36 6 1 * *, group: g, expect: 10m, max_late: {max_late}}}
        jobs: {{a: , b: , c: , d: , e: }}
        """,
        "check",
        "--json",
    )
    (said,) = warnings(answer).values() if skipped else answer["notes"]
    assert "pile-up at 06:36" in said and "5 firings" in said
    assert bool(answer["warnings"]) == skipped


SCHEDULES = """
    timezone: America/New_York
    jobs:
      night: {run: x, at: 2:30}
      tokyo: {run: x, at: 9:00, days: mon, timezone: Asia/Tokyo}
      sync: {run: x, every: 90m}
      boot: {run: x, on_start: true}
      off: {run: x, every: 1m, enabled: false}
"""


def test_next_lists_times_in_each_jobs_zone(ask):
    assert ask(SCHEDULES, "next", "-n", "2", "--from", "2026-03-08", "--json") == {
        "night": ["2026-03-08T03:00:00-04:00", "2026-03-09T02:30:00-04:00"],
        "tokyo": ["2026-03-09T09:00:00+09:00", "2026-03-16T09:00:00+09:00"],
        "sync": ["2026-03-08T01:30:00-05:00", "2026-03-08T04:00:00-04:00"],
        "boot": [],
        "off": [],
    }


def test_next_gives_the_schedule_in_words(ask):
    assert ask(SCHEDULES, "next", "tokyo", "-n", "1", "--from", "2026-03-09 9:00") == (
        "tokyo: at 09:00 on Monday (Asia/Tokyo)\n  Mon 2026-03-16 09:00:00 +0900\n"
    )


@pytest.mark.parametrize(("every", "due"), [(5400, "T19:30"), (60, "T20:30")])
def test_next_uses_a_stored_anchor_only_for_the_same_interval(ask, monkeypatch, every, due):
    now = 20_000 * 86400 - 3600  # 19:00 in New York
    anchors = {"sync": (every, now - 3600)}
    monkeypatch.setattr("slotd.cli.next_command.time", type("Clock", (), {"time": lambda: now}))
    monkeypatch.setattr("slotd.store.history.interval_anchors", lambda home: anchors)
    assert due in ask(SCHEDULES, "next", "sync", "--json")["sync"][0]


@pytest.mark.parametrize(
    ("words", "said"),
    [(["nite"], "did you mean 'night'"), (["--from", "soon"], "not a time"), (["-n", "-1"], "-n")],
)
def test_next_refuses_bad_input(ask, words, said):
    with pytest.raises(SlotdError, match=said):
        ask(SCHEDULES, "next", *words)
