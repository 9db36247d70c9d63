"""The checks of `slotctl doctor` that need no daemon: its agent, and what is left of a move.

They run in slotctl, so that the daemon never has to load the readers of plists and scripts.
"""

import os
import shlex
from collections.abc import Iterator, Mapping

from slotd.core.plan import Job
from slotd.daemon.doctor_findings import Finding, Level, merged
from slotd.errors import SlotdError
from slotd.host import launchd, service
from slotd.migrate import crontab, wrappers
from slotd.migrate.found import Original, job_name
from slotd.migrate.gather import read_agents
from slotd.migrate.journal import Journal
from slotd.paths import Home, absolute

AGENT, ORIGINALS, WRAPPERS = "agent", "originals", "wrappers"
_INSTALL = "run `slotctl install`"


def installed_job_file(home: Home) -> str | None:
    try:
        agent = service.installed(service.manager())
    except (SlotdError, OSError):
        return None
    return agent.config if agent and agent.home == home.root else None


def agent_findings(home: Home, daemon_pid: int | None) -> list[Finding]:
    return [Finding(AGENT, *_agent_state(home, daemon_pid))]


def _agent_state(home: Home, daemon_pid: int | None) -> tuple[Level, str, str | None]:
    by_hand = "was started by hand, with that shell's PATH and privacy grants"
    install = f"stop the daemon (pid {daemon_pid}), then {_INSTALL}" if daemon_pid else _INSTALL
    try:
        manager = service.manager()
    except SlotdError:
        message = "neither launchctl nor systemctl is on the PATH"
        return "warning", message, "have something else start `slotd` at login"
    agent = service.installed(manager)
    if agent is None and os.path.lexists(manager.file):
        return "warning", f"{manager.file} is not as slotd writes it", _INSTALL
    if agent is None:
        message = "it is not installed, so nothing starts the daemon at login"
        return "warning", f"{message}; the daemon {by_hand}" if daemon_pid else message, install
    if agent.home != home.root:
        fix = "set SLOTD_HOME to that folder to check it"
        return "warning", f"it serves another state folder, {agent.home}", fix
    if not os.access(agent.program[0], os.X_OK):
        return "error", f"it starts {agent.program[0]}, which is gone", _INSTALL
    is_launchd = isinstance(manager, launchd.Launchd)
    if is_launchd and launchd.overrides().get(launchd.LABEL):
        fix = f"{_INSTALL}, and allow it under System Settings > General > Login Items"
        return "error", "it is disabled, so it will not start at login", fix
    if not manager.is_loaded():
        return "error", f"{manager.file} is installed but not loaded", install
    if not service.is_current(manager):
        return "warning", f"{manager.file} is not what this slotd would write", _INSTALL
    if is_launchd and daemon_pid and launchd.loaded().get(launchd.LABEL) != daemon_pid:
        fix = f"stop pid {daemon_pid}; the agent then takes over"
        return "warning", f"the daemon is not the agent's: it {by_hand}", fix
    return "ok", f"{manager.file} is loaded and current", None


def original_findings(home: Home, jobs: Mapping[str, Job]) -> list[Finding]:
    twins = _Twins(Journal.load(home), jobs)
    findings = [*_agents_left(twins), *_lines_left(twins)]
    return findings or [Finding(ORIGINALS, "ok", "no job is also run by launchd or cron")]


class _Twins:
    """Finds the job that an agent or a crontab line has become."""

    def __init__(self, journal: Journal, jobs: Mapping[str, Job]) -> None:
        self.moves = {(move.kind, move.key): move for move in journal.moves.values()}
        self._jobs = {name: job for name, job in jobs.items() if job.enabled}
        self._by_argv = {job.command.argv: name for name, job in self._jobs.items()}

    def of(self, kind: str, key: str, original: Original | None) -> tuple[str, Level] | None:
        move = self.moves.get((kind, key))
        name = move.job if move else job_name(key) if kind == "agent" else None
        if name in self._jobs:
            return str(name), "error"
        # The same command may be run on purpose at other times or with other variables.
        if original and (name := self._by_argv.get(tuple(original.argv))):
            return name, "error" if move or name == original.name else "warning"
        return None


def _agents_left(twins: _Twins) -> Iterator[Finding]:
    if not launchd.available():
        return
    loaded, folder = launchd.loaded(), absolute("~/Library/LaunchAgents")
    entries = read_agents([folder], launchd.overrides())
    originals = {entry.key: entry for entry in entries if isinstance(entry, Original)}
    at_login = (label for label, entry in originals.items() if entry.job.get("enabled", True))
    for label in sorted({*loaded, *at_login} - {launchd.LABEL}):
        target = shlex.quote(f"{launchd.domain()}/{label}")
        state, fix = "will be loaded at the next login", f"run `launchctl disable {target}`"
        if label in loaded:
            state = "is still loaded"
            fix += f", and when it is not running, `launchctl bootout {target}`"
        if twin := twins.of("agent", label, originals.get(label)):
            message = f"the agent {label} {state}, so its command runs twice"
            yield Finding(ORIGINALS, twin[1], message, fix, twin[:1])
        elif (move := twins.moves.get(("agent", label))) and move.job is None:
            message = f"the agent {label} {state}, though slotd now does its work"
            yield Finding(ORIGINALS, "warning", message, fix)


def _lines_left(twins: _Twins) -> Iterator[Finding]:
    for entry in crontab.read_crontab(crontab.installed() if crontab.available() else "", ""):
        if isinstance(entry, Original) and (twin := twins.of("cron", entry.key, entry)):
            # By its number, as the line may hold a secret.
            message = f"line {entry.where.lstrip(':')} of your crontab runs the same command"
            fix = "comment it out with `crontab -e`"
            yield Finding(ORIGINALS, twin[1], message, fix, twin[:1])


def wrapper_findings(jobs: Mapping[str, Job]) -> list[Finding]:
    findings, traced = [], dict[object, list[Finding]]()
    for job in (job for job in jobs.values() if job.enabled):
        command = job.command
        if (key := (command.argv, command.cwd, *command.env.items())) not in traced:
            env = {"PATH": os.environ.get("PATH", os.defpath), **command.env}
            trace = wrappers.trace(argv := list(command.argv), env, command.cwd)
            calls = ((c.script and c.script.path, c.name) for c in wrappers.old_calls(trace))
            traced[key] = [
                *(_old_call(script, "still calls", name) for script, name in calls),
                *(
                    _old_call(script, "may still call", name)
                    for script, name in wrappers.mentions(trace, argv).items()
                ),
            ]
        findings += [finding._replace(jobs=(job.name,)) for finding in traced[key]]
    return merged(findings) or [Finding(WRAPPERS, "ok", "no script calls an old wrapper")]


def _old_call(script: str | None, verb: str, name: str) -> Finding:
    if name == wrappers.SLOT_WRAPPER:
        harm = "whose own slots can skip a run that slotd has admitted"
        fix = f"replace {name} with `slotctl exec`, by its full path; the arguments stay"
    else:
        harm = "which can hide a limit from slotd"
        fix = (
            f"take {name} and its options from in front of the command, and give the job a "
            "`quota`; where the output is redirected, use `slotctl exec LABEL --quota NAME --`"
        )
    return Finding(WRAPPERS, "warning", f"{script or '`run`'} {verb} {name}, {harm}", fix)
