"""What an import tells the user."""

from collections import defaultdict
from collections.abc import Iterator

from slotd.migrate.gather import Findings
from slotd.migrate.wrappers import patch
from slotd.text import listing, plural, printable


def _to_tighten(findings: Findings) -> Iterator[str]:
    jobs = [(o.kind, o.settings()) for o in findings.originals if not o.retired]
    counts_and_advice = (
        (
            sum(job["timeout"] == "none" for _, job in jobs),
            "with `timeout: none`: set one, or a run that hangs holds up the job for good",
        ),
        (
            sum(not job["slot"] for _, job in jobs),
            "with `slot: false`: remove it from those that open a browser",
        ),
        (
            sum(job.get("max_late") == "59s" for _, job in jobs),
            "with `max_late: 59s`, as cron runs nothing late: remove it to catch up after sleep. "
            "Where cron began a second run beside the first, slotd waits out the minute and skips",
        ),
        (
            sum(job.get("max_late") == "never" for _, job in jobs),
            "with `max_late: never`, as launchd runs a missed firing at wake, however late. slotd "
            "does so after a shutdown too: set a limit where a late run is worse than none",
        ),
        (
            sum("leave_running" in job for _, job in jobs),
            "with `leave_running: true`: remove it to have leftover processes stopped",
        ),
        (
            sum(kind == "agent" and "leave_running" not in job for kind, job in jobs),
            "whose leftover processes are stopped, detached ones too: add `leave_running: true` "
            "to one that starts a service",
        ),
        (
            len(jobs),
            "with `inherit: false` and the old PATH: remove them to use your `defaults` and PATH",
        ),
    )
    return (f"{plural(count, 'job')} {advice}" for count, advice in counts_and_advice if count)


def report(findings: Findings) -> Iterator[str]:
    """Lines that are safe on a terminal."""
    names_by_note = defaultdict(list)
    for original in findings.originals:
        for note in dict.fromkeys(original.notes) if not original.retired else ():
            names_by_note[note].append(original.name)
    retired = [
        f"{original.name} ({original.where}): slotd catches up after a quota by itself"
        for original in findings.originals
        if original.retired
    ]
    notes = [f"{', '.join(names)}: {note}" for note, names in names_by_note.items()]
    sections = {
        "Left out": [f"{entry.where}: {entry.reason}" for entry in findings.left_out],
        "No longer needed": retired,
        "Notes": [*notes, *dict.fromkeys(findings.notes)],
        "To tighten, once the jobs run": list(_to_tighten(findings)),
    }
    for heading, lines in sections.items():
        if lines:
            yield from (f"{heading}:", *(f"  {printable(line)}" for line in lines), "")
    if findings.edits:
        scripts = listing(sorted({str(edit.script.path) for edit in findings.edits}))
        yield printable(f"Once the jobs are moved, edit {scripts}:")
        for line in patch(findings.edits).split("\n"):
            yield "\t".join(map(printable, line.split("\t")))
        yield "`slotctl import PATH... --edits` prints only these edits, for `patch -b -d / -p1`."
        yield ""
