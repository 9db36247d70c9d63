"""The core's face. A driver calls `advance` with the time, reports events, then calls `step`.

What always holds after `step`:
- no cap is exceeded by a start, and nothing that could start is left waiting;
- a job has at most one waiting and one running run;
- every firing up to now is in exactly one first-attempt record.
"""

import math
from datetime import tzinfo

from slotd.core.admission import Admission
from slotd.core.agenda import Agenda
from slotd.core.book import Book
from slotd.core.breaker import Breaker
from slotd.core.guests import Guests
from slotd.core.memory import Effects, Memory, Span
from slotd.core.outcomes import Outcomes
from slotd.core.owing import DAY, Owing
from slotd.core.pauses import Pause
from slotd.core.plan import Command, Job, Plan
from slotd.core.run import Hold, Outcome, Reason, Run, State, Trigger
from slotd.schedule.timetable import Firings
from slotd.schedule.zones import zone_name, zone_named


class Scheduler:
    def __init__(
        self, plan: Plan, zone: tzinfo, now: float, boot: str = "", memory: Memory | None = None
    ) -> None:
        """Take up where `memory` left off. `advance` then settles what was missed since."""
        memory = memory or Memory()
        # Missed firings belong to the zone that was last seen; `set_zone` moves on from it.
        known_zone = zone_named(memory.ledger.zone) if memory.ledger.zone else zone
        self.book = book = Book(Plan(), known_zone, boot, now, memory)
        self.agenda = Agenda(book)
        self.admission = Admission(book)
        self._owing = Owing(book, self.agenda, self.admission)
        self._guests = Guests(book, self.admission)
        self._outcomes = Outcomes(book, self.admission, self._owing, self._guests)
        self._newcomers: list[Job] = []  # whose `on_start` is still to be looked at
        self._horizon = max([now, *(mark.cursor for mark in memory.marks.values())])
        if memory.ledger.zone is None:
            memory.ledger.zone = zone_name(zone)
            book.ledger_changed()

        for run in memory.unfinished:
            run.overlap_at = None  # the run that it was behind may have ended since
            run.late = run.late or (run.reason == Reason.JITTER and run.ready < now)
            self.admission.add(run)
            if run.is_guest:
                self.admission.guests[run.id] = Job(run.job, Command((), "/"))
                if run.state == State.WAITING:
                    self.admission.skip(run, Hold(Reason.MISSED, "the daemon stopped meanwhile"))
        self.admission.missed_from = now + plan.wake_delay
        self.configure(plan)

    def advance(self, now: float) -> None:
        book, admission = self.book, self.admission
        stepped_back, book.now = book.now - now, now
        if stepped_back > 0 or self._horizon - now > DAY:
            self._clock_set_back(max(stepped_back, 0.0))
        self._horizon = max(self._horizon, now)
        for name, breaker in book.ledger.breakers.items():
            if breaker.advance(now):
                admission.quota_changed(name)
        for run_id in list(admission.alarms.take_up_to(now)):
            self._owing.review(admission.waiting[run_id])
        # A firing is judged by the pauses in force when it was due, however late it is noticed.
        while (pause := book.pauses.first_to_end()) and pause.until and pause.until <= now:
            self._fire(math.nextafter(pause.until, 0))
            self._end_pauses([pause], catch_up=False, at=pause.until)
        self._fire(now)

    def take_past_edit(self, plan: Plan, edited: float) -> None:
        """Call first of all: a schedule that `plan` changes was in force only until `edited`."""
        for name, old in self.book.plan.jobs.items():
            new = plan.jobs.get(name)
            same_times = new and (new.timetable, new.timezone) == (old.timetable, old.timezone)
            if not (new and new.enabled and same_times):
                self.agenda.ends[name] = edited
        self.advance(self.book.now)
        self.agenda.ends.clear()
        self.configure(plan)

    def step(self) -> Effects:
        """Start what can start, and hand over all that has happened since the last step."""
        book, admission = self.book, self.admission
        for job in self._newcomers:
            if book.plan.jobs.get(job.name) is job and self.agenda.starts_this_boot(job):
                self._fire_now(job, Trigger.START)
        self._newcomers.clear()
        stagger_ends = admission.admit()
        self._guests.turn_away_hopeless()
        alarm, pause = admission.alarms.first(), book.pauses.first_to_end()
        moments = (
            stagger_ends,
            self.agenda.earliest_due(),
            alarm[0] if alarm else None,
            pause.until if pause else None,
            *(breaker.next_change() for breaker in book.ledger.breakers.values()),
        )
        book.effects.wake_at = min((at for at in moments if at is not None), default=None)
        return book.take_effects()

    def configure(self, plan: Plan) -> None:
        book, admission = self.book, self.admission
        for name in book.ledger.breakers.keys() - plan.quotas.keys():
            del book.ledger.breakers[name]
            book.ledger_changed()
        for name in plan.quotas:
            book.ledger.breakers.setdefault(name, Breaker())
        old_jobs, book.plan = book.plan.jobs, plan
        for name in self.agenda.forget_long_removed():
            if pause := book.pauses.get("job", name):
                book.pauses.remove(pause)
                book.ledger_changed()
        for name, job in plan.jobs.items():
            if old_jobs.get(name) is not job:
                self.agenda.enter(job)
                admission.conditions.forget(name)
                if job.on_start:
                    self._newcomers.append(job)
        for run in list(admission.owed_by_job.values()):
            if gone := self._gone(run):
                admission.skip(run, gone)
            elif old_jobs and old_jobs[run.job] is not plan.jobs[run.job]:
                self._take_new_window(run)
        for run in list(admission.waiting.values()):
            self._owing.review(run)

    def set_zone(self, zone: tzinfo) -> None:
        book = self.book
        if book.ledger.zone != zone_name(zone):
            book.ledger.zone = zone_name(zone)
            book.ledger_changed()
            for job in self.agenda.change_zone(zone):
                self._fire_now(job, Trigger.SCHEDULE, missed=True)

    def woke(self, now: float, asleep_since: float | None = None) -> None:
        """The machine slept until `now`, or its clock jumped there. Call before `advance`."""
        book, admission = self.book, self.admission
        if asleep_since is not None:
            book.effects.spans.append(Span("sleep", "", asleep_since, now))
        self._owing.present_since = now
        admission.scheduled_from = admission.missed_from = now + book.plan.wake_delay
        admission.conditions.forget()
        for run in admission.running.values():
            run.on_time = False
            book.record(run)
        for run in admission.waiting.values():
            run.late = run.late or (run.ready < now and not run.by_hand)
            admission.alarms.set(run.id, now)

    def finished(self, run: Run, outcome: Outcome) -> None:
        self._outcomes.finish(run, outcome)

    def never_started(self, run: Run, hold: Hold) -> None:
        """The gate of a started run stayed shut, so the same attempt is owed again."""
        admission = self.admission
        admission.remove(run)
        run.state, run.started, run.resources = State.WAITING, None, ()
        run.reason, run.detail = hold.reason, hold.detail
        newer = admission.owed_by_job.get(run.job)
        if run.is_guest:
            admission.skip(run, hold)
        elif gone := self._gone(run):
            admission.skip(run, gone)
        elif newer:
            newer.owed, newer.overlap_at = min(newer.owed, run.owed), None
            admission.skip(run, hold._replace(detail=f"a newer run took its place: {hold.detail}"))
            admission.place(newer)
            if run.by_hand:  # it was promised never to expire
                self._owing.run_by_hand(self.book.plan.jobs[run.job], run.force)
        else:
            if hold.reason == Reason.PROFILE_IN_USE:
                admission.conditions.answer(run.job, hold, self.book.now)
            self._owing.owe(run)

    def checked(self, job: str, unmet: Hold | None) -> None:
        self.admission.conditions.answer(job, unmet, self.book.now)
        if run := self.admission.owed_by_job.get(job):
            self.admission.place(run)

    def set_stoppage(self, hold: Hold | None) -> None:
        """Start nothing until this is called with None."""
        self.admission.stoppage = hold

    def run_by_hand(self, job: Job, force: bool = False) -> Run:
        return self._owing.run_by_hand(job, force)

    def ask_as_guest(
        self, job: Job, wait: float, group_max: int | None = None, host: int | None = None
    ) -> Run:
        return self._guests.ask(job, group_max, wait, host)

    def cancel(self, waiting: Run, detail: str = "cancelled before it started") -> None:
        waiting.reason, waiting.detail = None, detail
        self.admission.end(waiting, State.CANCELLED, self.book.now)

    def pause(self, pauses: list[Pause]) -> None:
        for pause in pauses:
            self.book.pauses.add(pause)
        self.book.ledger_changed()
        self.admission.place_all()

    def resume(self, pauses: list[Pause], catch_up: bool = False) -> None:
        self._end_pauses(pauses, catch_up, self.book.now)

    def open_quota(self, name: str, seconds: float | None = None, by: Run | None = None) -> None:
        self._outcomes.open_quota(name, seconds, by)

    def close_quota(self, name: str) -> None:
        self._outcomes.close_quota(name)

    def jobs_under(self, pause: Pause) -> list[Job]:
        jobs = self.book.plan.jobs
        if pause.scope == "job":
            return [jobs[pause.name]] if pause.name and pause.name in jobs else []
        return [job for job in jobs.values() if pause.scope == "all" or job.group == pause.name]

    def _fire(self, until: float) -> None:
        for job, firings in self.agenda.take_firings(until):
            self._owing.fire(job, firings)

    def _fire_now(self, job: Job, trigger: Trigger, missed: bool = False) -> None:
        now = self.book.now
        if missed:
            self._owing.present_since = math.nextafter(now, math.inf)
        self._owing.fire(job, Firings(1, now, None, now), trigger)

    def _end_pauses(self, pauses: list[Pause], catch_up: bool, at: float) -> None:
        book = self.book
        for pause in pauses:
            book.pauses.remove(pause)
            book.effects.spans.append(Span("pause", pause.subject, pause.since, at))
        book.ledger_changed()
        for pause in sorted(pauses, key=lambda pause: not pause.catch_up):
            for job in self.jobs_under(pause):
                if catch_up or pause.catch_up:
                    self._owing.catch_up_after_pause(job)
                elif not book.pauses.covering(job.name, job.group):
                    self._owing.forget_paused_firing(job)
        self.admission.place_all()

    def _gone(self, run: Run) -> Hold | None:
        job = self.book.plan.jobs.get(run.job)
        if job is None:
            return Hold(Reason.REMOVED, "the job was removed from the job file")
        return None if job.enabled or run.force else Hold(Reason.DISABLED, "the job was disabled")

    def _take_new_window(self, run: Run) -> None:
        if not run.by_hand and run.failures == 0:
            ready, run.expires = self.agenda.window(self.book.plan.jobs[run.job], run.due)
            run.ready = ready if run.attempt == 1 else run.ready
            self.book.record(run)

    def _clock_set_back(self, seconds: float) -> None:
        """Keep delays as long as they were meant to be. Due times are not fired again."""
        book, admission = self.book, self.admission
        admission.scheduled_from -= seconds
        admission.missed_from -= seconds
        self._owing.present_since = min(self._owing.present_since, book.now)
        admission.conditions.forget()
        for name, moment in book.ledger.last_starts.items():
            book.ledger.last_starts[name] = min(moment - seconds, book.now)
        for run in admission.waiting.values():
            run.ready -= seconds
            run.expires = None if run.expires is None else run.expires - seconds
            book.record(run)
        if (far := self._horizon - book.now) > DAY:
            self._horizon = book.now
            self.agenda.resume_from_now()
            holds: list[Pause | Breaker] = [*book.pauses.all(), *book.ledger.breakers.values()]
            for held in holds:
                if held.since is not None and held.since > book.now:
                    held.since = book.now
                    held.until = None if held.until is None else held.until - far
        book.ledger_changed()
        admission.place_all()
