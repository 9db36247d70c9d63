"""The daemon's state as clients get it. Moments stay numbers; the client words them."""

from __future__ import annotations

import dataclasses
import os
from typing import TYPE_CHECKING, Any

from slotd.core.capacity import SLOTS
from slotd.core.pauses import Pause
from slotd.core.plan import Job
from slotd.core.run import Run, State
from slotd.core.scheduler import Scheduler
from slotd.core.tally import WORRYING_SKIP_RATE
from slotd.daemon.problems import JOB_FILE
from slotd.records import record_of
from slotd.store.database import set_aside_files

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon

View = dict[str, Any]


def run_view(daemon: Daemon, run: Run) -> View:
    view = record_of(run)
    if run.state == State.WAITING:
        view |= {"expires": run.expires, "until": None}
        if hold := daemon.core.admission.hold(run):
            view |= {"reason": hold.reason, "detail": hold.detail, "until": hold.until}
    elif watch := daemon.runner.supervisor.watches.get(run.id):
        view |= {
            "timeout": watch.launch.limits.timeout,
            "stopping": watch.over.is_set(),
            "keeper": watch.launch.keeper.pid,
            "cpu": round(watch.meter.cpu, 3),
            "memory": watch.meter.peak or None,
        }
    return view


def quota_view(core: Scheduler, name: str) -> View:
    breaker = core.book.ledger.breakers[name]
    waiting = core.admission.waiting.values()
    return {
        "name": name,
        "state": breaker.state,
        "until": breaker.until if breaker.open else None,
        "since": breaker.since,
        "by_hand": breaker.by_hand,
        "job": breaker.job,
        "run": breaker.run,
        "line": breaker.line,
        "owed": [run.job for run in waiting if run.quota == name and run.late],
    }


def pause_view(pause: Pause) -> View:
    return dataclasses.asdict(pause) | {"subject": pause.subject}


def job_rows(core: Scheduler) -> list[tuple[object, ...]]:
    """Rows, not objects, as there may be thousands: name, next, enabled, and the last outcome."""
    marks, next_due = core.book.marks, core.agenda.next_due
    return [
        (
            name,
            next_due(name),
            job.enabled,
            m.last_ended,
            m.last_state,
            m.last_reason,
            m.last_exit_code,
        )
        for name, job in core.book.plan.jobs.items()
        for m in (marks[name],)
    ]


def status_view(daemon: Daemon) -> View:
    core, tally = daemon.core, daemon.journal.today()
    plan, admission = core.book.plan, core.admission
    problems = [text for key, text in daemon.problems.current.items() if key != JOB_FILE]
    problems += [
        f"a damaged database was set aside as {path}; its history is not shown, and its pauses"
        " may be lost. Delete or move that file to clear this"
        for path in set_aside_files(daemon.home)
    ]
    problems += [
        f"{name} (pid {pid}) of run {run_id} could not be ended and still runs"
        for run_id, pid, name in daemon.runner.supervisor.survivors()
    ]
    waiting = sorted(admission.waiting.values(), key=lambda run: run.owed)
    used = admission.capacity.in_use(SLOTS)
    return {
        "pid": os.getpid(),
        "now": core.book.now,
        "config": daemon.job_file.path,
        "config_error": daemon.job_file.error,
        "problems": problems,
        "slots": {"total": plan.slots, "used": used, "reserve": plan.reserve},
        "running": [run_view(daemon, run) for run in admission.running.values()],
        "waiting": [run_view(daemon, run) for run in waiting],
        "quotas": [quota_view(core, name) for name in plan.quotas],
        "pauses": [pause_view(pause) for pause in core.book.pauses.all()],
        "today": dataclasses.asdict(tally)
        | {"skip_rate": tally.skip_rate, "worrying": tally.skip_rate > WORRYING_SKIP_RATE},
        "jobs": job_rows(core),
    }


def job_view(daemon: Daemon, job: Job) -> View:
    core = daemon.core
    admission, pause = core.admission, core.book.pauses.covering(job.name, job.group)
    running, waiting = admission.running_by_job.get(job.name), admission.owed_by_job.get(job.name)
    after_pause = None
    if pause and pause.until and job.enabled:
        after_pause = core.agenda.due_after(job, pause.until - 0.001)
    return {
        "name": job.name,
        "now": core.book.now,
        "description": job.description,
        "enabled": job.enabled,
        "on_start": job.on_start,
        "schedule": job.timetable.describe(),
        "timezone": job.timezone,
        "jitter": job.jitter,
        "next": core.agenda.next_due(job.name),
        "next_after_pause": after_pause,
        "failure_streak": core.book.marks[job.name].failure_streak,
        "running": running and run_view(daemon, running),
        "waiting": waiting and run_view(daemon, waiting),
        "pause": pause and pause_view(pause),
        "quota": job.quota and quota_view(core, job.quota),
        "config_error": daemon.job_file.error,
    }
