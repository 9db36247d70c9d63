"""What follows from the end of a run: a retry, a tripped or closed quota, a rerun."""

from slotd.core.admission import Admission
from slotd.core.book import Book
from slotd.core.guests import Guests
from slotd.core.memory import Span
from slotd.core.owing import Owing
from slotd.core.run import Outcome, Run, State

SHORT_RUN = 60.0
LONGEST_RETRY_DELAY = 366 * 86400.0


class Outcomes:
    def __init__(self, book: Book, admission: Admission, owing: Owing, guests: Guests) -> None:
        self._book = book
        self._admission = admission
        self._owing = owing
        self._guests = guests

    def finish(self, run: Run, outcome: Outcome) -> None:
        admission = self._admission
        run.reason, run.detail = outcome.reason, outcome.detail
        run.exit_code, run.signal = outcome.exit_code, outcome.signal
        run.cpu, run.memory, run.logged = outcome.cpu, outcome.memory, outcome.logged
        admission.end(run, outcome.state, outcome.ended)
        self._guests.host_ended(run)
        breaker = self._book.breaker(run.quota)
        if run.state == State.LIMITED:
            self._trip(run, outcome)
            self._rerun(run)
        elif run.state in (State.FAILED, State.TIMEOUT):
            self._retry(run, outcome.ended)
        elif run.state == State.OK and breaker and breaker.closed_by_success(run.trips_seen):
            self.close_quota(str(run.quota))
        if owed := admission.owed_by_job.get(run.job):
            if not run.is_guest:
                owed.overlap_at = None
            admission.place(owed)

    def open_quota(self, name: str, seconds: float | None, caller: Run | None) -> None:
        book = self._book
        breaker = book.ledger.breakers[name]
        if breaker.closed:
            book.effects.quota_changes.append(name)
        breaker.open_by_hand(book.plan.quotas[name], book.now, seconds)
        breaker.job, breaker.run = (caller.job, caller.id) if caller else (None, None)
        breaker.line = None
        self._admission.quota_changed(name)

    def close_quota(self, name: str) -> None:
        book = self._book
        breaker = book.ledger.breakers[name]
        if not breaker.closed:
            book.effects.spans.append(Span("quota", name, breaker.since or book.now, book.now))
            book.effects.quota_changes.append(name)
            breaker.close()
            self._admission.quota_changed(name)

    def _trip(self, run: Run, outcome: Outcome) -> None:
        book, breaker = self._book, self._book.breaker(run.quota)
        if breaker is None or run.quota is None:
            return
        if breaker.closed:
            book.effects.quota_changes.append(run.quota)
        trips = breaker.trips
        # The hold counts from the run's end, which the daemon may learn of much later.
        ended = min(outcome.ended, book.now)
        breaker.trip(book.plan.quotas[run.quota], ended, outcome.reset, run.trips_seen)
        if breaker.trips != trips:
            breaker.job, breaker.run, breaker.line = run.job, run.id, outcome.detail
        breaker.advance(book.now)
        self._admission.quota_changed(run.quota)

    def _rerun(self, limited: Run) -> None:
        book = self._book
        job = book.plan.jobs.get(limited.job)
        if job is None or limited.is_guest:
            return
        slow = (limited.ended or 0) - (limited.started or 0) > SHORT_RUN
        book.change_mark(job.name).slow_to_limit = slow
        if job.rerun_limited is False or (job.rerun_limited is None and slow):
            why = (
                "rerun_limited is off" if job.rerun_limited is False else "it may have had effects"
            )
            limited.detail = f"{limited.detail or 'limit reached'} (not run again: {why})"
            book.effects.not_rerun.append(limited)
        elif rerun := self._owing.next_attempt(limited, min(limited.ready, book.now)):
            rerun.late, rerun.expires, rerun.by_hand = True, limited.expires, limited.by_hand
            # A job that is limited again and again goes to the back, so the others get through.
            first_time = limited.attempt == limited.failures + 1
            rerun.owed = limited.owed if first_time else book.now
            self._owing.owe(rerun)

    def _retry(self, failed: Run, ended: float) -> None:
        job = self._book.plan.jobs.get(failed.job)
        if job is None or failed.failures >= job.retries:
            return
        delay = min(job.retry_delay * 2.0 ** min(failed.failures, 60), LONGEST_RETRY_DELAY)
        if retry := self._owing.next_attempt(failed, min(ended, self._book.now) + delay):
            retry.failures += 1
            self._owing.owe(retry)
