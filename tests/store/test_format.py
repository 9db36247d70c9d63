"""What a release has stored must open whole in every later one."""

import contextlib
import sqlite3
from pathlib import Path

from slotd.core.plan import Retention
from slotd.paths import Home
from slotd.store.history import History
from slotd.store.store import Store


def home_of_format_1(folder):
    home = Home(str(folder))
    home.create()
    with contextlib.closing(sqlite3.connect(home.database)) as database:
        database.executescript(Path(__file__).with_name("format-1.sql").read_text())
    return home


def test_format_1_opens_whole(tmp_path):
    with contextlib.closing(Store(home_of_format_1(tmp_path))) as store:
        memory, (launch,) = store.found.memory, store.found.launches
    assert [(run.job, run.state, run.attempt) for run in memory.unfinished] == [
        ("feed", "running", 1),
        ("brief", "waiting", 2),
    ]
    assert memory.unfinished[0].resources == ("group:browse", "slots", "lock:site")
    assert [(pause.name, pause.note) for pause in memory.ledger.pauses] == [("sync", "disk away")]
    assert (memory.ledger.breakers["claude"].state, memory.marks["sync"].every) == ("open", 900)
    assert (launch.id, launch.limits.timeout) == (memory.unfinished[0].id, 3660)
    assert not list(tmp_path.glob("*corrupt*"))


def test_old_runs_go_with_their_logs_but_unfinished_ones_stay(tmp_path):
    home = home_of_format_1(tmp_path)
    with History(home) as history, contextlib.closing(Store(home)) as store:
        (limited,) = [run for run in history.runs() if run["ended"]]
        Path(home.run_log(limited["id"])).touch()
        store.staged.drop_before = limited["ended"] + 1
        store.commit(Retention())
        assert [run["state"] for run in history.runs()] == ["waiting", "running"]
    assert not Path(home.run_log(limited["id"])).exists()
