"""A big edit as a series of small ones, so that firings can be served between them."""

from collections.abc import Iterator
from dataclasses import replace

from slotd.core.plan import Plan

JOBS_AT_ONCE = 400


def plans_between(old: Plan, new: Plan) -> Iterator[Plan]:
    """The plans to pass through before `new`; none for an edit of ordinary size."""
    # Removals go first, so that a renamed job never exists twice.
    edited = [name for name in old.jobs if name not in new.jobs]
    edited += [name for name, job in new.jobs.items() if old.jobs.get(name) is not job]
    both = replace(new, groups={**old.groups, **new.groups}, quotas={**old.quotas, **new.quotas})
    jobs = old.jobs
    for end in range(JOBS_AT_ONCE, len(edited), JOBS_AT_ONCE):
        jobs = dict(jobs)
        for name in edited[end - JOBS_AT_ONCE : end]:
            if name in new.jobs:
                jobs[name] = new.jobs[name]
            else:
                del jobs[name]
        yield replace(both, jobs=jobs)
