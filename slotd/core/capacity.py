"""Caps and staggers: what a run claims, and who occupies it now.

Slots, groups, quotas, locks, the probe and the catch-up turn are all one thing: a named resource
that a run may take while fewer than a cap of others occupy it.
"""

from itertools import islice
from typing import NamedTuple

from slotd.core.plan import Group, Job, Plan
from slotd.core.run import Hold, Reason, Run
from slotd.text import span

SLOTS = "slots"
MISSED_RUN_GAP = 1.0
_NO_GROUP = Group()
_NAMES_SHOWN = 8

_WHEN_FULL = {
    SLOTS: (Reason.GLOBAL_LIMIT, "no slot is free"),
    "group": (Reason.GROUP_LIMIT, "group {} is full"),
    "exec-group": (Reason.GROUP_LIMIT, "group {} is full"),
    "quota": (Reason.QUOTA_LIMIT, "quota {} is at its max"),
    "probe": (Reason.QUOTA, "quota {} is being probed"),
    "catch-up": (Reason.CATCH_UP, "quota {} catches up one run at a time"),
    "lock": (Reason.LOCK, "lock {} is taken"),
    "profile": (Reason.LOCK, "Chrome profile {} is taken"),
    "inside": (Reason.LOCK, "run {} lends its slot to one exec at a time"),
}


class Claim(NamedTuple):
    resource: str  # "kind:name"
    cap: int | None


class Stagger(NamedTuple):
    name: str
    gap: float


class Lane(NamedTuple):
    """The needs that many runs share. What holds one run of a lane holds them all."""

    claims: tuple[Claim, ...]
    staggers: tuple[Stagger, ...]
    probes: str | None  # the quota that a run of this lane would probe


def group_of(plan: Plan, job: Job) -> Group:
    return plan.groups.get(job.group or "", _NO_GROUP)


def locks_of(job: Job) -> list[Claim]:
    locks = [Claim(f"lock:{name}", 1) for name in job.locks]
    if job.limits.chrome_profile:
        locks.append(Claim(f"profile:{job.limits.chrome_profile}", 1))
    return locks


def lane_of(plan: Plan, job: Job, run: Run, probing: bool, hosts: list[Run]) -> Lane:
    """What `run` needs to start. A guest borrows what its `hosts`, the runs around it, occupy."""
    group = group_of(plan, job)
    claims = []
    if job.quota and job.quota in plan.quotas:
        if probing:
            claims.append(Claim(f"probe:{job.quota}", 1))
        if run.late:
            claims.append(Claim(f"catch-up:{job.quota}", 1))
        claims.append(Claim(f"quota:{job.quota}", plan.quotas[job.quota].max))
    if job.group:
        cap = min(filter(None, (group.max, run.group_max)), default=None)
        claims.append(Claim(f"group:{job.group}", cap))
        if run.is_guest:
            # Guests whose hosts are in the group already are counted among themselves.
            claims.append(Claim(f"exec-group:{job.group}", cap))
    if job.slot:
        claims.append(Claim(SLOTS, plan.slots if group.reserved else plan.slots - plan.reserve))

    borrowed = {resource for host in hosts for resource in host.resources}
    own = [claim for claim in claims if claim.resource not in borrowed]
    if len(own) < len(claims):
        own.insert(0, Claim(f"inside:{hosts[0].id}", 1))

    staggers = []
    if run.missed:
        staggers.append(Stagger("missed", MISSED_RUN_GAP))
    if group.stagger and f"group:{job.group}" not in borrowed:
        staggers.append(Stagger(f"group:{job.group}", group.stagger))
    if plan.stagger and not group.reserved and not hosts:
        staggers.append(Stagger("all", plan.stagger))
    return Lane(tuple(own), tuple(staggers), job.quota if probing else None)


class Capacity:
    def __init__(self, last_starts: dict[str, float]) -> None:
        self._occupants: dict[str, dict[int, Run]] = {}
        self._last_starts = last_starts

    def in_use(self, resource: str) -> int:
        return len(self._occupants.get(resource, ()))

    def occupants(self, resource: str) -> list[Run]:
        return list(self._occupants.get(resource, {}).values())

    def occupy(self, run: Run) -> None:
        for resource in run.resources:
            self._occupants.setdefault(resource, {})[run.id] = run

    def vacate(self, run: Run) -> None:
        for resource in run.resources:
            del self._occupants[resource][run.id]
            if not self._occupants[resource]:
                del self._occupants[resource]

    def note_start(self, lane: Lane, now: float) -> None:
        for stagger in lane.staggers:
            self._last_starts[stagger.name] = now

    def is_full(self, claim: Claim) -> bool:
        return claim.cap is not None and self.in_use(claim.resource) >= claim.cap

    def clear_at(self, stagger: Stagger) -> float:
        return self._last_starts.get(stagger.name, float("-inf")) + stagger.gap

    def hold(self, lane: Lane, locks: list[Claim], now: float) -> Hold | None:
        for claim in (*locks, *lane.claims):
            if self.is_full(claim):
                return self._describe(claim)
        for stagger in lane.staggers:
            if now < (clear := self.clear_at(stagger)):
                if stagger.name == "missed":
                    return Hold(Reason.MISSED, "missed runs start a second apart", clear)
                return Hold(Reason.STAGGER, f"starts are kept {span(stagger.gap)} apart", clear)
        return None

    def _describe(self, claim: Claim) -> Hold:
        kind, _, name = claim.resource.partition(":")
        reason, sentence = _WHEN_FULL[kind]
        occupants = self._occupants[claim.resource].values()
        names = ", ".join(run.job for run in islice(occupants, _NAMES_SHOWN))
        more = ", ..." if len(occupants) > _NAMES_SHOWN else ""
        counted = reason in (Reason.GLOBAL_LIMIT, Reason.GROUP_LIMIT, Reason.QUOTA_LIMIT)
        usage = f"{len(occupants)}/{claim.cap}" if counted else None
        return Hold(reason, f"{sentence.format(name)} ({names}{more})", usage=usage)
