"""From the job file to a Plan."""

from typing import Any

from slotd.config.document import Table, read_document
from slotd.config.jobs import JobReader, beside
from slotd.config.models import NAMED_SECTIONS, SECTIONS, FileKeys
from slotd.config.problems import ConfigError, Problems
from slotd.config.sections import Settings, entries, present, section, validated
from slotd.config.source import read_job_file
from slotd.config.values import SYSTEM_ZONE
from slotd.core.plan import Group, Job, Notify, Plan, Quota, Retention

__all__ = ["ConfigError", "Lines", "load_plan", "parse_plan", "plan_with_lines", "read_job_file"]


class Lines(dict[str, tuple[int, dict[str, int]]]):
    """For "reserve" or "jobs.sync": its own line, and the line of each key in it."""

    def of(self, owner: str, key: str) -> int:
        line, inner = self[owner]
        return inner.get(key, line)


def load_plan(path: str, to_run: bool = True) -> Plan:
    return parse_plan(read_job_file(path, to_run), path)


def parse_plan(data: bytes, path: str) -> Plan:
    """Raises ConfigError with every problem. `path` is where relative paths start from."""
    return plan_with_lines(data, path)[0]


def _top_table(data: bytes, problems: Problems) -> Table:
    document = read_document(data, problems)
    if isinstance(document, Table) and document:
        return document
    if document:
        problems.add(1, (), "expected top-level keys such as `jobs:`")
    else:
        problems.add(1, (), "the job file is empty; to have no jobs, write `jobs: {}`")
    raise problems.error()


def _file_settings(document: Table, reserved: bool, problems: Problems) -> Settings:
    plain = Table()
    plain.update(
        (key, value)
        for key, value in document.items()
        if not (key in SECTIONS or key in NAMED_SECTIONS or key.startswith("x-"))
    )
    plain.lines = document.lines
    settings = present(validated(FileKeys, plain, (), problems))
    slots, reserve = settings.get("slots", Plan().slots), settings.get("reserve", int(reserved))
    if "reserve" in settings and reserve >= slots and ("slots" in settings or "slots" not in plain):
        problems.add(
            plain.lines["reserve"],
            ("reserve",),
            f"{reserve} leaves no slot for other jobs; it must be below `slots`, which is {slots}",
        )
    elif "reserve" not in settings and reserve >= slots:
        problems.add(
            plain.lines["slots"],
            ("slots",),
            "the one slot would be kept for reserved groups; add a slot, or write `reserve: 0`",
        )
    if settings.get("timezone") == SYSTEM_ZONE:
        del settings["timezone"]
    return settings | {"reserve": reserve}


def plan_with_lines(data: bytes, path: str) -> tuple[Plan, Lines]:
    problems = Problems(path)
    document = _top_table(data, problems)
    lines = Lines({key: (line, {}) for key, line in document.lines.items()})

    def single(key: str) -> Settings:
        return present(validated(SECTIONS[key], section(document, key, problems), (key,), problems))

    def named(key: str, make: type) -> dict[str, Any]:
        made = {}
        for name, line, table in entries(document, key, problems):
            lines[f"{key}.{name}"] = line, table.lines
            made[name] = make(
                **present(validated(NAMED_SECTIONS[key], table, (key, name), problems))
            )
        return made

    groups, quotas = named("groups", Group), named("quotas", Quota)
    notify, retention = Notify(**single("notify")), Retention(**single("retention"))
    settings = _file_settings(document, any(g.reserved for g in groups.values()), problems)
    if "slot_log" in settings:
        settings["slot_log"] = beside(path, settings["slot_log"])

    defaults = section(document, "defaults", problems)
    names: dict[str, Any] = {"group": groups, "quota": quotas}
    reader = JobReader(path, defaults, settings.get("timezone"), names, problems)
    jobs: dict[str, Job] = {}
    for name, line, table in entries(document, "jobs", problems):
        lines[f"jobs.{name}"] = line, table.lines
        if job := reader.read(name, line, table):
            jobs[name] = job
    if problems:
        raise problems.error()
    plan = Plan(jobs, groups=groups, quotas=quotas, notify=notify, retention=retention, **settings)
    return plan, lines
