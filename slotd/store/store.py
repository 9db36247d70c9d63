"""The daemon's side of the database. Changes are staged, then committed all or not at all."""

import contextlib
import os
import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from slotd.core.memory import Effects, Ledger, Mark, Memory, Span
from slotd.core.plan import Retention
from slotd.core.run import Run
from slotd.core.tally import Tally
from slotd.errors import SlotdError
from slotd.paths import Home
from slotd.process.launch import Launch
from slotd.records import FIELDS
from slotd.store import codec, retention
from slotd.store.database import is_damage, open_for_reading, open_for_writing, set_aside
from slotd.store.history import COLUMNS

_PUT_RUN = f"REPLACE INTO runs ({COLUMNS}, unfinished) VALUES ({'?, ' * len(FIELDS)}?)"
COUNT_RUNS_EVERY = 100  # finished runs of a job


class StorageError(SlotdError):
    def __init__(self, home: Home, error: Exception) -> None:
        super().__init__(f"{home.database} cannot be written: {error}")
        self.damaged = is_damage(error)


@dataclass(slots=True)
class Stored:
    memory: Memory = field(default_factory=Memory)
    launches: list[Launch] = field(default_factory=list)
    notes: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Staged:
    runs: dict[int, Run] = field(default_factory=dict)
    marks: dict[str, Mark | None] = field(default_factory=dict)
    launches: dict[int, Launch | None] = field(default_factory=dict)
    notes: dict[str, object] = field(default_factory=dict)
    spans: list[Span] = field(default_factory=list)
    drop_before: float | None = None


class Store:
    def __init__(self, home: Home) -> None:
        self._home = home
        self.staged = Staged()
        self._finished: Counter[str] = Counter()
        try:
            try:
                self._open()
                self.found = self._load()
            except (sqlite3.Error, ValueError, TypeError, KeyError) as error:
                if isinstance(error, sqlite3.Error) and not is_damage(error):
                    raise
                self.start_afresh()
                self.found = self._load()
        except (sqlite3.Error, OSError) as error:
            raise StorageError(home, error) from None

    @property
    def in_place(self) -> bool:
        """False if the file was deleted or replaced, so that commits would go nowhere."""
        try:
            return os.path.samestat(os.stat(self._home.database), self._file)
        except OSError:
            return False

    def stage(self, effects: Effects) -> None:
        self.staged.runs |= effects.runs
        self.staged.marks |= effects.marks
        self.staged.spans += effects.spans
        if effects.ledger:
            self.staged.notes["ledger"] = codec.encode(effects.ledger)

    def commit(self, keep: Retention) -> None:
        """On failure everything stays staged."""
        try:
            self._reread_if_changed()
            if self.staged == Staged():
                return
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._write(self.staged)
                stale_logs = self._prune(self.staged, keep)
        except sqlite3.Error as error:
            raise StorageError(self._home, error) from None
        self.staged = Staged()
        for run_id in stale_logs:
            with contextlib.suppress(OSError):
                os.unlink(self._home.run_log(run_id))

    def tally_since(self, moment: float) -> Tally:
        tally = Tally()
        with contextlib.suppress(sqlite3.Error):
            for row in self._database.execute(
                "SELECT state, reason, sum(count) FROM runs"
                " WHERE ended >= ? AND attempt = 1 AND parent IS NULL GROUP BY state, reason",
                (moment,),
            ):
                tally.add(*row)
        return tally

    def put_back(self) -> None:
        """Write the deleted file anew from the open one, which the system still keeps."""
        path = self._home.database
        with contextlib.closing(sqlite3.connect(path + ".new")) as copy:
            self._database.backup(copy)
        self._database.close()
        if os.path.exists(path):
            set_aside(path)
        for suffix in ("-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.unlink(path + suffix)
        os.replace(path + ".new", path)
        self._open()

    def start_afresh(self) -> None:
        set_aside(self._home.database)
        self.close()
        self._open()

    def close(self) -> None:
        with contextlib.suppress(AttributeError, sqlite3.Error):
            self._database.close()

    def _open(self) -> None:
        self._database = open_for_writing(self._home.database)
        self._file = os.stat(self._home.database)

    def _reread_if_changed(self) -> None:
        """Damage would hide behind this connection's cache, and be met only by the next daemon."""
        file = os.stat(self._home.database)
        if file.st_mtime_ns != self._file.st_mtime_ns:
            if fresh := open_for_reading(self._home):
                with contextlib.closing(fresh):
                    fresh.execute("SELECT count(*) FROM notes UNION SELECT max(id) FROM runs")
            self._file = file

    def _load(self) -> Stored:
        query = self._database.execute
        notes = dict(query("SELECT name, value FROM notes"))
        unfinished = query(f"SELECT {COLUMNS}, unfinished FROM runs WHERE ended IS NULL")
        memory = Memory(
            codec.ledger_from(notes.pop("ledger")) if "ledger" in notes else Ledger(),
            {job: codec.mark_from(mark) for job, mark in query("SELECT job, mark FROM marks")},
            [codec.run_from(row) for row in unfinished],
            query("SELECT max(id) FROM runs").fetchone()[0] or self._last_logged_id(),
        )
        launches = [codec.launch_from(text) for (text,) in query("SELECT launch FROM launches")]
        return Stored(memory, launches, notes)

    def _last_logged_id(self) -> int:
        """Logs outlive a lost database, and must not be written over."""
        stems = (name.partition(".")[0] for name in os.listdir(self._home.logs))
        return max((int(stem) for stem in stems if stem.isdecimal()), default=0)

    def _write(self, staged: Staged) -> None:
        write = self._database.executemany
        write(_PUT_RUN, map(codec.row_of, staged.runs.values()))
        for table, key, changes in (
            ("marks", "job", staged.marks),
            ("launches", "id", staged.launches),
        ):
            if kept := [(name, codec.encode(value)) for name, value in changes.items() if value]:
                write(f"REPLACE INTO {table} VALUES (?, ?)", kept)
            if gone := [(name,) for name, value in changes.items() if value is None]:
                write(f"DELETE FROM {table} WHERE {key} = ?", gone)
        if staged.notes:
            write("REPLACE INTO notes VALUES (?, ?)", staged.notes.items())
        if staged.spans:
            write("INSERT INTO spans VALUES (?, ?, ?, ?)", staged.spans)

    def _prune(self, staged: Staged, keep: Retention) -> list[int]:
        stale_logs = []
        for run in staged.runs.values():
            if run.ended is not None:
                if run.logged:
                    stale_logs += retention.drop_surplus_logs(self._database, run.job, keep)
                self._finished[run.job] += 1
                if self._finished[run.job] >= min(COUNT_RUNS_EVERY, keep.runs_per_job / 10):
                    del self._finished[run.job]
                    stale_logs += retention.drop_surplus_runs(self._database, run.job, keep)
        if staged.drop_before is not None:
            stale_logs += retention.drop_old_runs(self._database, staged.drop_before)
        return stale_logs
