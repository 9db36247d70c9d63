"""Guests: commands that take a slot through `slotctl exec`, perhaps from inside a run."""

from slotd.core.admission import Admission
from slotd.core.book import Book
from slotd.core.capacity import SLOTS, lane_of
from slotd.core.plan import Job
from slotd.core.run import Hold, Reason, Run, State, Trigger


class Guests:
    def __init__(self, book: Book, admission: Admission) -> None:
        self._book = book
        self._admission = admission

    def ask(self, job: Job, group_max: int | None, wait: float, host: int | None) -> Run:
        book, admission = self._book, self._admission
        run = Run(book.new_run_id(), job.name, book.now, book.now, Trigger.EXEC, owed=book.now)
        run.group, run.quota, run.group_max = job.group, job.quota, group_max
        run.expires = book.now + wait
        run.parent = host if host in admission.running else None
        hosts = admission.hosts_of(run)
        run.force = any(host.force for host in hosts)
        admission.guests[run.id] = job
        admission.add(run)
        book.record(run)
        admission.place(run)
        if refusal := self._label_hold(run, hosts) or self._group_pause(run, hosts):
            admission.skip(run, refusal)
        return run

    def turn_away_hopeless(self) -> None:
        """A caller's script is waiting, so a hold that lasts is a skip at once.

        Call after admission, so that even a guest with no time to wait has had its turn.
        """
        admission = self._admission
        for run in self._guests(State.WAITING):
            hold = admission.hold(run)
            breaker = self._book.breaker(run.quota)
            spent = hold and hold.reason == Reason.QUOTA and breaker and breaker.open
            if hold and (spent or hold.reason == Reason.PAUSED):
                admission.skip(run, hold)
            elif run.expires is not None and run.expires <= self._book.now:
                admission.expire(run)
            elif hold and run.parent and self._is_deadlocked(run):
                detail = f"{hold.detail}, and those runs are waiting for this one"
                admission.skip(run, hold._replace(detail=detail))

    def host_ended(self, host: Run) -> None:
        """A guest that outlives its host takes over what it had borrowed."""
        admission = self._admission
        for run in self._guests(State.RUNNING):
            if run.parent == host.id:
                run.parent = host.parent
                admission.capacity.vacate(run)
                if f"inside:{host.id}" in run.resources:
                    run.resources = tuple(dict.fromkeys((*run.resources, *host.resources)))
                    run.slot = SLOTS in run.resources
                admission.capacity.occupy(run)
                self._book.record(run)
        admission.place_all(run for run in self._guests(State.WAITING) if run.parent == host.id)

    def _guests(self, state: State) -> list[Run]:
        admission = self._admission
        runs = admission.waiting if state == State.WAITING else admission.running
        return [runs[run_id] for run_id in admission.guests if run_id in runs]

    def _label_hold(self, run: Run, hosts: list[Run]) -> Hold | None:
        others = [
            *self._guests(State.RUNNING),
            *self._guests(State.WAITING),
            self._admission.running_by_job.get(run.job),
        ]
        for other in others:
            if other and other.job == run.job and other is not run and other not in hosts:
                return Hold(Reason.OVERLAP, f"{run.job} is already held by run {other.id}")
        return None

    def _group_pause(self, run: Run, hosts: list[Run]) -> Hold | None:
        """A host may finish, but may not enter a paused group that it is not part of."""
        pause = self._book.pauses.get("group", run.group)
        if not pause or run.force or any(host.group == run.group for host in hosts):
            return None
        return Hold(Reason.PAUSED, f"{pause.subject} is paused")

    def _is_deadlocked(self, asking: Run) -> bool:
        """Does all that `asking` needs belong to runs whose own guests can never start?"""
        admission = self._admission
        stuck = {run.id: run for run in self._guests(State.WAITING) if run.parent}
        while asking.id in stuck:
            blocked = {host.id for run in stuck.values() for host in admission.hosts_of(run)}
            free = [run for run in stuck.values() if not self._waits_on(run, blocked)]
            if not free:
                return True
            for run in free:
                del stuck[run.id]
        return False

    def _waits_on(self, run: Run, blocked: set[int]) -> bool:
        admission = self._admission
        hosts = admission.hosts_of(run)
        for claim in lane_of(self._book.plan, admission.job_of(run), run, False, hosts).claims:
            staying = sum(r.id in blocked for r in admission.capacity.occupants(claim.resource))
            if claim.cap is not None and staying >= claim.cap:
                return True
        return False
