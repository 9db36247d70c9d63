import math
import os
import plistlib
import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from slotd.config.load import parse_plan
from slotd.migrate.calendar import cron_lines
from slotd.process.environment import own_variables
from tests.migrate.oracle import due_times, launchd_fires

HOURLY = {"StartCalendarInterval": {"Minute": 5}}
XML = """<plist version="1.0"><dict>
<key>Label</key><string>a</string>
<key>Program</key><string>/bin/true</string>
<key>StartInterval</key><integer>{}</integer>
</dict></plist>"""
HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n'


def imported(machine, *words):
    result = machine.slotctl("import", *(words or [machine.agents]))
    assert result.code == 0, result.err
    return parse_plan(result.out.encode(), "/jobs.yaml").jobs, result.err


def test_every_setting_keeps_its_meaning_whatever_the_defaults(machine):
    env = {"A": "${SLOTD_JOB} $$x", "B": "~/b", "C": "none", "D": "", "MANPATH": "$HOME:~"}
    argv = ["/bin/echo", "~/x", "9:00", "", "a, b", 'it\'s "so"', "two\nlines\n", "\x85é"]
    machine.agent(
        "a",
        ProgramArguments=argv,
        EnvironmentVariables=env,
        WorkingDirectory="/jobs",
        StandardOutPath="out.log",
        StandardErrorPath="/logs/err",
        StandardInPath="/in",
        Nice=10,
        LowPriorityIO=True,
        ProcessType="Background",
        Umask=18,
        ExitTimeOut=90,
        AbandonProcessGroup=True,
        RunAtLoad=True,
        StartInterval=3623,
        **HOURLY,
    )
    defaults = "defaults: {timeout: 1m, jitter: 2m, retries: 3, env: {X: y}}\n"
    text = defaults + machine.slotctl("import", machine.agents).out
    job = parse_plan(text.encode(), "/jobs.yaml").jobs["a"]
    command = job.command
    assert list(command.argv) == argv
    path = {"PATH": "/usr/bin:/bin:/usr/sbin:/sbin"}
    assert own_variables(command, {"HOME": "/h"}, {"SLOTD_JOB": "a"}) == env | path
    assert (command.cwd, command.stdin) == ("/jobs", "/in")
    assert (command.stdout, command.stderr) == ("/jobs/out.log", "/logs/err")
    assert (command.nice, command.low_priority_io, command.background) == (10, True, True)
    assert (command.umask, job.limits.kill_after, job.limits.leave_running) == (0o22, 90, True)
    assert (job.limits.timeout, job.slot, job.jitter, job.retries) == (None, False, 0, 0)
    assert (job.on_start, job.start_when_added, job.timetable.every) == (True, False, 3623)
    assert (job.max_late, job.overlap) == (math.inf, "queue")


@pytest.mark.parametrize(
    ("entries", "lines"),
    [
        ([{"Hour": h, "Minute": 36} for h in range(0, 24, 2)], ["36 */2 * * *"]),
        ([{"Hour": h, "Minute": 6} for h in range(1, 24, 2)], ["6 1-23/2 * * *"]),
        (
            [{"Weekday": d, "Hour": h, "Minute": 0} for d in range(1, 6) for h in (9, 17)],
            ["0 9,17 * * 1-5"],
        ),
        ([{"Weekday": 7, "Minute": 0}, {"Weekday": 0, "Minute": 0}], ["0 * * * 0"]),
        ({"Day": 1, "Weekday": 1, "Hour": 0, "Minute": 0}, ["0 0 1 * *", "0 0 * * 1"]),
        ({"hour": 3}, ["* 3 * * *"]),
        ({}, ["* * * * *"]),
    ],
)
def test_calendar_entries_fold(entries, lines):
    assert cron_lines(entries, []) == (lines, [])


def test_random_plists_fire_when_launchd_would(machine):
    rng, calendars = random.Random(5), {}
    pools = {"Minute": 60, "Hour": 24, "Day": 32, "Weekday": 8, "Month": 13}
    for number in range(60):
        choices = {
            key: rng.sample(range(key in ("Day", "Month"), size), rng.choice([1, 2, 4]))
            for key, size in pools.items()
        } | {"Month": [1, 2, 3]}
        odds = {"Minute": 0.97, "Hour": 0.9, "Day": 0.3, "Weekday": 0.4, "Month": 0.2}
        calendars[f"job{number}"] = entries = [
            {key: rng.choice(choices[key]) for key in pools if rng.random() < odds[key]}
            for _ in range(rng.choice([1, 2, 5, 20]))
        ]
        machine.agent(f"job{number}", loaded=False, StartCalendarInterval=entries)
    jobs, _ = imported(machine)
    start = datetime(2028, 1, 25, tzinfo=UTC)
    end = start + timedelta(days=40)
    assert len(jobs) > 55
    for name, entries in calendars.items():
        expected = launchd_fires(entries, start, end)
        assert (due_times(jobs[name], start, end) if name in jobs else []) == expected, entries


@pytest.mark.parametrize(
    "data",
    [
        f"\n  {HEAD}{XML.format(60)}".encode(),
        f"<!-- -- before -->\n{HEAD}<!-- use --flag --->{XML.format(' 060 ')}".encode(),
        f"\ufeff\r\n{HEAD}<!DOCTYPE plist PUBLIC 'x' http://unquoted>{XML.format(60)}".encode(),
        f'<?xml version="1.0" encoding="UTF-16"?>{XML.format(60)}'.encode("utf-16"),
        plistlib.dumps(plistlib.loads(XML.format(60).encode()), fmt=plistlib.FMT_BINARY),
    ],
    ids=["indented", "comments", "bom and doctype", "utf-16", "binary"],
)
def test_a_plist_is_read_as_people_save_it(machine, tmp_path, data):
    (tmp_path / "a.plist").write_bytes(data)
    assert imported(machine, tmp_path)[0]["a"].timetable.every == 60


def test_comment_marks_inside_cdata_are_text(machine, tmp_path):
    xml = XML.format(60).replace("/bin/true", "<![CDATA[/bin/<!-- x -->]]>")
    (tmp_path / "a.plist").write_text(xml)
    assert imported(machine, tmp_path)[0]["a"].command.argv == ("/bin/<!-- x -->",)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"KeepAlive": True, **HOURLY}, "KeepAlive"),
        ({"Label": "local.slotd", "KeepAlive": True}, "slotd's own agent"),
        ({"StartInterval": "{{SECONDS}}"}, "unfilled template"),
        ({"OnDemand": False, **HOURLY}, "OnDemand"),
        ({"WatchPaths": ["/x"], **HOURLY}, "WatchPaths"),
        ({"Sockets": {"a": {}}}, "Sockets"),
        ({"StartIntervall": 60}, "did you mean 'StartInterval'"),
        ({"StartInterval": 0}, "no timer"),
        ({"StartInterval": 10**12}, "too long"),
        ({"StartInterval": "60", "RunAtLoad": True}, "not an integer"),
        ({"StartCalendarInterval": {"Hour": "6-7"}}, "Hour is the text '6-7'"),
        ({"StartCalendarInterval": {"Minute": True}}, "not an integer"),
        ({"StartCalendarInterval": {"Month": 0}}, "outside 1-12"),
        ({"StartCalendarInterval": {"Month": 2, "Day": 30}}, "never fires"),
        ({"ProgramArguments": [], **HOURLY}, "no Program"),
        ({"ProgramArguments": "a b", **HOURLY}, "not a list"),
    ],
)
def test_what_is_left_out_is_named_and_stops_nothing_else(machine, keys, reason):
    bad = machine.agent("bad", **keys)
    machine.agent("good", **HOURLY)
    jobs, notes = imported(machine)
    assert list(jobs) == ["good"]
    assert reason in next(line for line in notes.splitlines() if str(bad) in line)


def test_every_odd_file_in_a_folder_is_named(machine):
    machine.agent("good", **HOURLY)
    files = {"empty.plist": b"", "cut.plist": b"bplist00\xff", "list.plist": b"<array/>"}
    files |= {"old.plist.bak": b"x", "huge.plist": b" " * 5_000_000, "esc\x1b.plist": b"{}"}
    for name, data in files.items():
        (machine.agents / name).write_bytes(data)
    os.mkfifo(machine.agents / "pipe.plist")
    (machine.agents / "gone.plist").symlink_to("nowhere")
    (machine.agents / "sub").mkdir()
    jobs, notes = imported(machine)
    assert list(jobs) == ["good"]
    assert "9 left out" in notes
    assert "\x1b" not in notes


def test_damaged_plists_never_raise(machine, tmp_path):
    rng = random.Random(1)
    keys = plistlib.loads(machine.agent("a", Nice=1, Umask="022", **HOURLY).read_bytes())
    for number in range(300):
        data = bytearray(plistlib.dumps(keys, fmt=rng.choice(list(plistlib.PlistFormat))))
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(len(data))] = rng.randrange(256)
        (tmp_path / f"{number}.plist").write_bytes(data)
    jobs, notes = imported(machine, tmp_path)
    assert f"{len(jobs)} jobs, {300 - len(jobs)} left out" in notes


@pytest.mark.parametrize(
    ("keys", "note"),
    [
        ({"UserName": "root"}, "UserName is left out"),
        ({"SoftResourceLimits": {"NumberOfFiles": 9}}, "SoftResourceLimits is left out"),
        ({"Nice": -5}, "only root"),
        ({"Nice": "5"}, "Nice is left out"),
        ({"ProgramArguments": ["{{BIN}}/x"]}, "unfilled template: {{BIN}}"),
        ({"EnvironmentVariables": {"N": 1, "TOKEN": "__HUNTER2__"}}, "the variable N"),
        ({"Program": "/bin/echo", "ProgramArguments": ["--flag", "x"]}, "name for itself"),
        ({"StartCalendarInterval": {"Day": 1, "Weekday": 1}}, "fires on either"),
        ({"StartCalendarInterval": [{"Minute": 1}, {"Hour": 24}]}, "entry 2: Hour is 24"),
    ],
)
def test_a_doubtful_key_gets_a_note_and_not_a_refusal(machine, keys, note):
    machine.agent("a", **HOURLY | keys)
    jobs, notes = imported(machine)
    assert list(jobs) == ["a"]
    assert note in notes
    assert "HUNTER2" not in notes


def test_launchctl_overrules_the_disabled_key(machine):
    machine.has("launchctl").set(overrides={"a": True, "b": False})
    for label, disabled in (("a", False), ("b", True), ("c", True)):
        machine.agent(label, Disabled=disabled, **HOURLY)
    assert [job.enabled for job in imported(machine)[0].values()] == [False, True, False]
    assert machine["calls"] == [f"launchctl print-disabled gui/{os.getuid()}"]


def test_globbing_expands_patterns_and_nothing_else(machine, tmp_path):
    (tmp_path / "a b.png").touch()
    argv = ["/bin/echo", f"{tmp_path}/a *.png", "$HOME;", "/none/*"]
    machine.agent("a", ProgramArguments=argv, EnableGlobbing=True, **HOURLY)
    output = subprocess.check_output(imported(machine)[0]["a"].command.argv, text=True)
    assert output == f"{tmp_path}/a b.png $HOME; /none/*\n"


def test_a_bare_program_comes_from_launchds_path_not_the_jobs(machine):
    machine.agent("a", ProgramArguments=["ls"], EnvironmentVariables={"PATH": "/x"}, **HOURLY)
    assert imported(machine)[0]["a"].command.argv[0] in ("/bin/ls", "/usr/bin/ls")


def test_a_missing_path_fails_after_the_rest_is_printed(machine):
    result = machine.slotctl("import", "/nowhere.plist", machine.agent("a", **HOURLY))
    assert result.code == 1
    assert "/nowhere.plist does not exist" in result.err
    assert "  a:\n" in result.out


def test_a_crontab_given_as_a_plist_is_pointed_to_its_option(machine):
    (machine.home / "tab").write_text("@daily a < b\n")
    assert "--crontab" in machine.slotctl("import", machine.home / "tab").err
