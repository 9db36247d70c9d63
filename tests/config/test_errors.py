import os
import random
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

from slotd.config import document, source
from slotd.config.load import ConfigError, load_plan, parse_plan, read_job_file

EXAMPLE = Path(__file__).parents[2] / "config/jobs.example.yaml"


def test_all_errors_come_at_once_in_the_order_of_their_lines(errors_of):
    found = errors_of("""\
        slots: 2
        reserve: 2
        groups:
          browse: {max: 0}
        jobs:
          a:
            command: x
            at:
              - 9:00
              - 25:00
            group: brows
            quota: claude
          b: {run: x, run: y, days: mon}
          c/d: {run: x, timezone: Tokyo}
    """)
    expected = [
        "f:2: reserve: 2 leaves no slot",
        "f:4: groups.browse.max: '0' is not a whole number from 1",
        "f:6: jobs.a: `run` is missing",
        "f:7: jobs.a.command: unknown key; did you mean 'run'?",
        "f:10: jobs.a.at: '25:00' is not a time of day",
        "f:11: jobs.a.group: unknown group 'brows'; did you mean 'browse'?",
        "f:12: jobs.a.quota: unknown quota 'claude'; add it under `quotas`",
        "f:13: jobs.b.run: duplicate key",
        "f:13: jobs.b.days: `days` applies only to `at`",
        "f:14: jobs.c/d: a name has",
        "f:14: jobs.c/d.timezone: 'Tokyo' is not an IANA time zone such as Asia/Tokyo; did",
    ]
    assert [line[: len(start)] for line, start in zip(found, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("cron: */5 * * * *", "quote it"),
        ("cron: @daily", "quote it"),
        ("cron: “0 9 * * *”", "straight quotes"),
        ("cron: 0 0 31 4 *", "never fires"),
        ("when: ! grep x", "in quotes"),
        ("when: echo a: b", "quote it"),
        ("when: [ -f x ] && y", "quote it"),
        ('when: "a\\0"', "NUL"),
        ("when: []", "start with a program"),
        ("when: 'open", "close the quote"),
        ("every: 500ms", "the least is 1s"),
        ("timeout: 0", "for no limit write `none`"),
        ("timeout:", "has no value"),
        ("max_late: tody", "did you mean 'today'"),
        ("max_memory: 500", "give a unit"),
        ("umask: 999", "octal"),
        ("slot: maybe", "neither true nor false"),
        ("needs: netwrk", "did you mean 'network'"),
        ("cwd: ~nosuchuser/x", "names no user's home"),
        ("slots: 3", "belongs at the top level"),
        ("chrome_profile: ~/Library/Application Support/google/chrome/Default", "everyday"),
    ],
)
def test_a_slip_in_a_job_is_named_with_its_line(errors_of, line, said):
    (error,) = errors_of(f"jobs:\n  j:\n    run: x\n    {line}\n")
    assert error.startswith("f:4: ") and said in error


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (b"", "empty"),
        (b"# jobs:\n", "empty"),
        (b"- a", "top-level keys"),
        (b"jobs:\n\tj: x", "spaces, not tabs"),
        (b"jobs:\n  j: \xff", "f:2: not plain UTF-8"),
        (b"jobs: [{name: a}]", "found a list"),
        (b"jobs: {}\n---\njobs: {}", "f:3: a second YAML document"),
        (b"slots: 1\ngroups: {p: {reserved: true}}", "reserve: 0"),
        (b"quotas: {q: {preset: clod}}", "not one of"),
        (b"quotas: {q: {patterns: '('}}", "not a regular expression"),
        (b"x-a: &a [*a]", "no anchor"),
        pytest.param(b"x-a: " + b"[" * 100_000, "nested more than", id="deep"),
    ],
)
def test_a_broken_file_gets_one_clear_error(errors_of, data, said):
    (error,) = errors_of(data)
    assert said in error


def test_a_pasted_no_break_space_is_named(errors_of):
    assert "f:1: this line has a no-break" in errors_of("slots:\xa06\njobs: {}")[0]


def test_aliases_cannot_multiply_without_bound(errors_of):
    levels = "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
    (error,) = errors_of(f"x-0: &a0 x\n{levels}")
    assert f"over {document.MOST_VALUES:,} values" in error


def test_a_mistake_in_defaults_or_an_anchor_is_reported_once(errors_of):
    found = errors_of(
        "defaults: {jitter: x}\nx-a: &a {run: x, nice: x}\njobs: {a: *a, b: {<<: *a}}"
    )
    assert [error.split()[:2] for error in found] == [
        ["f:1:", "defaults.jitter:"],
        ["f:2:", "jobs.a.nice:"],
    ]


def test_a_flood_of_errors_is_cut_short(errors_of):
    found = errors_of("jobs:\n" + "".join(f"  j{number}: {{}}\n" for number in range(500)))
    assert (len(found), found[-1]) == (201, "f: stopped looking after 200 problems")


@pytest.mark.parametrize(
    "text",
    [
        *(
            f"defaults:\n  env: {env}"
            for env in (
                *("A=hunter2", "[A=hunter2]", "{A=hunter2: }", "{A:hunter2: }", "{A: a,hunter2}"),
                *(
                    "{A: *hunter2}",
                    "{A: &hunter2 }",
                    "{A: !hunter2 x}",
                    "{A: [hunter2]}",
                    '{A: "hunter2\\0"}',
                ),
                *("\n    A: 'hunter2", "\n    A: hunter2: x", "\n    A: {hunter2: [}"),
                *("\n    A: {hunter2: 1, hunter2: 2}", "\n    A: {hunter2: !x y}"),
            )
        ),
        *(f"notify: {{{key}: 'hunter2'}}" for key in ("urls", "heartbeat")),
        "notify: {desktop: 'ntfy://hunter2'}",
        "notify:\n  ntfy://hunter2: x",
        "notify: ntfy://hunter2",
    ],
)
def test_errors_never_repeat_a_secret(errors_of, text):
    assert "hunter2" not in "".join(errors_of(text))


def test_a_key_cannot_drive_the_terminal(errors_of):
    (error,) = errors_of('"\\e[2J\\nx": 1')
    assert error.isprintable()


def test_a_mangled_file_gives_a_plan_or_a_config_error():
    rng, example = random.Random(3), EXAMPLE.read_bytes()
    pieces = [
        b"",
        b"[",
        b"{",
        b": ",
        b"- ",
        b"? ",
        b"&a ",
        b"*a",
        b"<<: ",
        b"\n",
        b"'",
        b"none",
        b"\0",
    ]
    loaded = 0
    for _ in range(600):
        data = bytearray(example)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data))
            data[at : at + rng.randrange(12)] = rng.choice(pieces)
        with suppress(ConfigError):
            loaded += bool(parse_plan(bytes(data), "/f"))
    assert 0 < loaded < 600


@pytest.fixture
def job_file(tmp_path):
    path = tmp_path / "jobs.yaml"
    path.write_text("jobs: {}")
    path.chmod(0o644)
    return path


def test_a_file_that_anyone_can_write_is_refused_with_the_fix(job_file):
    job_file.chmod(0o666)
    with pytest.raises(ConfigError, match=f"chmod go-w {job_file}"):
        load_plan(str(job_file))
    assert load_plan(str(job_file), to_run=False).jobs == {}


def test_a_file_that_anyone_can_replace_is_refused_unless_the_folder_is_sticky(job_file):
    job_file.parent.chmod(0o777)
    with pytest.raises(ConfigError, match="chmod o-w"):
        read_job_file(str(job_file))
    job_file.parent.chmod(0o1777)
    assert read_job_file(str(job_file)) == b"jobs: {}"


def test_another_users_file_is_refused(job_file):
    found = SimpleNamespace(st_uid=os.geteuid() + 1, st_mode=0o644)
    assert "chown" in source.exposure(str(job_file), found)


@pytest.mark.parametrize(
    ("name", "members", "private"), [("me", [], True), ("staff", [], False), ("me", ["you"], False)]
)
def test_only_a_private_group_may_write(job_file, monkeypatch, name, members, private):
    job_file.chmod(0o664)
    user = SimpleNamespace(pw_name="me", pw_uid=os.geteuid(), pw_gid=job_file.stat().st_gid)
    group = SimpleNamespace(gr_name=name, gr_mem=members)
    monkeypatch.setattr(
        source, "pwd", SimpleNamespace(getpwuid=lambda _: user, getpwall=lambda: [user])
    )
    monkeypatch.setattr(source, "grp", SimpleNamespace(getgrgid=lambda _: group))
    assert (source.exposure(str(job_file), job_file.stat()) is None) == private


def test_what_is_no_job_file_is_refused_without_waiting(tmp_path, job_file):
    os.mkfifo(tmp_path / "pipe")
    os.truncate(job_file, source.LARGEST_FILE + 1)
    cases = {"pipe": "regular", ".": "regular", "absent": "slotctl init", "jobs.yaml": "larger"}
    for name, said in cases.items():
        with pytest.raises(ConfigError, match=said):
            read_job_file(str(tmp_path / name))


@pytest.mark.parametrize(
    ("line", "key", "ending"),
    [
        ("cron: */5 * * * *  # often", "cron", 'as in cron: "*/5 * * * *"'),
        ("description: @home", "description", "so quote it"),
        ("timezone: PST", "timezone", "did you mean 'America/Los_Angeles'?"),
        ("timezone: UTC+9", "timezone", "not an offset or an abbreviation"),
        ("timezone: NZT", "timezone", "not an offset or an abbreviation"),
        ("timezone: Asia/Tokio", "timezone", "did you mean 'Asia/Tokyo'?"),
        ("disabled: true", "disabled", "write `enabled: false`"),
        ("RunAtLoad: true", "RunAtLoad", "did you mean 'on_start'?"),
        ("env: {A:secret}", "env", "with a space, and quote a value that has a comma"),
    ],
)
def test_advice_names_the_key_and_never_misleads(errors_of, line, key, ending):
    [error] = errors_of(f"jobs:\n  a:\n    run: x\n    {line}\n")
    assert error.startswith(f"f:4: jobs.a.{key}: ")
    assert error.endswith(ending)


@pytest.mark.parametrize(
    ("text", "ending"),
    [
        ("jobs:\n  a: echo hi", "a command goes after `run:`"),
        ("jobs:\n  a:\n    run: x\n  every: 5m", "indent it further than the name above"),
        ("quotas: {q: claude}\njobs: {a: {run: x, quota: q}}", "a preset goes after `preset:`"),
        ("a:\n  run: x", "a job belongs under `jobs:`, indented"),
    ],
)
def test_a_slip_of_shape_is_one_error_that_says_what_to_write(errors_of, text, ending):
    [error] = errors_of(text)
    assert error.endswith(ending)
