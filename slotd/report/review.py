"""Likely mistakes in a job file that is valid."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, tzinfo

from slotd.config.load import Lines
from slotd.config.problems import Problem
from slotd.config.programs import StartCheck, program_of
from slotd.core.plan import Job, Plan
from slotd.errors import SlotdError
from slotd.report.pileups import PileUp, crowding
from slotd.schedule.zones import zone_named
from slotd.text import listing, plural, span
from slotd.units import parse_duration

_UNIT_SUFFIXES = ((r"_?(MS|MSECS?|MILLIS\w*)", 0.001), (r"_(M|MINS?|MINUTES)", 60.0))


def _timeout_in(name: str, value: str) -> float | None:
    """The seconds that a variable such as API_TIMEOUT_MS stands for."""
    if "TIMEOUT" not in name.upper():
        return None
    if not value.isdecimal() or len(value) > 15:
        with suppress(ValueError):
            return parse_duration(value)
        return None
    for suffix, seconds in _UNIT_SUFFIXES:
        if re.search(f"{suffix}$", name.upper()):
            return int(value) * seconds
    # With no unit in the name, 30000 is far more often milliseconds than eight hours.
    in_milliseconds = not re.search(r"SEC|_S$", name.upper()) and re.fullmatch(r"\d{2,}000", value)
    return int(value) / 1000 if in_milliseconds else int(value)


class Review:
    def __init__(
        self,
        plan: Plan,
        lines: Lines,
        path: str,
        history: Mapping[str, float],
        system_zone: tzinfo,
        now: float,
    ) -> None:
        """`history` has the usual duration of the jobs that have run."""
        self._plan, self._lines, self._path = plan, lines, path
        self._system_zone = system_zone
        self._start_check = StartCheck(os.environ)
        expected = {name: job.expect for name, job in plan.jobs.items() if job.expect is not None}
        self._durations = expected | dict(history)
        self._crowding = crowding(plan, self._durations, system_zone, now)

    def warnings(self) -> list[Problem]:
        found = list(self._file_warnings())
        for job in self._plan.jobs.values():
            if job.enabled:
                for key, message in (*self._start_problems(job), *self._timing_problems(job)):
                    found.append(self._at(f"jobs.{job.name}", message, key))
        for pile in self._crowding.losses:
            message = (
                f"{self._pile_up(pile)}, and because of {pile.cap} {listing(pile.held)} would be "
                "skipped; spread the due times, or raise the cap or `max_late`"
            )
            found.append(self._at(f"jobs.{pile.held[0]}", message))
        return sorted(found, key=lambda problem: problem.line or 0)

    def notes(self) -> list[str]:
        """What is worth knowing and is no mistake."""
        pile = self._crowding.longest_queue
        if pile is None or self._crowding.losses:
            return []
        return [f"{self._pile_up(pile)}, and {len(pile.held):,} will wait because of {pile.cap}"]

    def _at(self, owner: str, message: str, key: str = "") -> Problem:
        path = f"{owner}.{key}" if key else owner
        return Problem(self._lines.of(owner, key), path, message)

    def _pile_up(self, pile: PileUp) -> str:
        zone = zone_named(self._plan.timezone) if self._plan.timezone else self._system_zone
        when = f"{datetime.fromtimestamp(pile.minute, zone):%H:%M on %a %Y-%m-%d}"
        return f"pile-up at {when}: {plural(pile.due, 'firing')} in that minute"

    def _file_warnings(self) -> Iterator[Problem]:
        plan = self._plan
        if plan.reserve and not any(group.reserved for group in plan.groups.values()):
            yield self._at("reserve", "no group is `reserved`, so no job can use these slots")
        for name, quota in plan.quotas.items():
            if not (quota.preset or quota.patterns or quota.exit_codes):
                message = (
                    "with no preset, patterns or exit_codes, only `slotctl quota open` opens it"
                )
                yield self._at(f"quotas.{name}", message)

    def _start_problems(self, job: Job) -> Iterator[tuple[str, str]]:
        folder = os.path.dirname(self._path)
        for key, message in self._start_check.problems(job):
            program = program_of(job.command.argv) if key == "run" else None
            if program and folder != job.command.cwd and os.path.isfile(f"{folder}/{program}"):
                message += "; there is one beside the job file, which `cwd: .` and `./` would find"
            yield key, message

    def _timing_problems(self, job: Job) -> Iterator[tuple[str, str]]:
        timeout, usual = job.limits.timeout, self._durations.get(job.name)
        every = job.timetable.every
        if usual and every and usual > every and job.overlap == "skip":
            yield "every", f"a run usually takes {span(usual)}, so firings will be skipped"
        if timeout is None:
            return
        if usual and usual > timeout:
            yield "timeout", f"{span(timeout)} is below the usual duration, {span(usual)}"
        with suppress(SlotdError):
            for name, value in self._start_check.variables(job).items():
                if (_timeout_in(name, value) or 0) > timeout:
                    message = (
                        f"{span(timeout)} is below the variable {name}, so slotd would stop the "
                        "run first; raise it, or set the variable to ${SLOTD_TIMEOUT}"
                    )
                    yield "timeout", message
