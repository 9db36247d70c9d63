"""slotctl doctor: what bites under launchd, each with its fix."""

import argparse
import asyncio
import json
from collections.abc import Callable
from functools import partial

from slotd import client
from slotd.cli.screen import RED, YELLOW, Screen
from slotd.config.load import load_plan
from slotd.daemon import doctor_setup as setup
from slotd.daemon.background import in_thread
from slotd.daemon.doctor_findings import Finding
from slotd.errors import NoDaemonError, SlotdError
from slotd.host.service import ping
from slotd.paths import Home, job_file
from slotd.text import listing, plural, span

PATIENCE = 30.0
DAEMON_PATIENCE = 90.0
_STYLES = {"error": RED, "warning": YELLOW}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--notify", action="store_true", help="also send a test through each notification channel"
    )
    parser.add_argument("--json", action="store_true", help="answer in JSON")


async def _attempt(check: str, work: Callable[[], list[Finding]]) -> list[Finding]:
    """One check that fails or hangs never stops the others."""
    try:
        return await asyncio.wait_for(in_thread(work), PATIENCE)
    except TimeoutError:
        return [_unchecked(check, f"no answer in {span(PATIENCE)}; is a privacy dialog open?")]
    except (SlotdError, OSError) as error:
        return [_unchecked(check, error)]


def _unchecked(check: str, why: object) -> Finding:
    message = f"not checked: {why}".replace("\n", "; ")
    return Finding(check, "warning", message, "remove that cause, and ask again")


def _from_daemon(home: Home, notify: bool) -> list[Finding]:
    try:
        answer = client.request("doctor", home=home, patience=DAEMON_PATIENCE, notify=notify)
    except SlotdError as error:
        return [Finding("daemon", "error", str(error), "run `slotctl restart`")]
    return [Finding(*row) for row in answer["findings"]]


def _leftovers(home: Home, config: str | None) -> list[Finding]:
    try:
        jobs = load_plan(config or setup.installed_job_file(home) or job_file()).jobs
    except SlotdError:
        message = "not checked, nor are wrappers, as the job file cannot be loaded"
        return [Finding(setup.ORIGINALS, "warning", message, "see `slotctl check`")]
    findings = setup.wrapper_findings(jobs)
    try:
        return setup.original_findings(home, jobs) + findings
    except (SlotdError, OSError) as error:
        return [_unchecked(setup.ORIGINALS, error), *findings]


async def _examine(home: Home, pid: int | None, config: str | None, notify: bool) -> list[Finding]:
    inside = asyncio.ensure_future(in_thread(_from_daemon, home, notify)) if pid else None
    agent, leftovers = await asyncio.gather(
        _attempt(setup.AGENT, partial(setup.agent_findings, home, pid)),
        _attempt(setup.ORIGINALS, partial(_leftovers, home, config)),
    )
    if inside:
        return agent + await inside + leftovers
    message = f"none answers in {home.root}, so no job runs, and the checks inside it were not made"
    fix = f"run `slotctl install`; if that is done, {home.daemon_log} says why it stopped"
    return [*agent, Finding("daemon", "error", message, fix), *leftovers]


def _show(findings: list[Finding]) -> None:
    screen = Screen()
    for finding in findings:
        whose = f"{listing(finding.jobs)}: " if finding.jobs else ""
        line = f"{finding.level:<8} {finding.check}: {whose}{finding.message}"
        screen.add_wrapped(line, _STYLES.get(finding.level))
        if finding.fix:
            screen.add_wrapped(f"{'':<8} fix: {finding.fix}")
    counts = {level: sum(finding.level == level for finding in findings) for level in _STYLES}
    screen.add()
    screen.add(listing(plural(n, level) for level, n in counts.items() if n) or "No problems")
    screen.show()


def run(args: argparse.Namespace) -> int:
    home = Home()
    daemon = ping(home) or {}
    findings = asyncio.run(_examine(home, daemon.get("pid"), daemon.get("config"), args.notify))
    ok = all(finding.level != "error" for finding in findings)
    if args.json:
        rows = [finding._asdict() for finding in findings]
        print(json.dumps({"ok": ok, "pid": daemon.get("pid"), "findings": rows}))
    else:
        _show(findings)
    return int(not ok) if daemon else NoDaemonError.exit_code
