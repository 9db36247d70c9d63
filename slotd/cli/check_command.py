"""slotctl check: errors in the job file, then likely mistakes."""

import argparse
import gc
import json
import sys
import time

from slotd.config.load import ConfigError, plan_with_lines, read_job_file
from slotd.config.problems import Problem
from slotd.host.zone import system_zone
from slotd.paths import Home, job_file
from slotd.report.review import Review
from slotd.store.history import usual_durations
from slotd.text import plural, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="the job file")
    parser.add_argument("--json", action="store_true", help="answer in JSON")


def _examine(path: str) -> tuple[int | None, list[Problem], list[Problem], list[str]]:
    """The number of jobs, errors, warnings and notes."""
    errors: list[Problem] = []
    try:
        data = read_job_file(path, to_run=False)
        try:
            read_job_file(path)
        except ConfigError as exposed:
            errors += exposed.problems
        plan, lines = plan_with_lines(data, path)
    except ConfigError as error:
        return None, errors + error.problems, [], []
    review = Review(plan, lines, path, usual_durations(Home()), system_zone(), time.time())
    return len(plan.jobs), errors, review.warnings(), review.notes()


def run(args: argparse.Namespace) -> int:
    gc.disable()  # nothing here is garbage, and looking for it doubles the time for a large file
    path = job_file(args.config)
    jobs, errors, warnings, notes = _examine(path)
    if args.json:
        answer = {
            "file": path,
            "ok": not errors,
            "jobs": jobs,
            "errors": [problem._asdict() for problem in errors],
            "warnings": [problem._asdict() for problem in warnings],
            "notes": notes,
        }
        print(json.dumps(answer))
        return 1 if errors else 0
    for problem in errors:
        print(problem.located(path), file=sys.stderr)
    for problem in warnings:
        print(f"warning: {problem.located(path)}")
    for note in notes:
        print(f"note: {printable(note)}")
    if errors:
        print(f"{plural(len(errors), 'error')}: the daemon would not load this", file=sys.stderr)
        return 1
    verdict = plural(len(warnings), "warning") if warnings else "no problems"
    print(f"{printable(path)}: {plural(jobs or 0, 'job')}, {verdict}")
    return 0
