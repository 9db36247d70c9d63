"""What is known of each job's `needs`, `when` and Chrome profile. The driver does the testing."""

from typing import NamedTuple

from slotd.core.plan import Job
from slotd.core.run import Hold, Reason, Run

RECHECK_GAP = 30.0
QUICK_RECHECK_GAP = 2.0  # for a profile in use or a full disk: looking again runs no command
LONGEST_CHECK = 10.0


class _Answer(NamedTuple):
    at: float
    unmet: Hold | None

    @property
    def recheck_at(self) -> float:
        quick = self.unmet and self.unmet.reason != Reason.CONDITION
        return self.at + (QUICK_RECHECK_GAP if quick else RECHECK_GAP)


class Conditions:
    """Answers are kept by job, so that one for a superseded run serves its successor."""

    def __init__(self) -> None:
        self._answers: dict[str, _Answer] = {}
        self._being_checked: set[str] = set()

    def hold(self, run: Run, job: Job, now: float) -> Hold | None:
        answer = self._answer_for(run)
        if answer and answer.unmet:
            return answer.unmet
        # A yes stays good while the next check is under way, or the run would lose its turn.
        good = answer and now < answer.recheck_at + LONGEST_CHECK
        if good or not (job.needs or job.when):
            return None
        return Hold(Reason.CONDITION, "its conditions are being checked")

    def next_check(self, run: Run, job: Job) -> float | None:
        answer = self._answer_for(run)
        wanted = job.needs or job.when or (answer and answer.unmet)
        if not wanted or job.name in self._being_checked:
            return None
        return answer.recheck_at if answer else run.ready

    def begin_check(self, job: str) -> None:
        self._being_checked.add(job)

    def answer(self, job: str, unmet: Hold | None, now: float) -> None:
        self._being_checked.discard(job)
        self._answers[job] = _Answer(now, unmet)

    def forget(self, job: str | None = None) -> None:
        """Drop the answer for one job, or all of them."""
        if job is None:
            self._answers.clear()
        else:
            self._answers.pop(job, None)

    def _answer_for(self, run: Run) -> _Answer | None:
        answer = None if run.is_guest else self._answers.get(run.job)
        return answer if answer and answer.at >= run.ready and not run.force else None
