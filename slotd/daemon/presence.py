"""Noticing that the daemon has been away: asleep, frozen, or carried forward by the clock."""

from typing import NamedTuple

from slotd.host.clocks import Reading

LONGEST_NAP = 10.0  # the daemon looks at the clocks, and at the job file, at least this often
LEAST_SLEEP = 1.0
LEAST_JUMP = 30.0  # smaller steps and stalls only make firings late


class Absence(NamedTuple):
    asleep_since: float | None  # None if the clock was set forward


def absence_between(before: Reading, now: Reading) -> Absence | None:
    awake, elapsed = now.awake - before.awake, now.elapsed - before.elapsed
    if elapsed - awake > LEAST_SLEEP or awake > LONGEST_NAP + LEAST_JUMP:
        return Absence(now.wall - elapsed)
    if now.wall - before.wall - elapsed > LEAST_JUMP:
        return Absence(None)
    return None
