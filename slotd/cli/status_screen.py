"""The status screen: is everything all right, and if not, why."""

from __future__ import annotations

from slotd.cli.screen import DIM, GREEN, RED, STATE_COLOURS, YELLOW, Screen
from slotd.cli.sentences import pause_sentence, quota_sentences
from slotd.records import TROUBLE, duration, outcome
from slotd.text import plural, relative, size, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from slotd.records import Record

    Row = list[Any]  # of one job; see `views.job_rows`

MOST_ERRORS = 5
_NO_CAUSE_FOR_ALARM = ("paused", "missed", "removed", "disabled")


def draw(status: Record) -> Screen:
    screen, now = Screen(), status["now"]
    failing, skipped, fine = _by_last_outcome(status["jobs"])
    _headline(screen, status, sum(job[4] != "limited" for job in failing), len(skipped))
    for quota in status["quotas"]:
        if quota["state"] != "closed" or quota["owed"]:
            first, *rest = quota_sentences(quota, now)
            screen.add_wrapped(first, YELLOW)
            for line in rest:
                screen.add_wrapped(f"  {line}")
    for pause in status["pauses"]:
        screen.add_wrapped(pause_sentence(pause, now), YELLOW)

    sections: list[tuple[tuple[str, ...], list[Any], Any]] = [
        (("RUNNING", "GROUP", "FOR", "MEMORY", ""), status["running"], _running_row),
        (("WAITING", "OWED", "EXPIRES", "WHY"), status["waiting"], _waiting_row),
        (("JOB", "LAST", "", "NEXT"), failing + skipped + fine, _job_row),
    ]
    sections = [section for section in sections if section[1]]
    room = screen.height - len(screen.lines) - 1 - 2 * len(sections)
    shares = _share(room, [len(items) for _, items, _ in sections])
    for (heading, items, row_of), share in zip(sections, shares, strict=True):
        shown = items if share >= len(items) else items[: max(share - 1, 1)]
        rows, styles = zip(*(row_of(item, now) for item in shown), strict=True)
        screen.add()
        screen.table(heading, rows, styles)
        if len(shown) < len(items):
            screen.add(f"and {len(items) - len(shown):,} more: `slotctl status | less`", DIM)
    if not status["jobs"] and not status["config_error"]:
        screen.add(f"There are no jobs yet. Add one to {status['config']}")
    return screen


def _headline(screen: Screen, status: Record, failing: int, skipped: int) -> None:
    slots, today = status["slots"], status["today"]
    troubles = [
        status["config_error"] and "the job file is not loaded",
        status["problems"] and plural(len(status["problems"]), "problem"),
        failing and f"{plural(failing, 'job')} failed last time",
        today["worrying"] and "many firings skipped",
    ]
    notes = [
        skipped and f"{plural(skipped, 'job')} skipped last time",
        any(quota["state"] == "open" for quota in status["quotas"]) and "a quota is open",
        status["pauses"] and "paused",
    ]
    if found := [text for text in (*troubles, *notes) if text]:
        screen.add_wrapped(f"Look: {', '.join(found)}", RED if any(troubles) else YELLOW)
    else:
        screen.add("All is well", GREEN)
    reserve = f" ({slots['reserve']} reserved)" if slots["reserve"] else ""
    apart = [f", {today[kind]:,} {kind}" for kind in ("paused", "missed") if today[kind]]
    screen.add_wrapped(
        f"slots {slots['used']}/{slots['total']}{reserve}; today {today['ran']:,} ran,"
        f" {today['skipped']:,} skipped ({today['skip_rate']:.0%}){''.join(apart)}"
    )
    if status["config_error"]:
        errors = status["config_error"].split("\n")
        for error in errors[:MOST_ERRORS]:
            screen.add_wrapped(error, RED)
        if len(errors) > MOST_ERRORS:
            screen.add(f"and {len(errors) - MOST_ERRORS:,} more: `slotctl check`", RED)
        if status["jobs"]:
            screen.add("The last good job file stays in force.")
    for problem in status["problems"]:
        screen.add_wrapped(problem, RED)


def _share(room: int, wanted: list[int]) -> list[int]:
    """Divide `room` evenly, passing on what a short section does not need."""
    shares = [0] * len(wanted)
    for done, index in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        shares[index] = min(wanted[index], max(room // (len(wanted) - done), 1))
        room -= shares[index]
    return shares


def _by_last_outcome(jobs: list[Row]) -> tuple[list[Row], list[Row], list[Row]]:
    """Jobs in trouble, jobs that were skipped, and the rest; each by their next due time."""
    failing, skipped, fine = [], [], []
    for job in sorted(jobs, key=lambda job: job[1] or 1e18):
        _, _, enabled, _, state, reason, _ = job
        if enabled and state in TROUBLE:
            failing.append(job)
        elif enabled and state == "skipped" and reason not in _NO_CAUSE_FOR_ALARM:
            skipped.append(job)
        else:
            fine.append(job)
    return failing, skipped, fine


def _running_row(run: Record, now: float) -> tuple[tuple[str, ...], str | None]:
    lasted = duration(run, now) + (f" of {span(run['timeout'])}" if run.get("timeout") else "")
    remarks = {
        "stopping": run.get("stopping"),
        f"attempt {run['attempt']}": run["attempt"] > 1,
        "exec": run["trigger"] == "exec",
        "no slot": not run["slot"] and not run["parent"],
    }
    memory = size(run["memory"]) if run["memory"] else "-"
    return (
        run["job"],
        run["group"] or "-",
        lasted,
        memory,
        ", ".join(filter(remarks.get, remarks)),
    ), None


def _waiting_row(run: Record, now: float) -> tuple[tuple[str, ...], str | None]:
    expires = relative(run["expires"], now) if run["expires"] else "never"
    until = f", ends {relative(run['until'], now)}" if run["until"] else ""
    why = f"{run['reason']}: {run['detail']}{until}"
    return (run["job"], span(max(now - run["due"], 0)), expires, why), None


def _job_row(job: Row, now: float) -> tuple[tuple[str, ...], str | None]:
    name, due, enabled, ended, state, reason, exit_code = job
    upcoming = relative(due, now) if due else "-" if enabled else "disabled"
    style = STATE_COLOURS.get(state) if enabled else DIM
    if state is None:
        return (name, "-", "", upcoming), style
    return (name, outcome(state, reason, exit_code), relative(ended, now), upcoming), style
