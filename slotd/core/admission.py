"""Every unfinished run, and the one rule that decides which of them starts.

A waiting run is in one of two places. If something of its own holds it (a pause, an open quota,
its last run, a delay, a condition) it is set aside until that changes. Otherwise it is in the
queue, and lacks only room. Whoever changes what a hold depends on calls `place` again.
"""

from collections.abc import Iterable

from slotd.core.book import Book
from slotd.core.capacity import SLOTS, Capacity, group_of, lane_of, locks_of
from slotd.core.conditions import Conditions
from slotd.core.heap import Heap
from slotd.core.plan import Job
from slotd.core.queue import Entry, Queue, Rank
from slotd.core.run import Hold, Reason, Run, State
from slotd.text import span

ON_TIME = 1.0
_FAILURES = (State.FAILED, State.TIMEOUT, State.LOST)


class Admission:
    def __init__(self, book: Book) -> None:
        self._book = book
        self.waiting: dict[int, Run] = {}
        self.running: dict[int, Run] = {}
        self.owed_by_job: dict[str, Run] = {}
        self.running_by_job: dict[str, Run] = {}
        self.guests: dict[int, Job] = {}  # what each unfinished guest asked for
        self.capacity = Capacity(book.ledger.last_starts)
        self.conditions = Conditions()
        self.alarms: Heap[int, float] = Heap()  # when each waiting run needs another look
        self.stoppage: Hold | None = None  # while set, the driver cannot start anything
        self.scheduled_from = self.missed_from = float("-inf")  # the ends of the wake delay
        self._queue = Queue(self.capacity)
        self._placed: dict[int, Run] = {}  # since the last admission; their reasons are stale

    @property
    def queued(self) -> int:
        """How many runs lack only room."""
        return len(self._queue)

    def job_of(self, run: Run) -> Job:
        return self.guests[run.id] if run.is_guest else self._book.plan.jobs[run.job]

    def hosts_of(self, run: Run) -> list[Run]:
        """The runs that a guest was called inside, innermost first."""
        hosts = []
        while run.parent in self.running:
            run = self.running[run.parent]
            hosts.append(run)
        return hosts

    def add(self, run: Run) -> None:
        """Take in a waiting or running run. A waiting one must be placed next."""
        if run.state == State.RUNNING:
            self.running[run.id] = run
            self.capacity.occupy(run)
        else:
            self.waiting[run.id] = run
        if not run.is_guest:
            by_job = self.running_by_job if run.state == State.RUNNING else self.owed_by_job
            by_job[run.job] = run

    def remove(self, run: Run) -> None:
        if self.running.pop(run.id, None):
            self.capacity.vacate(run)
        elif self.waiting.pop(run.id, None):
            self._queue.remove(run)
            self.alarms.set(run.id, None)
            self._placed.pop(run.id, None)
        for by_job in (self.owed_by_job, self.running_by_job):
            if by_job.get(run.job) is run:
                del by_job[run.job]

    def end(self, run: Run, state: str, ended: float) -> None:
        """Give `run` its one outcome."""
        book = self._book
        self.remove(run)
        self.guests.pop(run.id, None)
        run.state, run.ended = state, ended
        book.record(run)
        book.effects.ended.append(run)
        if not run.is_guest and run.job in book.marks:
            mark = book.change_mark(run.job)
            mark.last_state, mark.last_reason = state, run.reason
            mark.last_exit_code, mark.last_ended = run.exit_code, round(ended, 3)
            if state == State.OK or state in _FAILURES:
                mark.failure_streak = 0 if state == State.OK else mark.failure_streak + 1

    def skip(self, run: Run, hold: Hold) -> None:
        self._note_hold(run, hold)
        self.end(run, State.SKIPPED, self._book.now)

    def give_up(self, run: Run, why: str) -> None:
        """Skip a waiting run, with what last held it as the reason."""
        hold = self.hold(run) or Hold(run.reason or Reason.MISSED, run.detail or "")
        self.skip(run, hold._replace(detail=f"{why}: {hold.detail}" if hold.detail else why))

    def expire(self, run: Run) -> None:
        self.give_up(run, f"not started within {span((run.expires or 0) - run.ready)}")

    def place(self, run: Run) -> None:
        book, job = self._book, self.job_of(run)
        run.group, run.quota, run.slot = job.group, job.quota, job.slot
        self._placed[run.id] = run
        if self._meets_breaker(run) and book.now >= run.ready:
            run.late = True
        hold = self._own_hold(run, job)
        look_again = hold.until if hold else None
        if hold is None and not run.force:
            look_again = self.conditions.next_check(run, job)
            if look_again is not None and look_again <= book.now:
                self.conditions.begin_check(job.name)
                book.effects.checks.append(job)
                look_again = None
            hold = self.conditions.hold(run, job, book.now)
        if hold:
            self._queue.remove(run)
        else:
            self._queue.add(self._entry(run, job))
        alarms = (at for at in (look_again, run.expires, run.overlap_at) if at is not None)
        self.alarms.set(run.id, min(alarms, default=None))

    def place_all(self, runs: Iterable[Run] | None = None) -> None:
        for run in list(self.waiting.values() if runs is None else runs):
            self.place(run)

    def quota_changed(self, quota: str) -> None:
        self._book.ledger_changed()
        self.place_all(run for run in self.waiting.values() if run.quota == quota)

    def hold(self, run: Run) -> Hold | None:
        """What keeps a waiting run from starting now."""
        now, job = self._book.now, self.job_of(run)
        hold = self._own_hold(run, job)
        if hold is None and not run.force:
            hold = self.conditions.hold(run, job, now)
        if hold is None:
            entry = self._queue.get(run) or self._entry(run, job)
            hold = self.capacity.hold(entry.lane, entry.locks, now) or self.stoppage
        return hold

    def quota_hold(self, run: Run, job: Job) -> Hold | None:
        breaker = self._book.breaker(job.quota)
        if breaker is None or not breaker.open or not self._meets_breaker(run):
            return None
        if breaker.early_probe_due and self._would_be_rerun(run, job):
            return None
        return Hold(Reason.QUOTA, f"quota {job.quota} is open", breaker.until)

    def pause_hold(self, job: Job) -> Hold | None:
        pause = self._book.pauses.covering(job.name, job.group)
        if pause is None:
            return None
        note = f" ({pause.note})" if pause.note else ""
        return Hold(Reason.PAUSED, f"{pause.subject} is paused{note}", pause.until)

    def admit(self) -> float | None:
        """Start all that can start. Returns when a stagger will let more in."""
        while not self.stoppage and (entry := self._queue.next(self._book.now)):
            self._start(entry)
        placed, self._placed = self._placed, {}
        for run in placed.values():
            hold = self.hold(run)
            if hold and (hold.reason, hold.detail) != (run.reason, run.detail):
                self._note_hold(run, hold)
                self._book.record(run)
        return None if self.stoppage else self._queue.stagger_ends

    def _note_hold(self, run: Run, hold: Hold) -> None:
        if hold.reason == Reason.QUOTA and run.reason != Reason.QUOTA:
            self._book.effects.quota_held.append(run)
        run.reason, run.detail, run.usage = hold.reason, hold.detail, hold.usage

    def _own_hold(self, run: Run, job: Job) -> Hold | None:
        book = self._book
        # A pause lets running jobs finish, and with them what they pass to `slotctl exec`.
        finishing = run.parent in self.running
        if not run.force and not finishing and (hold := self.pause_hold(job)):
            return hold
        if hold := self.quota_hold(run, job):
            return hold
        if not run.is_guest and run.job in self.running_by_job:
            return Hold(Reason.OVERLAP, "its last run is still going")
        if book.now < run.ready:
            if run.attempt > 1:
                return Hold(Reason.RETRY, f"attempt {run.attempt} waits for retry_delay", run.ready)
            return Hold(Reason.JITTER, f"jitter adds {span(run.ready - run.due)}", run.ready)
        delay_ends = self.missed_from if run.missed else self.scheduled_from
        if book.now < delay_ends and not run.by_hand and not run.is_guest:
            return Hold(Reason.MISSED, "waiting for wake_delay after sleep or downtime", delay_ends)
        return None

    def _meets_breaker(self, run: Run) -> bool:
        breaker = self._book.breaker(run.quota)
        if breaker is None or breaker.closed or run.force:
            return False
        probe = f"probe:{run.quota}"
        return not any(host.force or probe in host.resources for host in self.hosts_of(run))

    def _would_be_rerun(self, run: Run, job: Job) -> bool:
        if run.is_guest:
            return False
        if job.rerun_limited is None:
            return not self._book.marks[job.name].slow_to_limit
        return job.rerun_limited

    def _entry(self, run: Run, job: Job) -> Entry:
        plan, mark = self._book.plan, self._book.marks.get(run.job)
        probing = self._meets_breaker(run)
        rank = Rank(
            mark.last_probed if mark and probing else 0.0,
            not group_of(plan, job).reserved,
            -job.priority,
            run.owed,
            mark.last_started if mark else 0.0,
            run.id,
        )
        return Entry(run, lane_of(plan, job, run, probing, self.hosts_of(run)), locks_of(job), rank)

    def _start(self, entry: Entry) -> None:
        book, run, lane = self._book, entry.run, entry.lane
        job = self.job_of(run)
        self.remove(run)
        run.state, run.started = State.RUNNING, book.now
        run.held_by, run.reason, run.detail, run.usage = run.reason, None, None, None
        run.on_time = run.attempt == 1 and not run.late and book.now - run.ready <= ON_TIME
        run.resources = tuple(dict.fromkeys(c.resource for c in (*lane.claims, *entry.locks)))
        run.slot = SLOTS in run.resources
        self.add(run)
        book.record(run)
        book.effects.starts.append((run, job))
        if lane.staggers:
            self.capacity.note_start(lane, book.now)
            book.ledger_changed()
        if not run.is_guest:
            mark = book.change_mark(run.job)
            mark.last_started, mark.paused_run, mark.paused_due = book.now, None, None
            if lane.probes:
                mark.last_probed = book.now
        if breaker := book.breaker(run.quota):
            run.trips_seen = breaker.trips
            if lane.probes and breaker.open:
                breaker.probe_started(book.now)
                self.quota_changed(lane.probes)
