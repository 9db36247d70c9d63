"""The daemon's one timer. It rings a few milliseconds early, to store runs before they are due."""

import asyncio
import time
from collections.abc import Callable

GET_READY = 0.5  # before a due time, to fork its keepers; a longer timer would also be imprecise
HEAD_START = 0.004
HEAD_START_PER_RUN = 0.0004
LONGEST_HEAD_START = 0.03
TIMER_ERROR = 0.002


class Alarm:
    def __init__(self, ring: Callable[[], None], wall: Callable[[], float]) -> None:
        self._ring = ring
        self._wall = wall
        self._timer: asyncio.TimerHandle | None = None
        self._moment = self._head_start = 0.0
        self.acting_for = 0.0  # while ahead of the clock: the moment that the core is told it is

    def set(self, longest: float, moment: float | None = None, starts: int = 0) -> None:
        """Ring after `longest` seconds, or in time for `starts` runs to begin at `moment`."""
        self._moment = moment or 0.0
        self._head_start = min(
            HEAD_START + starts * HEAD_START_PER_RUN, LONGEST_HEAD_START - TIMER_ERROR
        )
        if moment is not None:
            left = moment - self._wall()
            longest = min(
                longest, left - (GET_READY if left > 1.1 * GET_READY else self._head_start)
            )
        self.cancel()
        self._timer = asyncio.get_running_loop().call_later(max(longest, 0), self._on_timer)

    def wait_for_the_clock(self) -> None:
        """Call before anything starts. It blocks, so that no event can come between."""
        if self.acting_for:
            time.sleep(min(max(self.acting_for - self._wall(), 0), LONGEST_HEAD_START))
            self.acting_for = 0.0

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _on_timer(self) -> None:
        if 0 < self._moment - self._wall() <= self._head_start + TIMER_ERROR:
            self.acting_for = self._moment
        try:
            self._ring()
        finally:
            self.wait_for_the_clock()
