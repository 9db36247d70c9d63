"""Reading past runs, with or without a daemon."""

from __future__ import annotations

import contextlib
import json
import sqlite3

from slotd.errors import SlotdError
from slotd.paths import Home
from slotd.records import FIELDS
from slotd.store.database import open_for_reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from slotd.records import Record

COLUMNS = ", ".join(f'"{name}"' for name in FIELDS)
USUAL_OF_LAST = 20
LOOKED_BACK = 500


class History:
    """A reader, for use in a `with`. A home with no database has an empty history."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._database: sqlite3.Connection | None = None

    def __enter__(self) -> History:
        return self

    def __exit__(self, *_: object) -> None:
        if self._database:
            self._database.close()

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        try:
            self._database = self._database or open_for_reading(self._home)
            return self._database.execute(sql, values).fetchall() if self._database else []
        except sqlite3.Error as error:
            raise SlotdError(f"{self._home.database} cannot be read: {error}") from None

    def records(self, clauses: str, values: Sequence[object] = ()) -> list[Record]:
        rows = self.query(f"SELECT {COLUMNS} FROM runs {clauses}", values)
        return [dict(zip(FIELDS, row, strict=True)) for row in rows]

    def run(self, run_id: int) -> Record | None:
        return next(iter(self.records("WHERE id = ?", (run_id,))), None)

    def runs(
        self, job: str | None = None, most: int | None = None, since: float | None = None
    ) -> list[Record]:
        """Newest first. `since` keeps the runs that had not ended by then."""
        tests: list[str] = ["1"]
        values: list[object] = []
        if job is not None:
            tests.append("job = ?")
            values.append(job)
        if since is not None:
            tests.append("(ended >= ? OR ended IS NULL) AND id >= ?")
            values += [since, self._first_id_since(since)]
        where = " AND ".join(tests)
        return self.records(f"WHERE {where} ORDER BY id DESC LIMIT ?", [*values, most or -1])

    def last_started(self, job: str) -> Record | None:
        found = self.records("WHERE job = ? AND started NOTNULL ORDER BY id DESC LIMIT 1", (job,))
        return next(iter(found), None)

    def job_names(self) -> list[str]:
        """Every job and label that is known, by one index look-up for each."""
        names = self.query(
            "WITH RECURSIVE seen(job) AS (SELECT min(job) FROM runs UNION ALL"
            " SELECT (SELECT min(job) FROM runs WHERE job > seen.job) FROM seen WHERE job NOTNULL)"
            " SELECT job FROM seen WHERE job NOTNULL UNION SELECT job FROM marks"
        )
        return [name for (name,) in names]

    def _first_id_since(self, since: float) -> int:
        firsts = self.query(
            "SELECT min(+id) FROM runs INDEXED BY runs_by_end WHERE ended >= ? UNION ALL"
            " SELECT min(+id) FROM runs INDEXED BY runs_by_end WHERE ended IS NULL",
            (since,),
        )
        return min((first for (first,) in firsts if first is not None), default=2**62)


def usual_durations(home: Home) -> dict[str, float]:
    """For each job, the median length of its last good runs."""
    usual = {}
    with History(home) as history, contextlib.suppress(SlotdError):
        for job in history.job_names():
            rows = history.query(
                "SELECT ended - started FROM"
                " (SELECT * FROM runs WHERE job = ? ORDER BY id DESC LIMIT ?)"
                " WHERE state = 'ok' LIMIT ?",
                (job, LOOKED_BACK, USUAL_OF_LAST),
            )
            if rows:
                usual[job] = sorted(rows)[len(rows) // 2][0]
    return usual


def interval_anchors(home: Home) -> dict[str, tuple[float, float]]:
    """For each job with `every`: the interval, and the moment from which it counts."""
    with History(home) as history, contextlib.suppress(SlotdError):
        marks = {
            job: json.loads(mark) for job, mark in history.query("SELECT job, mark FROM marks")
        }
        return {job: (m["every"], m["anchor"]) for job, m in marks.items() if "every" in m}
    return {}
