"""The skip rate, counted the same way wherever it is shown."""

from dataclasses import dataclass

from slotd.core.run import Reason, State

WORRYING_SKIP_RATE = 0.15
_BY_CHOICE = (Reason.PAUSED, Reason.REMOVED, Reason.DISABLED)


@dataclass(slots=True)
class Tally:
    """Firings by their first outcome. Pauses and sleep say nothing of capacity, so stand apart."""

    ran: int = 0
    skipped: int = 0
    paused: int = 0
    missed: int = 0

    def add(self, state: str, reason: str | None, count: int) -> None:
        if state != State.SKIPPED:
            self.ran += count
        elif reason in _BY_CHOICE:
            self.paused += count
        elif reason == Reason.MISSED:
            self.missed += count
        else:
            self.skipped += count

    @property
    def skip_rate(self) -> float:
        return self.skipped / (self.ran + self.skipped) if self.skipped else 0.0
