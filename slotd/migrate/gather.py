"""From paths and a crontab to the jobs that they become, with every omission named."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from slotd.config.load import ConfigError, parse_plan
from slotd.errors import SlotdError
from slotd.migrate import render
from slotd.migrate.agents import from_agent
from slotd.migrate.found import LeftOut, Names, Original, Settings
from slotd.migrate.job_file import ORIGIN
from slotd.migrate.plists import files_in, read_plist
from slotd.migrate.unwrap import Unwrapping
from slotd.migrate.wrappers import Edit


@dataclass(slots=True)
class Findings:
    originals: list[Original] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)
    shared: Settings = field(default_factory=dict)  # top-level keys
    notes: list[str] = field(default_factory=list)
    edits: set[Edit] = field(default_factory=set)

    def leave(self, refused: list[tuple[Original, str]]) -> None:
        gone = {id(original) for original, _ in refused}
        self.originals = [original for original in self.originals if id(original) not in gone]
        self.left_out += [LeftOut(original.where, reason) for original, reason in refused]

    def job_file(self) -> str:
        return render.document(self.shared | {"jobs": jobs_of(self.originals)})


def jobs_of(originals: Iterable[Original]) -> Settings:
    return {
        original.name: render.JobSettings(original.settings(), ORIGIN + original.where)
        for original in originals
        if not original.retired
    }


def read_agents(paths: list[str], overrides: Mapping[str, bool]) -> Iterator[Original | LeftOut]:
    for path, named in files_in(paths):
        try:
            if not named and os.path.isdir(path):
                raise SlotdError("it is a subfolder, which launchd does not look in")
            if not named and not path.endswith(".plist"):
                raise SlotdError("its name does not end in .plist, so launchd does not load it")
            yield from_agent(read_plist(path), path, named, overrides)
        except SlotdError as error:
            yield LeftOut(path, str(error))


def _fault(originals: list[Original], shared: Settings) -> str | None:
    """Why the job file would refuse these jobs."""
    try:
        text = render.document(shared | {"jobs": jobs_of(originals)})
        parse_plan(text.encode(), "/jobs.yaml")
    except ConfigError as error:
        return "; ".join(problem.message for problem in error.problems[:3])
    except UnicodeError:
        return "it holds text that is not UTF-8"
    return None


def _invalid(originals: list[Original], shared: Settings) -> list[tuple[Original, str]]:
    """Halve until each fault is found, so that one bad job among many costs little."""
    if not originals or not (fault := _fault(originals, shared)):
        return []
    if half := len(originals) // 2:
        return _invalid(originals[:half], shared) + _invalid(originals[half:], shared)
    return [(originals[0], fault)]


def gather(entries: Iterable[Original | LeftOut], to_move: bool = False) -> Findings:
    """With `to_move`, what `--apply` must not touch is left out too."""
    entries = list(entries)
    labels = Counter(e.key for e in entries if isinstance(e, Original) and e.kind == "agent")
    findings, unwrapping, names = Findings(), Unwrapping(), Names()
    for entry in entries:
        if isinstance(entry, LeftOut):
            findings.left_out.append(entry)
            continue
        if entry.kind == "agent" and entry.key and labels[entry.key] > 1:
            entry.stays = "another file has the same Label; name the one to move"
        if entry.stays and to_move:
            findings.left_out.append(LeftOut(entry.where, entry.stays))
            continue
        if entry.stays:
            entry.notes.append(f"--apply will leave it alone: {entry.stays}")
        entry.name = names.claim(entry.name)
        unwrapping.add(entry)
        findings.originals.append(entry)
    findings.shared = unwrapping.shared_settings(findings.notes)
    findings.edits = unwrapping.edits
    if "slot_log" in findings.shared and (fault := _fault([], findings.shared)):
        findings.notes.append(f"BROWSER_SLOT_LOG is left out: {fault}")
        del findings.shared["slot_log"]
    findings.leave(_invalid(findings.originals, findings.shared))
    return findings
