"""The circuit breaker of one quota.

closed    --a limit-->           open
open      --`until` passes-->    half-open
half-open --a probe is ok-->     closed
half-open --a probe is limited-> open

In a long hold it stays open but lets one run an hour probe early.
"""

from dataclasses import dataclass
from enum import StrEnum

from slotd.core.plan import Quota

LONGEST_BACKOFF = 3600.0
EARLY_PROBE_GAP = 3600.0
LONG_HOLD = 6 * 3600.0


class QuotaState(StrEnum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half-open"


@dataclass(slots=True)
class Breaker:
    state: str = QuotaState.CLOSED
    since: float | None = None
    until: float | None = None
    by_hand: bool = False
    trips: int = 0  # counted, not timed, so that a stepped clock cannot reorder runs and trips
    backoffs: int = 0
    early_probe_at: float | None = None
    early_probe_due: bool = False
    job: str | None = None  # what tripped it
    run: int | None = None
    line: str | None = None

    @property
    def closed(self) -> bool:
        return self.state == QuotaState.CLOSED

    @property
    def open(self) -> bool:
        return self.state == QuotaState.OPEN

    def trip(self, quota: Quota, now: float, reset: float | None, trips_seen: int) -> None:
        """A run, begun after `trips_seen` trips, hit the limit."""
        stated = None if reset is None or reset <= now else reset + quota.margin
        if not self.closed and trips_seen < self.trips:
            # It met the limit that is known already, so only a later reset is news.
            if stated is not None and stated > (self.until or now):
                self._open(now, stated)
            return
        if stated is None and reset is not None and self.closed:
            stated = now + quota.margin
        until = self._backed_off(quota, now) if stated is None else stated
        if self.open and (stated is None or self.by_hand):
            until = max(until, self.until or now)
        self.by_hand &= self.open
        self._open(now, until)

    def open_by_hand(self, quota: Quota, now: float, seconds: float | None) -> None:
        self.by_hand = True
        self._open(now, self._backed_off(quota, now) if seconds is None else now + seconds)

    def closed_by_success(self, trips_seen: int) -> bool:
        """Does a run that ended well show that the quota is back?"""
        return not self.closed and trips_seen == self.trips and not (self.open and self.by_hand)

    def close(self) -> None:
        self.state = QuotaState.CLOSED
        self.since = self.until = self.early_probe_at = self.job = self.run = self.line = None
        self.by_hand = self.early_probe_due = False
        self.backoffs = 0

    def probe_started(self, now: float) -> None:
        self.early_probe_due = False
        if self.early_probe_at is not None:
            self.early_probe_at = now + EARLY_PROBE_GAP

    def next_change(self) -> float | None:
        if not self.open or self.until is None:
            return None
        if self.early_probe_at is None or self.early_probe_at >= self.until - LONG_HOLD:
            return self.until
        return self.until - LONG_HOLD if self.early_probe_due else self.early_probe_at

    def advance(self, now: float) -> bool:
        """Let time pass, and say whether that changed who may start."""
        change = self.next_change()
        if change is None or self.until is None or now < change:
            return False
        self.early_probe_due = now < self.until - LONG_HOLD
        if not self.early_probe_due:
            self.early_probe_at = None
        if now >= self.until:
            self.state = QuotaState.HALF_OPEN
        return True

    def _backed_off(self, quota: Quota, now: float) -> float:
        doubled = quota.backoff * 2.0 ** min(self.backoffs, 40)
        self.backoffs += 1
        return now + min(doubled, max(LONGEST_BACKOFF, quota.backoff))

    def _open(self, now: float, until: float) -> None:
        if self.closed:
            self.since = now
        self.state = QuotaState.OPEN
        self.until = until
        self.trips += 1
        self.early_probe_due = False
        self.early_probe_at = None if self.by_hand else now + EARLY_PROBE_GAP
