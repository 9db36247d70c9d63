"""slotctl simulate: a job file tried on a virtual clock."""

import argparse
import gc
import json
import os
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from slotd.cli import options, report_command
from slotd.config.load import load_plan
from slotd.core.plan import Plan
from slotd.core.run import Run
from slotd.errors import SlotdError
from slotd.host.zone import system_zone
from slotd.paths import Home, job_file
from slotd.records import for_json, record_of
from slotd.report import tables
from slotd.report.advice import Advice, advise
from slotd.report.period import DAY, LONGEST_PERIOD
from slotd.report.recorded import job_file_in_use
from slotd.report.simulation import DEFAULT_DURATION, Stage, period_of, simulate
from slotd.report.suggestion import Suggestion, suggest
from slotd.report.summary import Summary
from slotd.report.tables import Trial
from slotd.schedule.zones import zone_named
from slotd.store.history import History, interval_anchors, usual_durations
from slotd.text import listing, plural, span
from slotd.units import parse_moment

QUIET_FOR = 0.5  # work that is done by then needs no progress line
REDRAW_EVERY = 0.1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--days", type=float, default=7, metavar="N", help="default: 7")
    parser.add_argument("--from", dest="start", metavar="TIME", help="begin just after this time")
    parser.add_argument("--slots", type=options.positive, metavar="N", help="try this many slots")
    parser.add_argument("--config", metavar="FILE", help="try this job file")
    parser.add_argument(
        "--suggest", action="store_true", help="find the slots and stagger that lose nothing"
    )
    report_command.add_output_arguments(parser)


class Progress:
    """One line on a terminal's stderr, which leaves no trace."""

    def __init__(self) -> None:
        self._task = ""
        self._drawn = False
        self._next_at = time.monotonic() + QUIET_FOR if sys.stderr.isatty() else float("inf")

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._drawn:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def begin(self, plan: Plan) -> None:
        self._task = f"simulating {plural(plan.slots, 'slot')}"
        self._task += f", {span(plan.stagger)} apart" if plan.stagger else ""
        self.reach(0)

    def reach(self, share: float) -> None:
        if time.monotonic() >= self._next_at:
            self._draw(f"{self._task}: {share:.0%}")

    def say(self, task: str) -> None:
        if self._drawn:
            self._draw(task)

    def _draw(self, text: str) -> None:
        self._next_at, self._drawn = time.monotonic() + REDRAW_EVERY, True
        print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)


def run(args: argparse.Namespace) -> int:
    gc.disable()  # every run is kept to the end, so there is no garbage to find
    path, todays_path = job_file(args.config), _todays_path(args)
    page_path = report_command.checked_page_path(args.html, path, todays_path)
    written = load_plan(path, to_run=False)
    plan = _with_slots(written, args.slots)
    with Progress() as progress:
        stage = _stage(args, plan, progress)
        stage.check_size(plan)
        durations = stage.durations(plan)
        notes = _assumptions(plan, durations)

        def attempt(label: str, tried: Plan) -> tuple[Trial, list[Run]]:
            progress.begin(tried)
            runs = simulate(tried, stage)
            progress.say("summing up")
            period = period_of(runs, stage, stage.zone(plan.timezone))
            return Trial(label, tried, Summary(period)), runs

        trials: dict[str, Trial] = {}
        if baseline := _baseline(path, todays_path, written, args.slots, stage, notes):
            trials["baseline"] = attempt(*baseline)[0]
        trials["tried"], runs = attempt("tried" if baseline else "as written", plan)
        summary = trials["tried"].summary
        advice = advise(summary, plan)
        if found := suggest(plan, stage, progress.begin) if args.suggest else None:
            better = replace(plan, slots=found.slots, stagger=found.stagger)
            trials["suggested"] = attempt("suggested", better)[0]
            advice.insert(0, _in_words(found))

        shown = [tables.side_by_side(list(trials.values()))]
        shown += [tables.by_group(summary), tables.by_reason(summary)]
        if page_path:
            from slotd.report.page import MOST_DRAWN, Page

            page = Page(
                "simulation", summary, plan, advice, notes, [*shown, tables.by_job(summary)]
            )
            page.write(page_path, [record_of(run) for run in runs[: MOST_DRAWN + 1]])
        if args.json:
            progress.say("writing JSON")
            answer = report_command.answer(summary, advice, notes) | _settings(plan)
            answer["durations"] = {
                name: {"seconds": seconds, "source": source}
                for name, (seconds, source) in durations.items()
            }
            answer |= {key: _brief(trials.get(key)) for key in ("baseline", "suggested")}
            text = json.dumps(answer | {"runs": [for_json(record_of(run)) for run in runs]})
    if args.json:
        print(text)
    else:
        shown.append(tables.by_job(summary, only_losing=True))
        title = f"Simulated {summary.period.in_words()}"
        report_command.show(title, summary, shown, advice, notes)
    report_command.mention_page(page_path)
    return 0


def _todays_path(args: argparse.Namespace) -> str:
    if args.config:
        with History(Home()) as history, suppress(SlotdError):
            return job_file_in_use(history)
    return job_file()


def _with_slots(plan: Plan, slots: int | None) -> Plan:
    if slots is None:
        return plan
    if slots <= plan.reserve:
        raise SlotdError(f"--slots must be above the job file's `reserve`, which is {plan.reserve}")
    return replace(plan, slots=slots)


def _stage(args: argparse.Namespace, plan: Plan, progress: Progress) -> Stage:
    if not 1 <= args.days * DAY <= LONGEST_PERIOD:
        raise SlotdError(f"--days must be above 0 and at most {LONGEST_PERIOD / DAY:,.0f}")
    zone = zone_named(plan.timezone) if plan.timezone else system_zone()
    start = float(int(time.time()))
    if args.start is not None:
        start = options.parsed("--from", lambda text: parse_moment(text, start, zone), args.start)
    # Days are the calendar's, so that each holds one 09:00 even when the clocks change.
    whole_days, rest = divmod(args.days, 1)
    same_time = datetime.fromtimestamp(start := round(start, 3), zone) + timedelta(whole_days)
    end = (same_time.timestamp() if whole_days else start) + round(rest * DAY, 3)
    anchors = interval_anchors(Home()) if args.start is None else {}
    return Stage(start, end, system_zone(), usual_durations(Home()), anchors, progress.reach)


def _baseline(
    path: str, todays_path: str, written: Plan, slots: int | None, stage: Stage, notes: list[str]
) -> tuple[str, Plan] | None:
    """What the result is shown beside: today's job file, or else this one as it is written."""
    is_todays = os.path.realpath(path) == os.path.realpath(todays_path)
    if not is_todays and os.path.exists(todays_path):
        why = report_command.unusable(todays_path)
        with suppress(SlotdError):
            today = load_plan(todays_path, to_run=False)
            why = "they fire too often to simulate for so long"
            stage.check_size(today)
            return "today", today
        notes.append(f"Today's settings are left out: {why}.")
    return None if slots is None else ("today" if is_todays else "as written", written)


def _assumptions(plan: Plan, durations: dict[str, tuple[float, str]]) -> list[str]:
    sources = Counter(source for _, source in durations.values())
    words = {"recorded": "recorded", "expect": "`expect`", "default": "a default"}
    used = [f"{words[source]} for {plural(n, 'job')}" for source, n in sources.most_common()]
    notes = [f"Durations: {listing(used)}."] if used else []
    if guessed := [name for name, (_, source) in durations.items() if source == "default"]:
        notes.append(
            f"The default is {span(DEFAULT_DURATION)}, or half of a shorter interval or timeout;"
            f" set `expect` for {listing(guessed, 4)}."
        )
    if plan.quotas or any(job.needs or job.when for job in plan.jobs.values()):
        notes.append("Conditions count as met, and no quota runs out.")
    return notes


def _in_words(found: Suggestion) -> Advice:
    stagger = f"a stagger of up to {span(found.stagger)}" if found.stagger else "no stagger"
    finding = f"The fewest slots that lose nothing: {found.slots}, with {stagger}"
    if lost := found.beyond_help:
        causes = listing((f"{n:,} of {job} for {why}" for (job, why), n in lost.most_common()), 4)
        finding = (
            f"More slots or a stagger cannot save {plural(lost.total(), 'run')}: {causes}."
            f" The fewest that lose no more: {found.slots}, with {stagger}"
        )
    remedy = f"Write `slots: {found.slots}` and `stagger: {span(found.stagger)}`"
    remedy += "; that leaves little room for runs that take longer than usual"
    return Advice("suggestion", finding, remedy, sorted({job for job, _ in lost}))


def _settings(plan: Plan) -> dict[str, object]:
    return {"slots": plan.slots, "reserve": plan.reserve, "stagger": plan.stagger}


def _brief(trial: Trial | None) -> dict[str, object] | None:
    return trial and _settings(trial.plan) | {"totals": trial.summary.totals_for_json()}
