"""Joins the rules for notifications to the daemon. It has a timer only while news is waiting."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from slotd.core.memory import Effects
from slotd.core.plan import Plan
from slotd.daemon.notifier_outbox import Outbox
from slotd.notify.incidents import Incidents
from slotd.notify.rules import Rules
from slotd.store.database import set_aside_files

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon

GATHER = 1.0  # what goes wrong together is told together
NOTE = "incidents"


def _restored(stored: str | None) -> Incidents:
    try:
        return Incidents(stored)
    except (ValueError, TypeError, AttributeError):
        return Incidents()  # at worst something is told twice


class Notifier:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self.outbox = Outbox(daemon)
        self._incidents = _restored(daemon.store.found.notes.get(NOTE))
        self._rules = Rules(daemon.core, self._incidents)
        self._plan: Plan | None = None
        self._problems: dict[str, str] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._gathering = False
        self._rules.databases_set_aside(set_aside_files(daemon.home))
        self._incidents.changed |= self._incidents.next_at() is not None

    def note(self, effects: Effects) -> None:
        """Called at each flush, so it does next to nothing unless there is news."""
        daemon = self._daemon
        if (plan := daemon.core.book.plan) is not self._plan:
            self._plan = plan
            self._rules.plan_changed()
            self.outbox.configure(plan.notify)
        if effects.ended or effects.quota_changes:
            self._rules.effects(effects, daemon.journal.today())
        if daemon.problems.current != self._problems:
            self._problems = dict(daemon.problems.current)
            self._rules.problems(self._problems, has_plan=daemon.job_file.source is not None)
        if self._incidents.changed and not self._gathering:
            # Stored now, and again after the gathering: not for each of a thousand failures.
            self._store()
            self._gathering = True
            self._wake_in(GATHER)

    def database_replaced(self) -> None:
        self._rules.databases_set_aside(set_aside_files(self._daemon.home))
        self._incidents.changed = True

    def stage(self) -> None:
        if self._incidents.changed:
            self._incidents.changed = False
            self._daemon.store.staged.notes[NOTE] = self._incidents.dump()

    def _store(self) -> None:
        self.stage()
        self._daemon.flush_soon()

    def _wake_in(self, delay: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay, self._tell)

    def _tell(self) -> None:
        self._gathering = False
        if self._daemon.stopping.done():
            return
        now = self._daemon.now()
        for message in self._incidents.take(now):
            self.outbox.post(message)
        self._store()
        if (next_at := self._incidents.next_at()) is not None:
            self._wake_in(max(next_at - now, GATHER / 10))
