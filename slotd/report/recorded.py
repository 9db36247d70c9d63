"""Reading a period from the database, at a cost that hardly grows with its size.

Runs are always counted exactly. Past `MOST_READ_WHOLE` of them, only a sample of each busy job's
runs is measured, so a rare job keeps all of its runs however many the others have.
"""

import json
import os
from collections import Counter, defaultdict
from datetime import tzinfo
from operator import attrgetter
from typing import Any

from slotd.core.memory import Span
from slotd.core.pauses import Pause
from slotd.core.run import State
from slotd.paths import job_file
from slotd.report.period import LONGEST_PERIOD, Kind, Period, Row, count_kinds, kind_of, rows_from
from slotd.store.history import History

MOST_READ_WHOLE = 50_000
SAMPLE_SIZE = 30_000
LEAST_SAMPLE_OF_A_JOB = 8

_ROWS = "SELECT {} FROM runs".format(", ".join(f'"{name}"' for name in Row._fields))
_PLAIN = "state = 'ok' AND attempt = 1 AND parent IS NULL"
# Ids come round as regularly as the jobs do, so they are scrambled before one in N is taken.
_SCRAMBLED_ID = "(id * 2654435761 >> 13)"


def job_file_in_use(history: History) -> str:
    """The daemon may have been given its file with `--config`, which this shell cannot know."""
    stored = history.query("SELECT value FROM notes WHERE name = 'job_file_path'")
    named = os.environ.get("SLOTD_CONFIG") or not stored
    return job_file() if named else os.fsdecode(stored[0][0])


def read_period(history: History, since: float, now: float, zone: tzinfo, down: bool) -> Period:
    """The runs that had not ended by `since`. `down` says that no daemon runs now."""
    history.query("PRAGMA mmap_size = 2147418112")
    history.query("BEGIN")  # one view for all queries, whatever the daemon commits meanwhile
    spans = _spans(history, since, now, down)
    strides: dict[str, int] = {}
    if history.query("SELECT 1 FROM runs WHERE ended >= ? LIMIT ?, 1", (since, MOST_READ_WHOLE)):
        counts, rows, strides = _sample(history, since)
    else:
        rows = _rows(history, "ended >= ?", since) + _rows(history, "ended IS NULL")
        counts = count_kinds(rows)
    # Before the first record there was nothing to see, and it would water down every mean.
    if not history.query("SELECT 1 FROM runs WHERE ended < ? LIMIT 1", (since,)):
        firsts = [*map(attrgetter("ready"), rows), *(span.start for span in spans)]
        firsts += [ready for (ready,) in history.query("SELECT ready FROM runs LIMIT 1")]
        since = max(since, min(firsts, default=since))
    start = min(max(since, now - LONGEST_PERIOD), now - 1)
    return Period(start, now, zone, counts, rows, strides, spans)


def latest_records(history: History, since: float, most: int) -> list[dict[str, Any]]:
    """The runs that have not ended, then those that ended last."""
    unfinished = history.records("WHERE ended IS NULL LIMIT ?", (most,))
    return unfinished + history.records(
        "WHERE ended >= ? ORDER BY ended DESC LIMIT ?", (since, most - len(unfinished))
    )


def _rows(history: History, test: str, *values: object) -> list[Row]:
    return rows_from(history.query(f"{_ROWS} WHERE {test}", values))


def _sample(history: History, since: float) -> tuple[Counter[Kind], list[Row], dict[str, int]]:
    # Every run above this id is in the period, so the index of jobs alone can count them.
    [(edge,)] = history.query("SELECT ifnull(max(+id), 0) FROM runs WHERE ended < ?", (since,))
    rows = []
    if edge:
        rows += _rows(history, "ended >= ? AND +id <= ?", since, edge)
        rows += _rows(history, "ended IS NULL AND +id <= ?", edge)
    counts = count_kinds(rows)
    sizes = {
        job: history.query("SELECT count(*) FROM runs WHERE job = ? AND id > ?", (job, edge))[0][0]
        for job in history.job_names()
    }

    # Grouping is what costs, so the commonest kind of run is counted as what is left over.
    plain = Counter(sizes)
    for test in (f"ended NOTNULL AND NOT ({_PLAIN}) AND id > ?", "ended IS NULL AND +id > ?"):
        for *kind, records, firings in history.query(
            'SELECT job, "group", state, reason, attempt, parent, count(*), sum(count)'
            f" FROM runs WHERE {test} GROUP BY 1, 2, 3, 4, 5, 6",
            (edge,),
        ):
            counts[kind_of(*kind)] += firings
            plain[kind[0]] -= records

    strides = _strides(sizes)
    sampled_early: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        sampled_early[row.job].append(row)
    rows = [row for job, own in sampled_early.items() for row in own[:: strides.get(job, 1)]]
    for job, stride in strides.items():
        own = _rows(
            history, f"job = ? AND id > ? AND {_SCRAMBLED_ID} & ? = 0", job, edge, stride - 1
        )
        rows += own
        if plain[job]:
            for group, count in _plain_by_group(history, job, edge, own, plain[job]):
                counts[Kind(job, group, State.OK, None, True)] += count
    return counts, rows, {job: stride for job, stride in strides.items() if stride > 1}


def _strides(sizes: dict[str, int]) -> dict[str, int]:
    """Share out the sample. What a rare job does not need goes to the busier ones."""
    strides, left = {}, SAMPLE_SIZE
    jobs = sorted(filter(sizes.__getitem__, sizes), key=sizes.__getitem__)
    for done, job in enumerate(jobs):
        share = max(left // (len(jobs) - done), LEAST_SAMPLE_OF_A_JOB)
        strides[job] = 1 << ((sizes[job] - 1) // share).bit_length()
        left -= min(sizes[job], share)
    return strides


def _plain_by_group(
    history: History, job: str, edge: int, sample: list[Row], total: int
) -> list[tuple[str | None, int]]:
    """Only a job that is seen to have changed its group is counted run by run."""
    own = "FROM runs WHERE job = ?1 AND id > ?2"
    ends = f'(SELECT "group" {own} ORDER BY id LIMIT 1), (SELECT "group" {own} ORDER BY id DESC)'
    groups = {*history.query(f"SELECT {ends}", (job, edge))[0], *(row.group for row in sample)}
    if len(groups) == 1:
        return [(groups.pop(), total)]
    return history.query(f'SELECT "group", count(*) {own} AND {_PLAIN} GROUP BY 1', (job, edge))


def _spans(history: History, since: float, now: float, down: bool) -> list[Span]:
    ended = history.query('SELECT kind, name, start, "end" FROM spans WHERE "end" > ?', (since,))
    spans = list(map(Span._make, ended))
    for (text,) in history.query("SELECT value FROM notes WHERE name = 'ledger'"):
        ledger = json.loads(text)
        # With the daemon down, nothing has taken out a pause whose time is up.
        for pause in (Pause(**stored) for stored in ledger.get("pauses", ())):
            spans.append(Span("pause", pause.subject, pause.since, pause.until or now))
        for name, breaker in ledger.get("breakers", {}).items():
            if breaker.get("since") is not None:
                spans.append(Span("quota", name, breaker["since"], now))
    if down:
        seen = history.query(
            "SELECT value FROM notes WHERE name = 'stopped' UNION SELECT max(ended) FROM runs"
            " UNION SELECT max(json_extract(mark, '$.cursor')) FROM marks"
        )
        if last_seen := max((moment or 0 for (moment,) in seen), default=0):
            spans.append(Span("down", "", last_seen, now))
    clipped = (s._replace(start=max(s.start, since), end=min(s.end, now)) for s in spans)
    return sorted((span for span in clipped if span.start < span.end), key=lambda span: span.start)
