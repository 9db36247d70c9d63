"""Getting the state onto disk, also when its folder was deleted or its database damaged."""

from __future__ import annotations

import logging
import os
from typing import TYPE_CHECKING

from slotd.core.memory import Effects
from slotd.daemon.lock import HomeLock
from slotd.store.store import StorageError

if TYPE_CHECKING:
    from slotd.daemon.daemon import Daemon

log = logging.getLogger("slotd")


class Storage:
    def __init__(self, daemon: Daemon, lock: HomeLock) -> None:
        self._daemon = daemon
        self._lock = lock
        notes = daemon.store.found.notes
        same_file = notes.get("job_file_path") == os.fsencode(daemon.job_file.path)
        self.last_good_job_file: bytes | None = notes.get("job_file") if same_file else None

    def keep_job_file(self) -> None:
        job_file = self._daemon.job_file
        if job_file.source not in (None, self.last_good_job_file):
            self.last_good_job_file = job_file.source
            path = os.fsencode(job_file.path)
            self._daemon.store.staged.notes |= {"job_file": job_file.source, "job_file_path": path}

    def commit(self) -> None:
        """Raises SlotdError, OSError or sqlite3.Error, and then all stays staged."""
        store, retention = self._daemon.store, self._daemon.core.book.plan.retention
        if not (store.in_place and self._lock.in_place):
            self._restore_home()
        try:
            store.commit(retention)
        except StorageError as error:
            if not error.damaged:
                raise
            self._replace_damaged_database()
            store.commit(retention)

    def _restore_home(self) -> None:
        daemon = self._daemon
        self._lock.take()
        if not daemon.store.in_place:
            daemon.store.put_back()
            daemon.notifier.database_replaced()
        log.warning("the state in %s was deleted, and has been written anew", daemon.home.root)
        daemon.listen_again()

    def _replace_damaged_database(self) -> None:
        """History is lost with it, but all that is in force is also in memory."""
        daemon = self._daemon
        book, admission = daemon.core.book, daemon.core.admission
        daemon.store.start_afresh()
        daemon.notifier.database_replaced()
        runs = admission.waiting | admission.running
        daemon.store.stage(Effects(runs, dict(book.marks), book.ledger))
        for run_id, watch in daemon.runner.supervisor.watches.items():
            daemon.store.staged.launches[run_id] = watch.launch
        self.last_good_job_file = None
        self.keep_job_file()
