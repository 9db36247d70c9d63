"""slotctl report: past runs summed up, with advice."""

import argparse
import gc
import json
import os
import sys
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

from slotd.cli import options
from slotd.cli.screen import BOLD, DIM, YELLOW, Screen
from slotd.client import request
from slotd.core.plan import Plan
from slotd.errors import NoDaemonError, SlotdError
from slotd.host.zone import system_zone
from slotd.paths import Home, absolute, job_file
from slotd.report import tables
from slotd.report.advice import Advice, advise
from slotd.report.recorded import job_file_in_use, latest_records, read_period
from slotd.report.summary import Summary
from slotd.report.tables import Table
from slotd.store.history import History
from slotd.text import printable

PATIENCE = 1.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--since", metavar="D", default="7d", help="such as 24h, or a time (7d)")
    parser.add_argument("--config", metavar="FILE", help="the job file, for advice on its settings")
    add_output_arguments(parser)


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="answer in JSON")
    parser.add_argument("--html", metavar="FILE", help="also write a page with a timeline")


def run(args: argparse.Namespace) -> int:
    from slotd.report.machine import memory_use, tracked_pids

    gc.disable()  # nothing here is garbage, and looking for it among many rows is slow
    since, now = options.since(args.since), time.time()
    if since >= now:
        raise SlotdError("--since: that is not in the past")
    down = _is_down()
    with History(Home()) as history, ThreadPoolExecutor() as beside:
        path = job_file(args.config) if args.config else job_file_in_use(history)
        page_path = checked_page_path(args.html, path)
        # SQLite and the kernel work without the interpreter's lock, so these overlap.
        loading = beside.submit(_plan_or_note, path)
        measuring = beside.submit(memory_use, tracked_pids(history))
        summary = Summary(read_period(history, since, now, system_zone(), down))
        (plan, notes), memory = loading.result(), measuring.result()
        if down:
            notes.insert(0, "No daemon answers, so nothing fires now.")
        advice = advise(summary, plan)
        details = [tables.by_job(summary), tables.by_group(summary), tables.by_reason(summary)]
        memory_table = tables.memory(summary, memory)
        if page_path:
            from slotd.report.page import MOST_DRAWN, Page

            records = latest_records(history, since, MOST_DRAWN + 1)
            page = Page("report", summary, plan, advice, notes, [*details, memory_table])
            page.write(page_path, records)

    if args.json:
        memory_json = {
            "total": memory.total,
            "runs_peak": summary.peak_memory,
            "runs_now": memory.runs.bytes,
            "others": [user._asdict() for user in memory.others],
        }
        print(json.dumps(answer(summary, advice, notes) | {"memory": memory_json}))
    else:
        shown = [*details, tables.by_hour(summary, plan), memory_table]
        show(summary.period.in_words(), summary, shown, advice, notes)
    mention_page(page_path)
    return 0


def _is_down() -> bool:
    try:
        request("ping", patience=PATIENCE)
    except SlotdError as error:
        return isinstance(error, NoDaemonError)
    return False


def _plan_or_note(path: str) -> tuple[Plan | None, list[str]]:
    from slotd.config.load import load_plan

    try:
        return load_plan(path, to_run=False), []
    except SlotdError:
        return None, [f"Advice on timeouts and the reserve is left out: {unusable(path)}."]


def unusable(path: str) -> str:
    if os.path.exists(path):
        return f"the job file {path} has errors, which `slotctl check` lists"
    return f"the job file {path} does not exist"


def checked_page_path(named: str | None, *job_files: str) -> str | None:
    """Refuse before the work, not after it."""
    if named is None:
        return None
    path = absolute(named)
    if os.path.isdir(path):
        raise SlotdError(f"--html: {path} is a folder; name a file, such as report.html")
    if not os.path.isdir(os.path.dirname(path)):
        raise SlotdError(f"--html: the folder {os.path.dirname(path)} does not exist")
    if os.path.realpath(path) in map(os.path.realpath, (*job_files, Home().database)):
        raise SlotdError(f"--html: the page would replace {path}, which slotd needs")
    return path


def mention_page(path: str | None) -> None:
    if path:
        sys.stdout.flush()
        print(f"wrote {printable(path)}", file=sys.stderr)


def answer(summary: Summary, advice: list[Advice], notes: list[str]) -> dict[str, object]:
    listed = [{"kind": one.kind, "text": one.text, "jobs": one.jobs} for one in advice]
    return summary.for_json() | {"advice": listed, "notes": notes}


def show(
    title: str, summary: Summary, shown: Iterable[Table], advice: list[Advice], notes: Sequence[str]
) -> None:
    screen = Screen()
    screen.add_wrapped(title, BOLD)
    for line in tables.headline(summary):
        screen.add_wrapped(line)
    for table in shown:
        if table.rows:
            screen.add()
            screen.add(table.title, BOLD)
            styles = [YELLOW if troubled else None for troubled in table.troubled]
            screen.table([word.upper() for word in table.heading], table.rows, styles)
            if table.note:
                screen.add_wrapped(table.note, DIM)
    if summary.total.runs:
        screen.add()
        screen.add("Advice", BOLD)
        for line in [f"- {one.text}" for one in advice] or ["Nothing calls for a change."]:
            screen.add_wrapped(line)
    if notes:
        screen.add()
    for note in notes:
        screen.add_wrapped(note)
    screen.show()
