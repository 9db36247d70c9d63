"""What the daemon writes about finished runs, besides their records."""

import logging
import time

from slotd.core.book import Book
from slotd.core.memory import Effects
from slotd.core.tally import Tally
from slotd.daemon.problems import Problems
from slotd.paths import Home
from slotd.store import slot_log
from slotd.store.store import Store

log = logging.getLogger("slotd")


def _midnight(now: float) -> float:
    return time.mktime((*time.localtime(now)[:3], 0, 0, 0, 0, 0, -1))


class Journal:
    def __init__(self, home: Home, book: Book, store: Store, problems: Problems) -> None:
        self._home = home
        self._book = book
        self._problems = problems
        self._day = _midnight(book.now)
        self._tally = store.tally_since(self._day)

    def today(self) -> Tally:
        if (day := _midnight(self._book.now)) != self._day:
            self._day, self._tally = day, Tally()
        return self._tally

    def note(self, effects: Effects) -> None:
        book = self._book
        for run in effects.quota_held:
            quota, breaker = book.plan.quotas.get(run.quota or ""), book.breaker(run.quota)
            if quota and breaker and quota.preset == "claude":
                remaining = max((breaker.until or 0) - book.now, 0)
                log.info("CLAUDE_QUOTA_JOB_SKIPPED job=%s remaining=%.0fs", run.job, remaining)
        if not effects.ended:
            return
        tally = self.today()
        for run in effects.ended:
            if run.attempt == 1 and run.parent is None:
                tally.add(run.state, run.reason, run.count)
        path = book.plan.slot_log or self._home.slot_log
        try:
            slot_log.append(path, effects.ended, rotate=book.plan.slot_log is None)
            self._problems.clear("slot-log")
        except OSError as error:
            self._problems.set("slot-log", f"{path} cannot be written: {error.strerror}")
