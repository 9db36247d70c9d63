"""Dropping old runs and logs, a bounded amount at a time. Each function returns logs to delete."""

import sqlite3

from slotd.core.plan import Retention

MOST_AT_ONCE = 1000
# The newest run stays, since the next id follows from it.
_DELETABLE = "ended NOTNULL AND id < (SELECT max(id) FROM runs)"


def drop_surplus_logs(database: sqlite3.Connection, job: str, retention: Retention) -> list[int]:
    surplus = database.execute(
        "SELECT id FROM runs INDEXED BY runs_with_log WHERE job = ? AND logged"
        " ORDER BY id DESC LIMIT ? OFFSET ?",
        (job, MOST_AT_ONCE, retention.logs_per_job),
    ).fetchall()
    database.executemany("UPDATE runs SET logged = 0 WHERE id = ?", surplus)
    return [run_id for (run_id,) in surplus]


def drop_surplus_runs(database: sqlite3.Connection, job: str, retention: Retention) -> list[int]:
    surplus = "SELECT id FROM runs WHERE job = ? ORDER BY id DESC LIMIT ? OFFSET ?"
    return _delete(database, surplus, (job, MOST_AT_ONCE, retention.runs_per_job))


def drop_old_runs(database: sqlite3.Connection, before: float) -> list[int]:
    database.execute('DELETE FROM spans WHERE "end" < ?', (before,))
    return _delete(database, "SELECT id FROM runs WHERE ended < ? LIMIT ?", (before, MOST_AT_ONCE))


def _delete(database: sqlite3.Connection, which: str, values: tuple[object, ...]) -> list[int]:
    doomed = database.execute(
        f"SELECT id, logged FROM runs WHERE id IN ({which}) AND {_DELETABLE}", values
    ).fetchall()
    database.executemany("DELETE FROM runs WHERE id = ?", [row[:1] for row in doomed])
    return [run_id for run_id, logged in doomed if logged]
