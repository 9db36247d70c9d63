"""Which job fires next, through edits, changes of zone and steps of the clock."""

import math
from collections.abc import Iterator
from datetime import datetime, time, timedelta, tzinfo

from slotd.core.book import Book
from slotd.core.capacity import group_of
from slotd.core.heap import Heap
from slotd.core.memory import Mark
from slotd.core.plan import Job
from slotd.schedule.jitter import jitter_for
from slotd.schedule.timetable import Firings
from slotd.schedule.zones import wall_time

SHARE_OF_GAP = 0.9
SHORTEST_TODAY = 3600.0
LEAST_MAX_LATE = 1.0  # no daemon notices a due time at once, so `max_late: 0s` must allow a little
MARKS_KEPT = 30 * 86400.0


class Agenda:
    def __init__(self, book: Book) -> None:
        self._book = book
        self._next_dues: Heap[str, float] = Heap()
        self.ends: dict[str, float] = {}  # of schedules that were edited while the daemon was down

    def next_due(self, job: str) -> float | None:
        return self._next_dues.get(job)

    def earliest_due(self) -> float | None:
        first = self._next_dues.first()
        return first[0] if first else None

    def likely_starts(self, until: float, most: int) -> int:
        """Roughly how many runs will start by `until`, for a driver that wants to be ready."""
        plan = self._book.plan
        jobs = [plan.jobs[name] for name in self._next_dues.up_to(until, most)]
        in_slots = sum(job.slot for job in jobs)
        return len(jobs) - in_slots + min(in_slots, plan.slots)

    def due_after(self, job: Job, moment: float) -> float | None:
        mark = self._book.marks[job.name]
        return job.timetable.next_after(moment, self._book.zone_of(job), mark.anchor, mark.floor)

    def enter(self, job: Job) -> None:
        """Take in a new or changed job. An edit makes nothing owed for the past."""
        book = self._book
        if job.name not in book.marks:
            book.marks[job.name] = Mark(book.now, book.now, off_since=book.now)
            book.change_mark(job.name)
        if not job.enabled:
            self.withdraw(job.name)
            return
        mark = book.marks[job.name]
        schedule = f"{job.timetable.calendar_key} {job.timezone or ''}"
        if (mark.schedule, mark.every, mark.off_since) != (schedule, job.timetable.every, None):
            if mark.every != job.timetable.every:
                mark.anchor = round(book.now, 3)
            if mark.schedule != schedule:
                mark.floor = None
            mark.schedule, mark.every, mark.off_since = schedule, job.timetable.every, None
            mark.cursor = max(mark.cursor, book.now)
            book.change_mark(job.name)
        self._look_ahead(job)

    def withdraw(self, job: str) -> None:
        self._next_dues.set(job, None)
        if self._book.marks[job].off_since is None:
            self._book.change_mark(job).off_since = self._book.now

    def forget_long_removed(self) -> Iterator[str]:
        book = self._book
        for name in book.marks.keys() - book.plan.jobs.keys():
            self.withdraw(name)
        for name, mark in list(book.marks.items()):
            if mark.off_since is None or book.now - mark.off_since <= MARKS_KEPT:
                continue
            if name not in book.plan.jobs or book.plan.jobs[name].enabled:
                del book.marks[name]
                book.effects.marks[name] = None
                yield name

    def starts_this_boot(self, job: Job) -> bool:
        """True once for each boot, for a job with `on_start`."""
        book = self._book
        fired_in = book.marks[job.name].boot
        if not (job.on_start and job.enabled) or fired_in == book.boot:
            return False
        book.change_mark(job.name).boot = book.boot
        return job.start_when_added or fired_in is not None

    def take_firings(self, until: float) -> Iterator[tuple[Job, Firings]]:
        book = self._book
        while (first := self._next_dues.first()) and first[0] <= until:
            due, job = first[0], book.plan.jobs[first[1]]
            if due > (last := min(until, self.ends.get(job.name, until))):
                self._next_dues.set(job.name, None)
                continue
            mark = book.change_mark(job.name)
            firings = Firings(1, due, None, due)
            following = self.due_after(job, due)
            if following is not None and following <= last:
                zone = book.zone_of(job)
                firings = job.timetable.between(mark.cursor, last, zone, mark.anchor, mark.floor)
                following = self.due_after(job, last)
            mark.cursor = firings.latest or due
            self._next_dues.set(job.name, following)
            yield job, firings

    def window(self, job: Job, due: float) -> tuple[float, float | None]:
        """From when until when the job's latest firing, at `due`, may start."""
        following = self.next_due(job.name)
        gap = None if following is None else following - due
        ready = due + (jitter_for(job.name, due, job.jitter, gap) if job.jitter else 0.0)
        if job.max_late == "today":
            allowed = self._rest_of_day(job, due, ready)
        elif job.max_late is not None:
            allowed = float(job.max_late)
        else:
            allowed = math.inf if gap is None else gap * SHARE_OF_GAP
            if group_of(self._book.plan, job).reserved:
                allowed = min(allowed, self._rest_of_day(job, due, ready))
        if allowed == math.inf:
            return ready, None
        # It expires just after its last moment, so a slot that is freed exactly then still serves.
        return ready, math.nextafter(ready + max(allowed, LEAST_MAX_LATE), math.inf)

    def change_zone(self, zone: tzinfo) -> list[Job]:
        """Follow the system to `zone`. Returns the jobs whose fixed time the change jumped over."""
        book = self._book
        old_zone, book.zone = book.zone, zone
        jumped_over = []
        for job in book.plan.jobs.values():
            if job.timezone or not job.enabled or not job.timetable.calendar_key:
                continue
            mark = book.change_mark(job.name)
            mark.cursor = max(mark.cursor, book.now)
            reached = max(wall_time(mark.cursor, old_zone), mark.floor or 0.0)
            arrived = wall_time(mark.cursor, zone)
            if arrived > reached and job.timetable.fixed_between(reached, arrived):
                jumped_over.append(job)
            mark.floor = max(reached, arrived)
            self._look_ahead(job)
        return jumped_over

    def resume_from_now(self) -> None:
        """The clock went so far back that what was recorded cannot have been the right time."""
        book = self._book
        for name, mark in book.marks.items():
            mark.cursor, mark.anchor = min(mark.cursor, book.now), min(mark.anchor, book.now)
            mark.last_started = min(mark.last_started, book.now)
            mark.last_probed = min(mark.last_probed, book.now)
            mark.floor = None
            book.change_mark(name)
        for job in book.plan.jobs.values():
            if job.enabled:
                self._look_ahead(job)

    def _look_ahead(self, job: Job) -> None:
        self._next_dues.set(job.name, self.due_after(job, self._book.marks[job.name].cursor))

    def _rest_of_day(self, job: Job, due: float, ready: float) -> float:
        zone = self._book.zone_of(job)
        tomorrow = datetime.fromtimestamp(due, zone).date() + timedelta(days=1)
        return max(datetime.combine(tomorrow, time(), zone).timestamp() - ready, SHORTEST_TODAY)
