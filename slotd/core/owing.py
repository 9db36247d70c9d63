"""How a firing becomes an owed run, or a record of why it did not."""

from slotd.core.admission import Admission
from slotd.core.agenda import Agenda
from slotd.core.book import Book
from slotd.core.plan import Job
from slotd.core.run import Hold, Reason, Run, State, Trigger
from slotd.schedule.timetable import Firings
from slotd.text import plural

NOTICED_LATE = 5.0
DAY = 86400.0
_AWAY = "came due while the machine slept or the daemon was down"


class Owing:
    def __init__(self, book: Book, agenda: Agenda, admission: Admission) -> None:
        self._book = book
        self._agenda = agenda
        self._admission = admission
        self.present_since = book.now  # what came due before this was missed

    def fire(self, job: Job, firings: Firings, trigger: str = Trigger.SCHEDULE) -> None:
        """Account for all of `firings`. At most the latest is owed."""
        book, admission = self._book, self._admission
        count, first, previous, due = firings
        assert first is not None and due is not None
        ready, expires = self._agenda.window(job, due)
        paused = admission.pause_hold(job)
        if not paused and expires is not None and expires <= book.now:
            self._skip_many(job, count, first, due, None)
            return
        if previous is not None:
            self._skip_many(job, count - 1, first, previous, paused)

        run = self._new_run(job, due, ready, trigger)
        run.expires = expires
        if paused:
            mark = book.change_mark(job.name)
            mark.paused_run, mark.paused_due = run.id, due
            admission.skip(run, paused)
            return
        away = due < self.present_since or book.now - due > NOTICED_LATE
        run.missed = run.late = away and trigger == Trigger.SCHEDULE
        if (held := admission.quota_hold(run, job)) and self._comes_again_soon(job, run):
            if (older := admission.owed_by_job.get(job.name)) and not older.by_hand:
                admission.give_up(older, "a newer firing came")
            admission.skip(run, held)
            return
        last = admission.running_by_job.get(job.name)
        if last and last.on_time and job.overlap == "skip" and not run.missed:
            # Neither run's jitter may be what makes them overlap.
            run.overlap_at = max(ready, due + last.ready - last.due)
        self.owe(run)

    def owe(self, run: Run) -> None:
        """Make `run` its job's one waiting run, unless a run by hand is that already."""
        admission = self._admission
        if older := admission.owed_by_job.get(run.job):
            if older.by_hand:
                reason = (admission.hold(older) or Hold(Reason.OVERLAP, "")).reason
                admission.skip(run, Hold(reason, f"merged with run {older.id}, started by hand"))
                return
            run.owed, run.overlap_at = min(run.owed, older.owed), None
            admission.give_up(older, "a newer firing took its place")
        admission.add(run)
        self._book.record(run)
        self.review(run)

    def review(self, run: Run) -> None:
        """Skip a waiting run whose time is up, or else find its place."""
        now, admission = self._book.now, self._admission
        if run.overlap_at is not None and run.overlap_at <= now:
            run.overlap_at = None
            last = admission.running_by_job.get(run.job)
            if last and last.on_time:
                admission.skip(run, Hold(Reason.OVERLAP, "its last run was still going"))
                return
        if run.expires is not None and run.expires <= now and not run.is_guest:
            admission.expire(run)
        else:
            admission.place(run)

    def run_by_hand(self, job: Job, force: bool) -> Run:
        now, admission = self._book.now, self._admission
        run = admission.owed_by_job.get(job.name)
        if run is None:
            run = self._new_run(job, now, now, Trigger.HAND)
            admission.add(run)
        run.by_hand, run.force = True, run.force or force
        run.ready = min(run.ready, now)
        run.expires = run.overlap_at = None
        run.missed = run.late = False
        admission.conditions.forget(job.name)
        self._book.record(run)
        admission.place(run)
        return run

    def catch_up_after_pause(self, job: Job) -> None:
        """Owe again the latest firing that a pause skipped. Its record is taken back."""
        mark = self._book.marks[job.name]
        if mark.paused_run is None or mark.paused_due is None or not job.enabled:
            return
        ready, expires = self._agenda.window(job, mark.paused_due)
        if expires is None or self._book.now < expires:
            due = mark.paused_due
            self.owe(
                Run(mark.paused_run, job.name, due, ready, owed=due, expires=expires, late=True)
            )
        self.forget_paused_firing(job)

    def forget_paused_firing(self, job: Job) -> None:
        if self._book.marks[job.name].paused_run is not None:
            mark = self._book.change_mark(job.name)
            mark.paused_run = mark.paused_due = None

    def next_attempt(self, last: Run, ready: float) -> Run | None:
        """A retry or rerun of `last`, unless its job is gone or has a newer run waiting."""
        job = self._book.plan.jobs.get(last.job)
        if not job or not job.enabled or last.is_guest or last.job in self._admission.owed_by_job:
            return None
        run = self._new_run(job, last.due, ready, last.trigger)
        run.attempt, run.failures = last.attempt + 1, last.failures
        run.owed = ready
        return run

    def _new_run(self, job: Job, due: float, ready: float, trigger: str) -> Run:
        run = Run(self._book.new_run_id(), job.name, due, ready, trigger, owed=due)
        run.group, run.quota, run.slot = job.group, job.quota, job.slot
        return run

    def _skip_many(
        self, job: Job, count: int, first: float, last: float, paused: Hold | None
    ) -> None:
        run = self._new_run(job, last, first, Trigger.SCHEDULE)
        run.count, run.state = count, State.SKIPPED
        missed = Hold(Reason.MISSED, f"{plural(count, 'firing')} {_AWAY}")
        self._admission.skip(run, paused or missed)

    def _comes_again_soon(self, job: Job, run: Run) -> bool:
        every, mark = job.timetable.every, self._book.marks[job.name]
        if every is None or every >= DAY or run.trigger != Trigger.SCHEDULE:
            return False
        return not job.timetable.on_calendar(run.due, self._book.zone_of(job), mark.floor)
