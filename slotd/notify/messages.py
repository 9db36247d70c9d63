"""The kinds of incident, and the wording of a message about one or many."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from slotd.text import listing, printable

LONGEST_SENTENCE = 400
LONGEST_TITLE = 120
MOST_SENTENCES = 3
MOST_SUBJECTS = 200


class Kind(StrEnum):
    FAILING = "failing"
    SKIPPED = "skipped"
    SKIP_RATE = "skip-rate"
    QUOTA = "quota"
    NOT_RERUN = "not-rerun"
    LOST = "lost"
    JOB_FILE = "job-file"
    STORAGE = "storage"
    NO_KEEPER = "no-keeper"
    DATABASE = "database"
    TEST = "test"


class Titles(NamedTuple):
    one: str
    many: str | None = None


TROUBLES = {
    Kind.FAILING: Titles("{} keeps failing", "{} jobs keep failing"),
    Kind.SKIPPED: Titles("{} was skipped", "{} jobs of reserved groups were skipped"),
    Kind.SKIP_RATE: Titles("too many firings are skipped"),
    Kind.QUOTA: Titles("quota {} is open", "{} quotas are open"),
    Kind.NOT_RERUN: Titles("{} will not be run again", "{} limited runs will not be run again"),
    Kind.LOST: Titles("a run of {} was lost", "runs of {} jobs were lost"),
    Kind.JOB_FILE: Titles("the job file is broken"),
    Kind.STORAGE: Titles("runs cannot be recorded"),
    Kind.NO_KEEPER: Titles("no process can be started"),
    Kind.DATABASE: Titles("a damaged database was set aside"),
    Kind.TEST: Titles("this is a test"),
}
# The other kinds are over as soon as they have happened.
RECOVERIES = {
    Kind.FAILING: Titles("{} works again", "{} jobs work again"),
    Kind.SKIPPED: Titles("{} runs again", "{} jobs of reserved groups run again"),
    Kind.SKIP_RATE: Titles("the skip rate is back down"),
    Kind.QUOTA: Titles("quota {} is closed again", "{} quotas are closed again"),
    Kind.JOB_FILE: Titles("the job file is good again"),
    Kind.STORAGE: Titles("runs are recorded again"),
    Kind.NO_KEEPER: Titles("processes start again"),
}


class Message(NamedTuple):
    kind: Kind
    recovered: bool
    subjects: tuple[str, ...]
    title: str
    body: str


def clipped(text: str, most: int = LONGEST_SENTENCE) -> str:
    """One printable line."""
    text = printable(text[: most + 1])
    return text if len(text) <= most else text[: most - 1] + "…"


def compose(kind: Kind, recovered: bool, sentences: Mapping[str, str]) -> Message:
    """One message for all of `sentences`, which are by subject."""
    titles, subjects = (RECOVERIES if recovered else TROUBLES)[kind], list(sentences)
    if len(subjects) > 1 and titles.many:
        title = titles.many.format(f"{len(subjects):,}")
    else:
        title = titles.one.format(subjects[0])
    lines = [sentences[subject] for subject in subjects[:MOST_SENTENCES]]
    if rest := subjects[MOST_SENTENCES:]:
        lines.append(clipped(f"Also {listing(rest)}."))
    named = tuple(map(clipped, filter(None, subjects[:MOST_SUBJECTS])))
    return Message(
        kind, recovered, named, clipped(f"slotd: {title}", LONGEST_TITLE), "\n".join(lines)
    )
