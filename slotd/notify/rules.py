"""Which of the scheduler's events open or close an incident. No I/O and no clock."""

from slotd.core.memory import Effects
from slotd.core.run import Reason, Run, State
from slotd.core.scheduler import Scheduler
from slotd.core.tally import WORRYING_SKIP_RATE, Tally
from slotd.notify.incidents import Incidents
from slotd.notify.messages import Kind
from slotd.text import clock, plural

LEAST_SKIPS = 5  # fewer make a rate that says nothing
CALM_SKIP_RATE = 0.10
LEAST_CALM_FIRINGS = 20
LONGEST_RETRYING = 3600.0
_BY_CHOICE = (Reason.PAUSED, Reason.REMOVED, Reason.DISABLED)
_PROBLEMS_OVER = {
    Kind.JOB_FILE: "The job file has been loaded.",
    Kind.STORAGE: "The database can be written, and runs that waited start.",
    Kind.NO_KEEPER: "Runs start again.",
}


def _ending(run: Run) -> str:
    if run.exit_code and run.state == State.FAILED:
        return f"exit code {run.exit_code}"
    return run.detail or run.state


class Rules:
    def __init__(self, core: Scheduler, incidents: Incidents) -> None:
        self._book = core.book
        self._admission = core.admission
        self._incidents = incidents
        self._tally: Tally | None = None
        self._skipped_due: dict[str, float] = {}

    def effects(self, effects: Effects, today: Tally) -> None:
        incidents, now = self._incidents, self._book.now
        for run in effects.ended:
            if run.state == State.OK:
                self._succeeded(run)
            elif run.state == State.SKIPPED:
                self._skipped(run)
            elif run.state in (State.FAILED, State.TIMEOUT):
                self._failed(run)
            elif run.state == State.LOST:
                sentence = f"Run {run.id} of {run.job}: {_ending(run)}. It will not be run again."
                incidents.happened(Kind.LOST, run.job, sentence, now)
        for run in effects.not_rerun:
            sentence = (
                f"Run {run.id} of {run.job} hit the limit of quota {run.quota}, and is not run"
                f" again by itself. See `slotctl logs {run.job}`, then `slotctl run {run.job}`."
            )
            incidents.happened(Kind.NOT_RERUN, run.job, sentence, now)
        for name in effects.quota_changes:
            self._quota(name)
        self._skip_rate(today)

    def problems(self, current: dict[str, str], has_plan: bool) -> None:
        """`current` is all that is wrong with the daemon, by key."""
        for kind, over in _PROBLEMS_OVER.items():
            if kind not in current:
                self._incidents.close(kind, "", over, self._book.now)
                continue
            first, *more = current[kind].split("\n")
            sentence = f"{first} (and {len(more):,} more)." if more else f"{first.rstrip('.')}."
            if kind == Kind.JOB_FILE:
                lead = "The last good one stays in force." if has_plan else "No job runs."
                sentence = f"{lead} {sentence}"
            self._incidents.open(kind, "", sentence, self._book.now)

    def databases_set_aside(self, paths: list[str]) -> None:
        for path in {*self._incidents.subjects(Kind.DATABASE)} - {*paths}:
            self._incidents.forget(Kind.DATABASE, path)
        for path in paths:
            sentence = f"Jobs go on, but history and perhaps pauses stayed behind in {path}."
            self._incidents.open(Kind.DATABASE, path, sentence, self._book.now)

    def plan_changed(self) -> None:
        """What has left the job file will never recover."""
        plan = self._book.plan
        for kind, names in ((Kind.FAILING, plan.jobs), (Kind.QUOTA, plan.quotas)):
            for name in self._incidents.subjects(kind):
                if name not in names:
                    self._incidents.forget(kind, name)
        for name in self._incidents.subjects(Kind.SKIPPED):
            if name in self._book.marks and name not in plan.jobs:  # a guest's label has no mark
                self._incidents.forget(Kind.SKIPPED, name)
        for name in plan.quotas:
            self._quota(name)

    def _succeeded(self, run: Run) -> None:
        kinds = [] if run.is_guest else [Kind.FAILING]
        # The run that a firing was skipped behind does not show that the job runs again.
        if run.due >= self._skipped_due.get(run.job, run.due):
            self._skipped_due.pop(run.job, None)
            kinds.append(Kind.SKIPPED)
        for kind in kinds:
            if self._incidents.is_open(kind, run.job):
                sentence = f"Run {run.id} of {run.job} ended well."
                self._incidents.close(kind, run.job, sentence, self._book.now)

    def _failed(self, run: Run) -> None:
        book = self._book
        job = book.plan.jobs.get(run.job)
        if job is None or run.is_guest:
            return
        streak = book.marks[run.job].failure_streak
        # A retry may yet put it right. But a newer firing can take the place of every last retry.
        first_bad_firing = streak <= run.failures + 1
        retrying = run.failures < job.retries and book.now - run.due < LONGEST_RETRYING
        if streak >= book.plan.notify.after_failures and not (first_bad_firing and retrying):
            often = f"{streak:,} times in a row, last " if streak > 1 else ""
            sentence = (
                f"{run.job} failed {often}with: {_ending(run)}. See `slotctl logs {run.job}`."
            )
            self._incidents.open(Kind.FAILING, run.job, sentence, book.now)

    def _skipped(self, run: Run) -> None:
        book = self._book
        group = book.plan.groups.get(run.group or "")
        if not group or not group.reserved or run.reason in _BY_CHOICE or run.failures:
            return
        owed = self._admission.owed_by_job.get(run.job)
        if owed and owed.by_hand and not run.is_guest:  # it has merged with that run
            return
        sentence = (
            f"{run.job}, of the reserved group {run.group}, was due {clock(run.due, book.now)} and"
            f" did not run ({run.reason}): {run.detail or 'see `slotctl history`'}."
        )
        self._skipped_due[run.job] = run.due
        self._incidents.open(Kind.SKIPPED, run.job, sentence, book.now)

    def _quota(self, name: str) -> None:
        breaker, now = self._book.breaker(name), self._book.now
        if breaker is None:
            return
        if breaker.closed:
            self._incidents.close(Kind.QUOTA, name, f"The jobs of quota {name} run again.", now)
            return
        cause = f"{breaker.job} hit its limit" if breaker.job else "It was opened by hand"
        sentence = (
            f"{cause}. The jobs of quota {name} wait until {clock(breaker.until or now, now)}."
        )
        self._incidents.open(Kind.QUOTA, name, sentence, now)

    def _skip_rate(self, today: Tally) -> None:
        earlier, self._tally = self._tally, today
        incidents, now = self._incidents, self._book.now
        if today.skipped >= LEAST_SKIPS and today.skip_rate > WORRYING_SKIP_RATE:
            if not incidents.is_open(Kind.SKIP_RATE):
                sentence = f"{_skips(today)} today. `slotctl report` says why."
                incidents.open(Kind.SKIP_RATE, "", sentence, now)
        elif incidents.is_open(Kind.SKIP_RATE):
            if today.skip_rate <= CALM_SKIP_RATE and today.ran >= LEAST_CALM_FIRINGS:
                incidents.close(Kind.SKIP_RATE, "", f"{_skips(today)} today.", now)
            elif earlier and earlier is not today and earlier.skip_rate <= CALM_SKIP_RATE:
                # A day that has ended is sample enough, however few firings it had.
                incidents.close(Kind.SKIP_RATE, "", f"{_skips(earlier)} in a whole day.", now)


def _skips(tally: Tally) -> str:
    firings = plural(tally.ran + tally.skipped, "firing")
    return f"{tally.skipped:,} of {firings} ({tally.skip_rate:.0%}) were skipped"
