"""From what a keeper reported to the outcome of its run."""

import re
import signal
from collections.abc import Iterable
from datetime import tzinfo

from slotd.core.plan import Quota
from slotd.core.run import Outcome, Reason, State
from slotd.process.spawn import SHORT_TAIL
from slotd.process.table import living
from slotd.process.watch import Watch
from slotd.text import listing

SHORTEST_SECRET = 4
_WRAPPER_SKIP = re.compile(r"\s*(?:\[[^\]]*\]\s*|\d[\d:TZ+. -]*\s)*+SKIP:")


def outcome_of(watch: Watch, boot: str, now: float) -> Outcome:
    launch, report = watch.launch, watch.report or {}
    status = report.get("status")
    # What the command left behind may write the log's first line later.
    printed = report.get("printed", 1) > 0 or report.get("draining", False)
    outcome = Outcome(
        State.OK if status == 0 else State.FAILED,
        report.get("ended", now),
        exit_code=status if status is not None and status >= 0 else None,
        signal=-status if status is not None and status < 0 else None,
        cpu=round(max(report.get("cpu", 0.0), watch.meter.cpu), 3),
        memory=max(report.get("memory", 0), watch.meter.peak) or None,
        logged=printed and launch.caller is None and "error" not in report,
    )
    state, reason, detail = launch.cause or _explain(watch, outcome, boot)
    if watch.survivors:
        names = [f"{name} (pid {who.pid})" for who, name in watch.survivors.items()]
        detail = "; ".join(filter(None, (detail, f"could not end {listing(names)}")))
    return outcome._replace(state=state, reason=reason, detail=detail)


def _explain(watch: Watch, outcome: Outcome, boot: str) -> tuple[str, str | None, str | None]:
    launch, report = watch.launch, watch.report
    if report is None:
        if launch.boot != boot:
            return State.LOST, None, "the machine restarted while it ran"
        if launch.caller and not living(*launch.caller):
            return State.CANCELLED, None, "the `slotctl exec` that ran it was killed"
        return State.LOST, None, "its keeper was killed, so how it ended is not known"
    if "error" in report:
        return State.FAILED, Reason.CANNOT_START, report["error"]
    if outcome.signal:
        return State.FAILED, Reason.SIGNAL, f"killed by {_signal_name(outcome.signal)}"
    succeeded = outcome.state == State.OK
    if guest := launch.skipped_guest:
        state = State.SKIPPED if succeeded and not launch.ran_guest else outcome.state
        return state, guest.reason, guest.detail
    if succeeded and report["printed"] <= SHORT_TAIL:
        lines = [line for tail in report["tails"] for line in tail.splitlines() if line.strip()]
        if lines and all(map(_WRAPPER_SKIP.match, lines)):
            return State.SKIPPED, Reason.WRAPPER, lines[-1].strip()
    return outcome.state, None, None


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def judged(watch: Watch, outcome: Outcome, quota: Quota, zone: tzinfo) -> tuple[Outcome, str]:
    """The outcome once its output has been read for a limit, and any trouble with a pattern."""
    from slotd.quota.judge import judge

    report = watch.report or {}
    if watch.launch.cause or "status" not in report:
        return outcome, ""
    exit_code = 128 + outcome.signal if outcome.signal else outcome.exit_code or 0
    verdict = judge(quota, exit_code, report["tails"], outcome.ended, zone)
    if verdict.limited or (watch.launch.opened_quota and outcome.state == State.FAILED):
        line = verdict.line or f"exit {exit_code}"
        outcome = outcome._replace(
            state=State.LIMITED, reason=Reason.QUOTA, detail=line, reset=verdict.reset
        )
    return outcome, verdict.problem


def redacted(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return text
