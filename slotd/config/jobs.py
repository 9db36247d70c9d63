"""From one job's keys, with the file's defaults, to a Job."""

import os
from collections.abc import Collection
from dataclasses import fields

from slotd.config.document import Table
from slotd.config.models import JobKeys
from slotd.config.problems import Problems
from slotd.config.sections import Keys, Settings, present, validated
from slotd.config.values import NONE_WORDS, SYSTEM_ZONE
from slotd.core.plan import Command, Job, Limits
from slotd.schedule.timetable import Timetable
from slotd.text import did_you_mean

TIMEOUT_WITH_QUOTA = 45 * 60.0

_PATH_KEYS = frozenset(("cwd", "env_file", "stdin", "stdout", "stderr", "chrome_profile"))
_COMMAND_KEYS = frozenset(field.name for field in fields(Command))
_LIMIT_KEYS = frozenset(field.name for field in fields(Limits))
_JOB_KEYS = frozenset(field.name for field in fields(Job))
_EVERYDAY_PROFILES = (
    *(f"Library/Application Support/Google/Chrome{c}" for c in ("", " Beta", " Dev", " Canary")),
    *(f".config/google-chrome{channel}" for channel in ("", "-beta", "-unstable", "-canary")),
    *(
        f"{base}/{browser}"
        for base in ("Library/Application Support", ".config")
        for browser in ("Chromium", "BraveSoftware/Brave-Browser", "Microsoft Edge", "Vivaldi")
    ),
    ".config/microsoft-edge",
)


def beside(job_file: str, path: str) -> str:
    return os.path.abspath(os.path.join(os.path.dirname(job_file), path))


def _among(settings: Settings, keys: frozenset[str]) -> Settings:
    return {key: value for key, value in settings.items() if key in keys}


class JobReader:
    def __init__(
        self,
        path: str,
        defaults: Table,
        timezone: str | None,
        names: dict[str, Collection[str]],
        problems: Problems,
    ) -> None:
        """`names` holds the known names for the keys `group` and `quota`."""
        self._path, self._timezone, self._names, self._problems = path, timezone, names, problems
        self._home = os.path.expanduser("~")
        self._everyday: list[str] = []
        self._defaults = self._settings(defaults, ("defaults",))
        if defaults.get("run") in NONE_WORDS:
            del self._defaults["run"]

    def _is_everyday_profile(self, profile: str) -> bool:
        # A Mac's disk ignores case.
        self._everyday = self._everyday or [
            os.path.realpath(f"{self._home}/{folder}").casefold() + "/"
            for folder in _EVERYDAY_PROFILES
        ]
        return f"{profile}/".casefold().startswith(tuple(self._everyday))

    def _settings(self, table: Table, keys: Keys) -> Settings:
        settings = validated(JobKeys, table, keys, self._problems)
        for key in _PATH_KEYS.intersection(settings):
            if settings[key] is not None:
                settings[key] = beside(self._path, settings[key])
        for key, known in self._names.items():
            if (name := settings.get(key)) and name not in known:
                advice = did_you_mean(name, known) or f"; add it under `{key}s`"
                self._problems.add(
                    table.lines[key], (*keys, key), f"unknown {key} '{name}'{advice}"
                )
        if profile := settings.get("chrome_profile"):
            settings["chrome_profile"] = profile = os.path.realpath(profile)
            if self._is_everyday_profile(profile):
                self._problems.add(
                    table.lines["chrome_profile"],
                    (*keys, "chrome_profile"),
                    "this is the browser's everyday profile, and stopping a run could close your "
                    "own windows; give the job a folder of its own",
                )
        if settings.get("days") == []:
            self._problems.add(table.lines["days"], (*keys, "days"), "with no day it never fires")
        return settings

    def _with_defaults(self, own: Settings) -> Settings:
        inherit = own.get("inherit", self._defaults.get("inherit"))
        if inherit is False:
            return own
        settings = self._defaults | own
        if own.get("env") is not None and self._defaults.get("env"):
            settings["env"] = self._defaults["env"] | own["env"]
        return settings

    def read(self, name: str, line: int, table: Table) -> Job | None:
        """The job, or None once the file has a problem."""
        keys = ("jobs", name)
        own = self._settings(table, keys)
        merged = self._with_defaults(own)
        if "run" not in merged or table.get("run") in NONE_WORDS:
            self._problems.add(line, keys, "`run` is missing: give the command to run")
        if own.get("days") and "at" not in merged:
            self._problems.add(
                table.lines["days"],
                (*keys, "days"),
                "`days` applies only to `at`, which this job lacks; `cron` has a weekday field",
            )
        return None if self._problems else self._job(name, merged)

    def _job(self, name: str, merged: Settings) -> Job:
        given = present(merged)
        limits = _among(given, _LIMIT_KEYS)
        if "timeout" in merged:
            limits["timeout"] = merged["timeout"]
        elif "quota" in given:
            limits["timeout"] = TIMEOUT_WITH_QUOTA
        given.setdefault("cwd", self._home)
        zone = given.get("timezone", self._timezone)
        given["timezone"] = None if zone == SYSTEM_ZONE else zone
        for key in ("locks", "needs"):
            if key in given:
                given[key] = tuple(dict.fromkeys(given[key]))
        days = frozenset().union(*given["days"]) if "days" in given else None
        return Job(
            name,
            Command(given["run"], **_among(given, _COMMAND_KEYS)),
            Limits(**limits),
            Timetable(given.get("cron", ()), given.get("at", ()), days, given.get("every")),
            **_among(given, _JOB_KEYS),
        )
