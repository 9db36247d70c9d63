"""Moving jobs back. Each job is gone before its original is switched on, so none runs twice."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field

from slotd import client
from slotd.errors import SlotdError
from slotd.host.files import replace_file
from slotd.migrate import handover
from slotd.migrate.job_file import JobFile
from slotd.migrate.journal import Journal, Move
from slotd.paths import Home
from slotd.text import listing


def _title(move: Move) -> str:
    return move.key if move.kind == "agent" else f"{move.job or move.where} to the crontab"


@dataclass(slots=True)
class Restorer:
    journal: Journal
    home: Home
    say: handover.Say
    failures: list[str] = field(default_factory=list)

    def undo(self, wait: float) -> list[str]:
        """Gives a sentence for each original that is not restored."""
        moves = self.journal.moves

        def announce(rest: list[str]) -> None:
            self.say(f"waiting for {listing(moves[identity].key for identity in rest)} to finish")

        restorable = []
        for identity, move in moves.items():
            if move.was_loaded and not os.path.exists(move.where):
                self.failures.append(
                    f"{move.key} stays with slotd, as {move.where} is gone; put it back and repeat"
                )
            else:
                restorable.append(identity)
        for identity in handover.in_rounds(restorable, self._ready, self._restore, wait, announce):
            self.failures.append(
                f"{moves[identity].key} stays with slotd for now: it is running, and launchd would "
                "start it again at once; repeat this command later, or add --wait 2h"
            )
        return self.failures

    def _ready(self, identities: list[str]) -> list[str]:
        moves, running = self.journal.moves, set()
        if any(moves[identity].starts_at_load for identity in identities):
            with suppress(SlotdError):
                running = {
                    run["job"] for run in client.request("status", home=self.home)["running"]
                }
        return [i for i in identities if not (moves[i].starts_at_load and moves[i].job in running)]

    def _job_names(self, file: JobFile, moves: list[Move]) -> set[str]:
        """The jobs of these moves, with those that the user has renamed."""
        names = {move.job for move in moves if move.job}
        others = file.plan.jobs.keys() - {move.job for move in self.journal.moves.values()}
        for move in moves:
            if move.job and move.job not in file.plan.jobs:
                candidates = others.difference(move.lookalikes)
                names |= {n for n in candidates if [*file.plan.jobs[n].command.argv] == move.argv}
        return names

    def _take_out(self, moves: list[Move]) -> None:
        journal, old = self.journal, JobFile.read(self.journal.config)
        names = self._job_names(old, moves)
        unedited = journal.is_unedited(old.text)
        new = old
        # Jobs that were there before the move came from a preview, and are the user's own text.
        was_pasted = any(move.job in move.lookalikes for move in moves)
        if unedited and len(moves) == len(journal.moves):
            new = JobFile(old.path, journal.before or "")
        if not new.keys or names & new.plan.jobs.keys():
            new = new.without(names)
        if new.text == old.text:
            return
        if old.text and (not unedited or was_pasted):
            copy = os.path.join(self.home.root, f"jobs-before-undo-{time.time_ns()}.yaml")
            replace_file(copy, old.text.encode())
            self.say(f"the job file as you had it is kept in {copy}")
        journal.write_job_file(old.text, new.text)

    def _restore(self, identities: list[str]) -> list[str]:
        moves = {identity: self.journal.moves[identity] for identity in identities}
        for move in moves.values():
            move.done = False
        self._take_out(list(moves.values()))
        self.journal.save()
        handover.reload_daemon(self.home, self.say)
        cron_failure = None
        try:
            handover.switch_lines(moves.values(), on=True)
        except SlotdError as error:
            cron_failure = error
        for identity, move in moves.items():
            try:
                if move.kind == "cron" and cron_failure:
                    raise cron_failure
                if move.kind == "agent" and move.switched:
                    handover.restore_agent(move)
            except SlotdError as error:
                self.failures.append(f"could not restore {_title(move)}; repeat --undo: {error}")
            else:
                del self.journal.moves[identity]
                self.say(f"restored {_title(move)}")
        self.journal.save()
        return identities
