import json
import subprocess
import sys
from pathlib import Path

import pytest

from slotd.cli import quota_command
from slotd.cli.main import command_parser
from slotd.errors import SlotdError
from slotd.quota import presets
from tests.support.commands import slotctl

NOW = ("--now", "2027-02-10T09:00:00Z")


def quota(*words):
    return quota_command.run(command_parser("quota").parse_args(words))


@pytest.fixture
def requests(monkeypatch):
    made = []

    def answer(op, **arguments):
        made.append((op, arguments))
        state = "open" if op == "quota_open" else "closed"
        until = 4102444800 if state == "open" else None
        return {"name": arguments["name"], "state": state, "until": until, "owed": ["a", "b"]}

    monkeypatch.setattr(quota_command, "request", answer)
    return made


def test_the_end_of_a_long_input_is_judged_in_the_local_zone():
    output = "noise\n" * 200_000 + "You've hit your limit · resets 7pm\n"
    words = ("quota", "test", "claude", "--exit-code", 1, *NOW, "--json")
    done = slotctl(*words, stdin=output, env={"TZ": "Asia/Tokyo"})
    assert done.returncode == 0
    assert json.loads(done.stdout) == {"limited": True, "reset": "2027-02-10T19:00:00+09:00"}


def test_a_quota_of_the_job_file_can_be_tested(tmp_path):
    file = tmp_path / "jobs.yaml"
    file.write_text(
        "quotas:\n  maps: {patterns: ['SPENT (.+)']}\njobs:\n  a: {run: 'true', quota: maps}\n"
    )
    done = slotctl(
        "quota", "test", "maps", "--exit-code", 1, *NOW, "--config", file, stdin="SPENT 1h"
    )
    assert done.stdout == "Limited until 10:00 (in 1h).\n  SPENT 1h\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("test", "cluade", "--exit-code", "1"), "did you mean 'claude'"),
        (("test", "http", "--exit-code", "1", "--now", "whenever"), "--now"),
        (("open", "maps", "--for", "ages"), "--for"),
        (("open", "maps", "--for", "0s"), "more than zero"),
    ],
)
def test_bad_input_is_named(words, message):
    with pytest.raises(SlotdError, match=message):
        quota(*words)


def test_opening_from_a_job_names_its_run(requests, monkeypatch, capsys):
    quota("open", "maps")
    monkeypatch.setenv("SLOTD_RUN_ID", "41")
    quota("open", "maps", "--for", "2h")
    assert requests == [
        ("quota_open", {"name": "maps", "seconds": None, "run": None}),
        ("quota_open", {"name": "maps", "seconds": 7200, "run": 41}),
    ]
    assert capsys.readouterr().out.startswith("Quota maps is open until 2")


def test_closing_says_what_is_owed(requests, capsys):
    quota("close", "maps")
    assert requests == [("quota_close", {"name": "maps"})]
    assert capsys.readouterr().out == "Quota maps is closed. Owed: a and b.\n"


def test_the_command_loads_no_judging_code_until_it_judges():
    code = "import sys, slotd.cli.quota_command; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"slotd.quota.judge", "regex", "pydantic"} & set(loaded)


def test_every_preset_file_is_listed():
    files = {path.stem for path in Path(presets.__file__).parent.glob("*.toml")}
    assert files - {"common", "agents"} == set(presets.PRESETS)
