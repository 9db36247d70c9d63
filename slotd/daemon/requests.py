"""What clients may ask. Each public coroutine is one operation, checked against its annotations."""

from __future__ import annotations

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Callable, Collection
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, ValidationError, validate_call

from slotd.core.pauses import Pause, Scope
from slotd.core.plan import Command, Job
from slotd.core.run import Run, State
from slotd.daemon import views
from slotd.daemon.guests import CallersReport, caller_of, guest_limits
from slotd.daemon.views import View
from slotd.errors import SlotdError
from slotd.store.history import History
from slotd.text import did_you_mean, listing

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon

RELOAD_PATIENCE = 10.0
MOST_LONG_WAITS = 48
Seconds = Annotated[float, Field(ge=0, le=1e10)]
Number = Annotated[int, Field(ge=1, lt=2**31)]
RunId = Annotated[int, Field(gt=-(2**62), lt=2**62)]
Label = Annotated[str, Field(pattern=r"^[^\s\x00-\x1f\x7f-\x9f]{1,200}$")]
_OPERATIONS = (
    *("ping", "status", "job", "names", "waiting", "reload", "pause", "resume", "run", "cancel"),
    *("wait", "quota_open", "quota_close", "borrow", "give_back", "doctor"),
)
_PART_OF_A_COMMAND = ("wait", "give_back", "reload")  # these do not wait for an edit to settle


def _known(kind: str, name: str, names: Collection[str]) -> str:
    if name not in names:
        raise SlotdError(f"there is no {kind} '{name[:200]}'{did_you_mean(name, names)}")
    return name


class Requests:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._checked: dict[str, Callable[..., Awaitable[object]]] = {}
        self._long_waits = 0

    async def answer(self, request: dict[str, Any]) -> object:
        op = _known("operation", str(request.pop("op", "")), _OPERATIONS)
        if op not in _PART_OF_A_COMMAND and (loading := self._daemon.job_file.notice_edit()):
            await asyncio.wait([loading], timeout=RELOAD_PATIENCE)
        self._daemon.flush()
        if op not in self._checked:
            self._checked[op] = validate_call(getattr(self, op))
        try:
            return await self._checked[op](**request)
        except ValidationError as invalid:
            problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in invalid.errors()[:5])
            raise SlotdError("; ".join(problems)) from None

    async def ping(self) -> View:
        job_file = self._daemon.job_file
        return {"pid": os.getpid(), "config": job_file.path, "config_error": job_file.error}

    async def status(self) -> View:
        return views.status_view(self._daemon)

    async def job(self, name: str) -> View:
        return views.job_view(self._daemon, self._job(name))

    async def names(self) -> View:
        plan = self._daemon.core.book.plan
        return {"jobs": list(plan.jobs), "groups": list(plan.groups), "quotas": list(plan.quotas)}

    async def waiting(self, runs: list[RunId]) -> list[View]:
        """What holds these runs now, which may have changed since they were stored."""
        waiting = self._daemon.core.admission.waiting
        return [views.run_view(self._daemon, waiting[n]) for n in runs if n in waiting]

    async def reload(self) -> View:
        job_file = self._daemon.job_file
        await job_file.load()
        if job_file.error:
            raise SlotdError(f"{job_file.error}\nthe last good job file stays in force")
        self._store()
        return {"config": job_file.path, "jobs": len(job_file.plan.jobs)}

    async def pause(
        self,
        jobs: list[str],
        groups: list[str],
        until: Seconds | None = None,
        seconds: Seconds | None = None,
        note: Annotated[str, Field(max_length=1000)] | None = None,
        catch_up: bool = False,
    ) -> View:
        core = self._daemon.change()
        now = core.book.now
        until = until if seconds is None else now + seconds
        if until is not None and until <= now:
            raise SlotdError("that pause would have ended already")
        pauses = [Pause(*s, now, until, note, catch_up) for s in self._subjects(jobs, groups)]
        core.pause(pauses)
        self._store()
        paused = {job.name for pause in pauses for job in core.jobs_under(pause)}
        dues = [(due, name) for name in paused if (due := core.agenda.next_due(name))]
        first = min(dues, default=None)
        return {
            "now": now,
            "pauses": [views.pause_view(pause) for pause in pauses],
            "first_skipped": first if first and (until is None or first[0] < until) else None,
            "running": [name for name in core.admission.running_by_job if name in paused],
        }

    async def resume(self, jobs: list[str], groups: list[str], catch_up: bool = False) -> View:
        core = self._daemon.change()
        pauses, subjects = core.book.pauses, self._subjects(jobs, groups)
        named = [pause for subject in subjects if (pause := pauses.get(*subject))]
        ending = named if jobs or groups else pauses.all()
        before = set(core.admission.waiting)
        core.resume(ending, catch_up)
        caught_up = [run.job for run in core.admission.waiting.values() if run.id not in before]
        wider = [pauses.covering(name, self._group_of(name)) for name in jobs]
        wider += [pauses.get("all", None)]
        still = {pause.subject: views.pause_view(pause) for pause in wider if pause}
        if still and not ending:
            raise SlotdError(
                f"{listing([*jobs, *groups])} has no pause of its own, but {listing(still)} is"
                " paused; resume that, or use `slotctl run --force` for one run"
            )
        self._store()
        ended = [views.pause_view(pause) for pause in ending]
        return {"resumed": ended, "caught_up": caught_up, "still_paused": list(still.values())}

    async def run(self, jobs: list[str], force: bool = False) -> list[View]:
        chosen = [self._job(name) for name in dict.fromkeys(jobs)]
        for job in chosen:
            if not job.enabled and not force:
                raise SlotdError(f"{job.name} is disabled; enable it, or add --force")
        core = self._daemon.change()
        runs = [core.run_by_hand(job, force) for job in chosen]
        self._store()
        return [views.run_view(self._daemon, run) for run in runs]

    async def cancel(self, jobs: list[str]) -> list[View]:
        core = self._daemon.change()
        unfinished = [*core.admission.waiting.values(), *core.admission.running.values()]
        names = {*core.book.plan.jobs, *(run.job for run in unfinished)}
        wanted = {_known("job", name, names) for name in jobs}
        runs = [run for run in unfinished if run.job in wanted]
        if not runs:
            raise SlotdError(f"{listing(jobs)} is neither running nor waiting")
        for run in runs:
            if run.state == State.WAITING:
                core.cancel(run)
            else:
                self._daemon.runner.cancel(run)
        self._store()
        return [views.run_view(self._daemon, run) for run in runs]

    async def wait(
        self, run: RunId, state: str, seconds: Annotated[float, Field(ge=0, le=20)]
    ) -> View:
        """The run, as soon as it has left `state`, or else after `seconds`."""
        found = self._unfinished(run)
        if found and found.state == state and self._long_waits < MOST_LONG_WAITS:
            self._long_waits += 1
            try:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._daemon.left_state(found, state), seconds)
            finally:
                self._long_waits -= 1
        return self._view(found) if found else self._stored(run)

    async def quota_open(
        self, name: str, seconds: Seconds | None = None, run: RunId | None = None
    ) -> View:
        core = self._daemon.change()
        caller = core.admission.running.get(run or 0)
        core.open_quota(_known("quota", name, core.book.plan.quotas), seconds, caller)
        watch = self._daemon.runner.supervisor.watches.get(run or 0)
        if caller and watch and caller.quota == name:
            watch.launch.opened_quota = True
            self._daemon.runner.store(watch.launch)
        self._store()
        return views.quota_view(core, name)

    async def quota_close(self, name: str) -> View:
        core = self._daemon.change()
        core.close_quota(_known("quota", name, core.book.plan.quotas))
        view = views.quota_view(core, name)
        self._store()
        return view

    async def borrow(
        self,
        label: Label,
        caller: Number,
        keeper: Number,
        wait: Seconds,
        timeout: Seconds | None = None,
        group: Label | None = None,
        group_max: Number | None = None,
        quota: str | None = None,
        host: RunId | None = None,
    ) -> View:
        guests, asking = self._daemon.guests, caller_of(caller, keeper)
        if quota is not None:
            _known("quota", quota, self._daemon.core.book.plan.quotas)
        inside = guests.host_of(asking, host)
        job = Job(label, Command((), "/"), guest_limits(timeout, inside), group=group, quota=quota)
        run = guests.ask(job, asking, wait, group_max, inside)
        self._daemon.flush()
        return self._view(run)

    async def give_back(self, run: RunId, report: CallersReport) -> View:
        """A caller says that its command has ended, which spares the wait for a poll."""
        self._daemon.guests.give_back(run, report)
        return await self.wait(run, State.RUNNING, 20)

    async def doctor(self, notify: bool = False) -> View:
        from slotd.daemon.doctor import examine

        return await examine(self._daemon, notify)

    def _view(self, run: Run) -> View:
        order = self._daemon.guests.order(run) if run.is_guest else None
        return views.run_view(self._daemon, run) | {"order": order}

    def _stored(self, run_id: int) -> View:
        if staged := self._daemon.store.staged.runs.get(run_id):
            return self._view(staged)
        with History(self._daemon.home) as history:
            record = history.run(run_id)
        if record is None:
            raise SlotdError(f"there is no run {run_id}")
        return record

    def _unfinished(self, run_id: int) -> Run | None:
        admission = self._daemon.core.admission
        return admission.waiting.get(run_id) or admission.running.get(run_id)

    def _job(self, name: str) -> Job:
        jobs = self._daemon.core.book.plan.jobs
        return jobs[_known("job", name, jobs)]

    def _group_of(self, name: str) -> str | None:
        job = self._daemon.core.book.plan.jobs.get(name)
        return job.group if job else None

    def _subjects(self, jobs: list[str], groups: list[str]) -> list[tuple[Scope, str | None]]:
        book = self._daemon.core.book
        # What is paused can be resumed, even if it has left the job file.
        known: dict[Scope, set[str]] = {"job": {*book.plan.jobs}, "group": {*book.plan.groups}}
        for pause in book.pauses.all():
            known.get(pause.scope, set()).add(str(pause.name))
        subjects: list[tuple[Scope, str | None]] = []
        subjects += [("job", _known("job", name, known["job"])) for name in jobs]
        subjects += [("group", _known("group", name, known["group"])) for name in groups]
        return list(dict.fromkeys(subjects)) or [("all", None)]

    def _store(self) -> None:
        """A client is told "done" only for what would survive a crash."""
        if failure := self._daemon.flush():
            raise SlotdError(f"that is in force, but a restart would lose it: {failure}")
