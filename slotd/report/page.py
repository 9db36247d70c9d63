"""One self-contained HTML page."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import sha256
from typing import Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from slotd.core.plan import Plan
from slotd.core.run import State
from slotd.core.tally import WORRYING_SKIP_RATE
from slotd.errors import SlotdError
from slotd.records import TROUBLE
from slotd.report import tables
from slotd.report.advice import Advice, percent
from slotd.report.period import DAY, Period
from slotd.report.summary import Summary
from slotd.report.timeline import Record, Timeline
from slotd.text import plural, printable, span

MOST_DRAWN = 6000  # runs
MOST_HOLDS_DRAWN = 2000
LONGEST_TIMELINE = 31 * DAY
_LEGEND = {
    "ok": "ok",
    "running": "running",
    "failed": "failed",
    "timeout": "timeout",
    "limited": "limited",
    "cancelled": "cancelled",
    "lost": "lost",
    "waiting": "waiting",
    "skipped": "skipped",
    "excused": "passed over",
    "quota": "quota hold",
    "pause": "paused",
    "sleep": "asleep",
    "down": "daemon down",
}


class Card(NamedTuple):
    figure: str
    label: str
    troubled: bool = False


@dataclass(frozen=True, slots=True)
class Page:
    kind: Literal["report", "simulation"]
    summary: Summary
    plan: Plan | None
    advice: Sequence[Advice]
    notes: Sequence[str]
    tables: Sequence[tables.Table]

    def write(self, path: str, records: Sequence[Record]) -> None:
        text = self.render(records)
        try:
            with open(path, "w", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise SlotdError(f"--html: {path} cannot be written: {error.strerror}") from None

    def render(self, records: Sequence[Record]) -> str:
        """`records` begin with those to keep: a report's latest, a simulation's earliest."""
        summary = self.summary
        pile = summary.pile_ups[0] if summary.pile_ups else None
        drawn = self._drawn_period(records)
        slots = self.plan.slots if self.plan else 1
        loader = PackageLoader("slotd.report")
        environment = Environment(
            loader=loader,
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.filters |= {"printable": printable, "plural": plural}
        script = loader.get_source(environment, "page.js")[0]
        return environment.get_template("page.html").render(
            page=self,
            summary=summary,
            headline=tables.headline(summary),
            cards=self._cards(),
            pile=pile,
            timeline=Timeline(drawn, records[:MOST_DRAWN], slots, pile.minute if pile else None),
            legend=_LEGEND,
            style=loader.get_source(environment, "page.css")[0],
            script=script,
            script_hash=b64encode(sha256(script.encode()).digest()).decode(),
        )

    def _drawn_period(self, records: Sequence[Record]) -> Period:
        """As much of the period as can be drawn whole."""
        period = self.summary.period
        start, end = period.start, period.end
        left_out = records[MOST_DRAWN] if len(records) > MOST_DRAWN else None
        spans = period.spans[-MOST_HOLDS_DRAWN:]
        if self.kind == "simulation":
            end = min(end, start + LONGEST_TIMELINE, left_out["due"] if left_out else end)
            end = max(end, start + 1)
        else:
            start = max(start, end - LONGEST_TIMELINE, (left_out and left_out["ended"]) or start)
            start = max(start, spans[0].start) if len(spans) < len(period.spans) else start
            start = min(start, end - 1)
        return replace(period, start=start, end=end, spans=spans)

    def _cards(self) -> list[Card]:
        total, peak = self.summary.total, self.summary.peak_slots
        rate, waits = total.tally.skip_rate, total.waits.spread
        trouble = sum(total.states[State(state)] for state in TROUBLE)
        cards = [
            Card(f"{total.runs:,}", f"runs of {plural(len(self.summary.jobs), 'job')}"),
            Card(percent(rate), "skip rate", rate > WORRYING_SKIP_RATE),
            Card(f"{trouble:,}", "ended badly", trouble > 0),
            Card(span(round(waits.max)) if waits else "-", "longest wait"),
        ]
        if peak is not None:
            of = f" of {self.plan.slots:,}" if self.plan else ""
            cards.append(Card(f"{peak:,}{of}", "slots at the peak"))
        return cards
