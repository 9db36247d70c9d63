"""slotctl next: the coming due times, and each schedule in words."""

import argparse
import gc
import json
import time
from datetime import datetime, tzinfo

from slotd.cli import options
from slotd.config.load import load_plan
from slotd.core.plan import Job
from slotd.errors import SlotdError
from slotd.host.zone import system_zone
from slotd.paths import Home, job_file
from slotd.schedule.zones import zone_named
from slotd.text import did_you_mean, relative, span
from slotd.units import parse_moment, quoted

MOST_TIMES = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("jobs", metavar="JOB", nargs="*", help="default: every job")
    parser.add_argument("-n", type=int, default=5, help="due times for each job (default 5)")
    parser.add_argument("--from", dest="start", metavar="TIME", help="list times after this one")
    parser.add_argument("--config", metavar="FILE", help="the job file")
    parser.add_argument("--json", action="store_true", help="answer in JSON")


def _zone(name: str | None) -> tzinfo:
    return zone_named(name) if name else system_zone()


def _stored_anchors(jobs: list[Job]) -> dict[str, tuple[float, float]]:
    if any(job.timetable.every for job in jobs):
        from slotd.store.history import interval_anchors

        return interval_anchors(Home())
    return {}


def _due_times(job: Job, after: float, anchor: float, count: int) -> list[datetime]:
    zone, found = _zone(job.timezone), list[datetime]()
    due: float | None = after
    while job.enabled and len(found) < count and due is not None:
        due = job.timetable.next_after(due, zone, anchor)
        if due is not None:
            found.append(datetime.fromtimestamp(round(due, 3), zone))
    return found


def _in_words(job: Job) -> str:
    timed = job.timetable.calendar_key or job.timetable.every
    phrases = [job.timetable.describe()] if timed or not job.on_start else []
    if job.timezone and job.timetable.calendar_key:
        phrases[0] += f" ({job.timezone})"
    if job.on_start:
        phrases.append("once per boot")
    if job.jitter and timed:
        phrases.append(f"up to {span(job.jitter)} of jitter")
    if not job.enabled:
        phrases.append("disabled")
    return "; ".join(phrases)


def _iso(due: datetime) -> str:
    return due.isoformat(timespec="milliseconds" if due.microsecond else "seconds")


def run(args: argparse.Namespace) -> int:
    gc.disable()
    path, now = job_file(args.config), time.time()
    plan = load_plan(path, to_run=False)
    for name in args.jobs:
        if name not in plan.jobs:
            raise SlotdError(f"no job is named {quoted(name)}{did_you_mean(name, plan.jobs)}")
    jobs = [plan.jobs[name] for name in args.jobs or plan.jobs]
    most = MOST_TIMES // max(len(jobs), 1)
    if not 0 <= args.n <= most:
        raise SlotdError(f"-n must be from 0 to {most:,}")
    start, anchors = float(int(now)), {}
    if args.start is None:
        anchors = _stored_anchors(jobs)
    else:
        zone = _zone(jobs[0].timezone if len(args.jobs) == 1 else plan.timezone)
        start = options.parsed("--from", lambda text: parse_moment(text, now, zone), args.start)

    listed = {}
    for job in jobs:
        every, anchor = anchors.get(job.name, (None, start))
        anchor = anchor if every == job.timetable.every else start
        listed[job.name] = _due_times(job, now if args.start is None else start, anchor, args.n)
    if args.json:
        print(json.dumps({name: [_iso(due) for due in dues] for name, dues in listed.items()}))
        return 0
    lines = []
    for name, dues in listed.items():
        lines.append(f"{name}: {_in_words(plan.jobs[name])}")
        for due in dues:
            distance = f"  {relative(due.timestamp(), now)}" if args.start is None else ""
            lines.append(f"  {due:%a %Y-%m-%d %H:%M:%S %z}{distance}")
    print("\n".join(lines) or "The job file has no jobs.")
    return 0
