import os
import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotd.config.load import parse_plan
from slotd.migrate.crontab import read_crontab, split_command
from slotd.migrate.gather import gather
from slotd.migrate.notes import report
from slotd.process.environment import own_variables
from tests.migrate.oracle import cron_fires, due_times
from tests.support.commands import BIN


def imported(text):
    findings = gather(read_crontab(text, "tab"))
    jobs = parse_plan(findings.job_file().encode(), "/jobs.yaml").jobs
    return list(jobs.values()), findings


def test_a_cron_job_gains_nothing_that_cron_did_not_give_it(private_home):
    (job,), _ = imported("# Nightly copy\n0 3 * * * cd /x && ./backup.sh now & # not a comment\n")
    assert (job.name, job.description) == ("backup-now", "Nightly copy")
    assert job.command.argv == ("/bin/sh", "-c", "cd /x && ./backup.sh now & # not a comment")
    assert job.command.env == {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    assert job.command.cwd == str(private_home)
    assert (job.limits.timeout, job.slot, job.limits.leave_running) == (None, False, True)
    assert job.max_late < 60


def test_variables_apply_from_their_line_on_and_never_expand():
    text = "@daily a\nSHELL=/bin/bash\n A = ' x '\nPATH=$HOME/bin:~/x\nHOME=/srv\nE=\n@daily b\n"
    (first, second), _ = imported(text)
    assert "A" not in first.command.env
    assert (second.command.argv, second.command.cwd) == (("/bin/bash", "-c", "b"), "/srv")
    assert own_variables(second.command, {"HOME": "/h"}, {}) == {
        "SHELL": "/bin/bash",
        "A": " x ",
        "PATH": "$HOME/bin:~/x",
        "HOME": "/srv",
        "E": "",
    }


def test_carriage_returns_and_trailing_spaces_read_like_a_clean_file():
    jobs, _ = imported("# mine\r@daily a \t\r@daily b\\ \r")
    assert [job.command.argv[-1] for job in jobs] == ["a", "b\\ "]


def test_text_is_utf8_whatever_the_locale():
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    argv, line = [f"{BIN}/slotctl", "import", "--crontab", "-"], "@daily /é.sh".encode()
    done = subprocess.run(argv, input=line, env=env, capture_output=True, check=True)
    assert "run: /é.sh\n" in done.stdout.decode()


def test_reboot_waits_for_the_next_boot_and_battery_is_a_condition():
    (boot, mains), _ = imported("@reboot a\n@hourly @AppleNotOnBattery b\n")
    assert (boot.on_start, boot.start_when_added) == (True, False)
    assert (mains.needs, mains.command.argv[-1]) == (("ac_power",), "b")


def test_a_bom_and_crlf_read_like_a_clean_file():
    clean, saved = (imported(t)[1] for t in ("A=1\n@daily a\n", "\ufeffA=1\r\n\t@daily a\r"))
    assert saved.job_file() == clean.job_file()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        (r"echo 50\% done", "50% done\n"),
        (r"cat%one%it's $HOME \% \n", "one\nit's $HOME % \\n\n"),
        ("read a; read b; echo $b$a # x%1%2%", "21\n"),
    ],
)
def test_percent_signs_keep_their_meaning(command, output):
    (job,), _ = imported(f"@daily {command}")
    assert subprocess.check_output(job.command.argv, env=job.command.env, text=True) == output


def as_vixie_cron_splits(text):
    command, escaped, rest = "", False, ""
    for index, char in enumerate(text):
        if escaped:
            command, escaped = (command[:-1] if char in "%\\" else command) + char, False
        elif char == "%":
            rest = text[index + 1 :]
            break
        else:
            command, escaped = command + char, char == "\\"
    stdin, escaped, needs_newline = "", False, False
    for char in rest:
        if escaped and char != "%":
            stdin += "\\"
        elif not escaped and char == "%":
            char = "\n"
        if not (escaped := char == "\\"):
            stdin, needs_newline = stdin + char, char != "\n"
    return command, stdin + "\\" * escaped + "\n" * needs_newline


@settings(max_examples=300)
@given(st.text("a%\\ ", max_size=10))
def test_a_command_splits_as_in_vixie_cron(text):
    assert split_command(text) == as_vixie_cron_splits(text)


def random_field(rng, low, high, names):
    if rng.random() < 0.35:
        step = rng.choice([1, 1, 2, 7])
        return ("*" if step == 1 else f"*/{step}"), set(range(low, high + 1, step))
    parts, values = [], set()
    for _ in range(rng.randint(1, 3)):
        first, last = sorted(rng.choices(range(low, high + 1), k=2))
        step, named = rng.randint(1, 9), names[first - low : first - low + 1] or [f"{first:02}"]
        text, numbers = rng.choice(
            [
                (named[0], [first]),
                (f"{first}-{last}", range(first, last + 1)),
                (f"{first}-{last}/{step}", range(first, last + 1, step)),
                (f"{first}/{step}", range(first, high + 1, step)),
            ]
        )
        parts.append(text)
        values.update(numbers)
    return ",".join(parts), values


def test_random_crontabs_fire_when_cron_would():
    rng = random.Random(7)
    kinds = [(0, 59, []), (0, 23, []), (1, 31, []), (1, 12, ["jan", "FEB"]), (0, 7, ["Sun", "mon"])]
    lines = [[random_field(rng, *kind) for kind in kinds] for _ in range(80)]
    text = "".join(
        rng.choice([" ", "\t", "  "]).join([*(text for text, _ in fields), f"job{number}\n"])
        for number, fields in enumerate(lines)
    )
    jobs = {job.name: job for job in imported(text)[0]}
    start = datetime(2028, 1, 25, tzinfo=UTC)
    end = start + timedelta(days=70)
    assert len(jobs) > 75
    for number, fields in enumerate(lines):
        job = jobs.get(f"job{number}")
        assert (due_times(job, start, end) if job else []) == cron_fires(fields, start, end)


def test_each_bad_line_is_named_without_its_text():
    text = "61 * * * * a\n@daily\nexport TOKEN=hunter2\n@often a\n0 0 30 2 * a\n@daily \udcff\n"
    jobs, findings = imported(f"{text}@daily good\n")
    assert [job.name for job in jobs] == ["good"]
    assert sorted(entry.where for entry in findings.left_out) == [f"tab:{n}" for n in range(1, 7)]
    assert "hunter2" not in "\n".join(report(findings))


PIECES = st.sampled_from(
    [
        *(
            "* * * * * ",
            "@daily ",
            "@reboot ",
            "\n",
            "\n",
            "\r",
            "\t",
            " ",
            "A=",
            "SHELL=",
            "HOME=",
        ),
        *("CRON_TZ=", "browser-slot.sh x ", "claude-quota-guard.py ", "--group ", "-- ", "env "),
        *("sh -c ", "exec ", "$(", "${", "f(){ f; };f", "case ", "if ", "for ", "shift ", "set "),
        *"%\\\"'#:=~*-/5,&|;(){}[]$`<>\0\x1b\x85\u2028\udcffé",
    ]
)


@settings(max_examples=400)
@given(st.lists(PIECES, max_size=30).map("".join))
def test_any_text_gives_a_valid_job_file_and_printable_notes(text):
    jobs, findings = imported(f"@daily {text}")
    assert len(jobs) + len(findings.left_out) >= 1
    assert [list(job.command.argv) for job in jobs] == [o.argv for o in findings.originals]
    assert all(line.replace("\t", "").isprintable() for line in report(findings))
