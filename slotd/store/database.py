"""Opening the SQLite file: its schema, its version, and what to do with a damaged one."""

import contextlib
import os
import sqlite3
import time

from slotd.errors import SlotdError
from slotd.paths import Home

# Step N brings version N to N + 1. A released step is never edited.
MIGRATIONS = (
    """
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY, job TEXT NOT NULL, due REAL NOT NULL, attempt INTEGER NOT NULL,
        state TEXT NOT NULL, reason TEXT, started REAL, ended REAL, exit_code INTEGER,
        count INTEGER NOT NULL, detail TEXT, signal INTEGER, "trigger" TEXT NOT NULL,
        ready REAL NOT NULL, held_by TEXT, "group" TEXT, quota TEXT, slot INTEGER NOT NULL,
        parent INTEGER, cpu REAL, memory INTEGER, logged INTEGER NOT NULL, unfinished TEXT
    );
    CREATE INDEX runs_by_job ON runs (job);
    CREATE INDEX runs_by_end ON runs (ended);
    CREATE INDEX runs_with_log ON runs (job) WHERE logged;
    CREATE INDEX runs_not_plain ON runs (job, "group", state, reason, attempt, parent, count, ended)
        WHERE ended NOTNULL AND NOT (state = 'ok' AND attempt = 1 AND parent IS NULL);
    CREATE TABLE marks (job TEXT PRIMARY KEY, mark TEXT NOT NULL);
    CREATE TABLE launches (id INTEGER PRIMARY KEY, launch TEXT NOT NULL);
    CREATE TABLE spans (kind TEXT NOT NULL, name TEXT NOT NULL, start REAL, "end" REAL);
    CREATE TABLE notes (name TEXT PRIMARY KEY, value);
    """,
)
VERSION = len(MIGRATIONS)
SET_ASIDE = ".corrupt-"


def is_damage(error: Exception) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _version(database: sqlite3.Connection, path: str) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise SlotdError(
            f"{path} was written by a newer slotd (format {version}; this one reads up to"
            f" {VERSION}). It is untouched: upgrade slotd, or use another SLOTD_HOME"
        )
    return version


def open_for_writing(path: str) -> sqlite3.Connection:
    # A writer that waited for a lock would stall the loop; a failed commit is simply tried again.
    database = sqlite3.connect(path, isolation_level=None, timeout=0.25)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(database.close)
        version = _version(database, path)
        for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
            database.execute(f"PRAGMA {setting}")
        database.execute("PRAGMA journal_size_limit = 8388608")
        for number, step in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN; {step}; PRAGMA user_version = {number}; COMMIT")
        on_failure.pop_all()
    return database


def open_for_reading(home: Home) -> sqlite3.Connection | None:
    """None if no daemon has stored anything yet."""
    if not os.path.exists(home.database):
        return None
    escaped = home.database.replace("%", "%25").replace("?", "%3f").replace("#", "%23")
    database = sqlite3.connect(f"file:{escaped}?mode=ro", uri=True, isolation_level=None)
    with contextlib.ExitStack() as unless_usable:
        unless_usable.callback(database.close)
        if _version(database, home.database) == 0:
            return None
        unless_usable.pop_all()
    return database


def set_aside(path: str) -> None:
    """Keep a damaged database, with its journal, under a name that nothing else has."""
    kept = f"{path}{SET_ASIDE}{time.strftime('%Y%m%dT%H%M%S')}"
    while os.path.lexists(kept):
        kept += "x"
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            os.rename(path + suffix, kept + suffix)


def set_aside_files(home: Home) -> list[str]:
    try:
        names = os.listdir(home.root)
    except OSError:
        return []
    kept = (name for name in names if SET_ASIDE in name and not name.endswith(("-wal", "-shm")))
    return [os.path.join(home.root, name) for name in sorted(kept)]
