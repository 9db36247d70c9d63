"""Moving originals to slotd. Each is switched off before its job exists, so none runs twice."""

import os
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from slotd.errors import SlotdError
from slotd.host import launchd
from slotd.migrate import crontab, handover
from slotd.migrate.found import Names, Original
from slotd.migrate.gather import Findings, jobs_of
from slotd.migrate.job_file import JobFile
from slotd.migrate.journal import Journal, Move
from slotd.paths import Home
from slotd.text import listing

Item = tuple[str, Original]  # with its identity in the journal


@dataclass(slots=True)
class Mover:
    findings: Findings
    journal: Journal
    config: str
    home: Home
    say: handover.Say
    failures: list[str] = field(default_factory=list)

    def apply(self, wait: float) -> list[str]:
        """Gives a sentence for each original that should have moved and has not."""
        file = JobFile.read(self.config)
        self.journal.begin(self.config, file.text)
        items = self._items(file)
        self._edited(file, [original for _, original in items], self.findings.notes)
        if items:
            self._check_writable()
        if file.plan.stagger:
            self.findings.notes.append("the job file's `stagger` also spaces out these jobs")

        def announce(rest: list[Item]) -> None:
            self.say(f"waiting for {listing(o.name for _, o in rest)} to finish")

        for _, original in handover.in_rounds(items, self._ready, self._move, wait, announce):
            self.failures.append(
                f"{original.name} stays with launchd for now, as a run is going on; "
                "repeat this command later, or add --wait 2h"
            )
        return self.failures

    def _check_writable(self) -> None:
        path = os.path.realpath(self.config)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        for place in filter(os.path.exists, (path, os.path.dirname(path))):
            if not os.access(place, os.W_OK):
                raise SlotdError(f"{place} is read-only, so nothing was moved")

    def _items(self, file: JobFile) -> list[Item]:
        """The originals that have yet to move, under the names that their jobs will have."""
        originals, moves, jobs = self.findings.originals, self.journal.moves, file.plan.jobs
        has_cron = any(original.kind == "cron" for original in originals) and crontab.available()
        active = crontab.active_lines(crontab.installed() if has_cron else "")
        # An empty crontab runs nothing, so any file can be taken on without a double.
        in_use = any(line and not line.startswith("#") for line in active)
        pids = launchd.loaded() if any(map(_is_live_agent, originals)) else {}
        items, refused, seen = [], [], Counter[str]()
        claimed = {move.job for move in moves.values() if move.job}
        names, by_argv = Names([*claimed, *jobs]), _names_by_argv(file)
        for original in originals:
            seen[original.key] += 1
            identity = f"{original.kind} {seen[original.key]} {original.key}"
            # Jobs with the same command may have been pasted in from a preview.
            twins = [name for name in by_argv[(*original.argv,)] if name not in claimed]
            reason = None
            if move := moves.get(identity):
                original.name = move.job or original.name
                if move.done and not self._is_back(move, active):
                    self.say(f"{original.name} was moved earlier")
                    continue
            elif original.kind == "cron" and in_use and original.key not in active:
                reason = "this line is not active in your crontab"
            elif original.kind == "cron":
                same = (
                    n for n in twins if file.keys["jobs"][n].get("cron") == original.job.get("cron")
                )
                original.name = next(same, None) or names.claim(original.name)
            elif pids.get(original.key) and not {"cron", "every"} & original.job.keys():
                reason = "it has no timer and is running, as a service would"
            elif original.name not in jobs or original.name in claimed:
                original.name = names.claim(original.name)
            elif original.name not in twins:
                reason = f"the job file has another job named {original.name}; rename or remove it"
            if reason:
                refused.append((original, reason))
            else:
                claimed.add(original.name)
                items.append((identity, original))
        self.findings.leave(refused)
        return items

    def _is_back(self, move: Move, active: Counter[str]) -> bool:
        """Whether someone has switched a moved original on again."""
        if move.kind == "cron":
            return move.key in active
        return move.switched and launchd.is_loaded(move.key)

    def _ready(self, items: list[Item]) -> list[Item]:
        has_agents = any(_is_live_agent(original) for _, original in items)
        pids = launchd.loaded() if has_agents else {}
        idle = [item for item in items if not (_is_live_agent(item[1]) and pids.get(item[1].key))]
        # The catch-up job still serves the guarded jobs that launchd has.
        guarded = [sum("quota" in o.job for _, o in some) for some in (items, idle)]
        return [item for item in idle if not item[1].retired or guarded[0] == guarded[1]]

    def _edited(self, file: JobFile, originals: list[Original], notes: list[str]) -> JobFile:
        for original in originals:
            if file.plan.timezone and "cron" in original.job:
                original.job.setdefault("timezone", "system")
        jobs = jobs_of(original for original in originals if original.name not in file.plan.jobs)
        shared = file.missing(self.findings.shared, notes)
        return file.adding(shared | {"jobs": jobs}) if jobs else file

    def _record(self, identity: str, original: Original, twins: list[str]) -> Move | None:
        """The move as the journal will have it, or None if the original is running."""
        is_agent = _is_live_agent(original)
        state = launchd.state(original.key) if is_agent else "absent"
        if state == "running":
            return None
        move = Move(
            original.kind,
            original.key,
            os.path.abspath(original.where) if original.kind == "agent" else original.where,
            None if original.retired else original.name,
            original.argv,
            twins,
            switched=is_agent or (original.kind == "cron" and crontab.available()),
            was_loaded=state != "absent",
            starts_at_load=is_agent and "on_start" in original.job,
        )
        move = self.journal.moves.setdefault(identity, move)
        move.done = False
        return move

    def _move(self, batch: list[Item]) -> list[Item]:
        by_argv = _names_by_argv(JobFile.read(self.config))
        records = {
            identity: move
            for identity, original in batch
            if (move := self._record(identity, original, by_argv[(*original.argv,)]))
        }
        if not records:
            return []
        self.journal.save()
        off, busy = self._switch_off(records)
        originals = dict(batch)
        moved = [(identity, originals[identity]) for identity in off]
        try:
            old = JobFile.read(self.config)
            new = self._edited(old, [original for _, original in moved], [])
            if new is not old:
                self.journal.write_job_file(old.text, new.text)
        except (SlotdError, OSError):
            self._give_back(off)
            raise
        handover.reload_daemon(self.home, self.say)
        for identity, original in moved:
            records[identity].done = True
            self.say(f"{'switched off' if original.retired else 'moved'} {original.name}")
        self.journal.save()
        return [item for item in batch if item[0] in records and item[0] not in busy]

    def _switch_off(self, records: dict[str, Move]) -> tuple[list[str], list[str]]:
        """The identities of those that are now off, and of those that began a run meanwhile."""
        off = [identity for identity, move in records.items() if move.kind == "cron"]
        busy = []
        try:
            handover.switch_lines(records.values(), on=False)
        except SlotdError as error:
            self.failures.append(f"the crontab's lines stay with cron: {error}")
            self._give_back(off)
            off = []
        for identity, move in records.items():
            try:
                if move.kind == "agent" and move.switched:
                    launchd.disable(move.key)
                    # Asked at the last moment, since unloading kills a run.
                    if (state := launchd.state(move.key)) == "running":
                        busy.append(identity)
                        continue
                    if state == "idle":
                        launchd.bootout(move.key)
                off += [identity] if move.kind == "agent" else []
            except SlotdError as error:
                self.failures.append(f"{move.key} stays with launchd: {error}")
                self._give_back([identity])
        self._give_back(busy)
        return sorted(off, key=lambda identity: records[identity].kind), busy

    def _give_back(self, identities: list[str]) -> None:
        """Restore originals that have no job. What cannot be restored stays in the journal."""
        moves = self.journal.moves
        try:
            jobs = JobFile.read(self.config).plan.jobs if identities else {}
            jobless = [identity for identity in identities if moves[identity].job not in jobs]
            handover.switch_lines((moves[identity] for identity in jobless), on=True)
            for identity in jobless:
                if moves[identity].kind == "agent" and moves[identity].switched:
                    handover.restore_agent(moves[identity])
                del moves[identity]
            self.journal.save()
        except (SlotdError, OSError) as error:
            self.failures.append(f"not all could be restored ({error}); repeat this, or use --undo")


def _is_live_agent(original: Original) -> bool:
    if original.kind != "agent" or original.job.get("enabled") is False:
        return False
    if launchd.is_native() and not launchd.available():
        raise SlotdError("launchctl is not on the PATH, so no agent can be switched off")
    return launchd.available()


def _names_by_argv(file: JobFile) -> dict[tuple[str, ...], list[str]]:
    names = defaultdict(list)
    for name, job in file.plan.jobs.items():
        names[job.command.argv].append(name)
    return names
