"""slotctl why"""

from __future__ import annotations

import json

from slotd.cli.screen import Screen
from slotd.cli.sentences import at, pause_sentence, quota_sentences
from slotd.client import request
from slotd.paths import Home
from slotd.records import TROUBLE, duration
from slotd.store.history import History
from slotd.text import plural, relative, span

TYPE_CHECKING = False
if TYPE_CHECKING:
    from argparse import ArgumentParser, Namespace

    from slotd.records import Record

_ENDINGS = {
    "ok": "ended well",
    "failed": "failed",
    "timeout": "timed out",
    "limited": "hit its quota's limit",
    "cancelled": "was cancelled",
    "lost": "was lost",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB")
    parser.add_argument("--json", action="store_true", help="print the sentences as JSON")


def run(args: Namespace) -> int:
    job = request("job", name=args.job)
    with History(Home()) as history:
        last = _last(history, args.job, "ended")
        last_started = _last(history, args.job, "started") if last and not last["started"] else None
    now = job["now"]
    parts = {
        "last": _past(job, last, last_started, now),
        "now": _present(job, now),
        "next": _future(job, now),
    }
    if args.json:
        print(json.dumps({"job": job["name"], **parts}))
        return 0
    screen = Screen()
    screen.add_wrapped(": ".join(filter(None, (job["name"], job["description"]))))
    for sentences in parts.values():
        for sentence in sentences:
            screen.add_wrapped(f"  {sentence}")
    screen.show()
    return 0


def _last(history: History, job: str, event: str) -> Record | None:
    """Of the job's own runs: a `slotctl exec` inside one often has the job's name as its label."""
    test = f"job = ? AND {event} NOTNULL AND \"trigger\" != 'exec'"
    return next(iter(history.records(f"WHERE {test} ORDER BY id DESC LIMIT 1", (job,))), None)


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:].rstrip('.')}."


def _story(run: Record, now: float) -> str:
    detail = f": {run['detail']}" if run["detail"] else ""
    if run["state"] == "skipped":
        return f"was skipped ({run['reason']}){detail}"
    if run["started"] is None:
        return f"{_ENDINGS[run['state']]}{detail}"
    waited = run["started"] - run["ready"]
    held = f" ({run['held_by']})" if run["held_by"] else ""
    start = f"started {span(waited)} late{held}" if waited >= 1 else "started on time"
    code = (
        f" with exit code {run['exit_code']}"
        if run["state"] == "failed" and run["exit_code"]
        else ""
    )
    return f"{start} and {_ENDINGS[run['state']]}{code} after {duration(run, now)}{detail}"


def _past(job: Record, last: Record | None, last_started: Record | None, now: float) -> list[str]:
    if last is None:
        return ["No run of it has ended yet." if job["running"] else "It has not run yet."]
    what = "run by hand" if last["trigger"] == "hand" else "firing"
    attempt = f" attempt {last['attempt']}," if last["attempt"] > 1 else ""
    sentences = [f"Its last {what},{attempt} due {at(last['due'], now)}, {_story(last, now)}"]
    if last_started and last_started["ended"]:
        due = at(last_started["due"], now)
        sentences.append(f"The last that ran, due {due}, {_story(last_started, now)}")
    if job["failure_streak"] > 1:
        sentences.append(f"It has failed {plural(job['failure_streak'], 'time')} in a row")
    shown = last_started or last
    if shown["state"] in TROUBLE and shown["logged"]:
        sentences.append(f"Its output: `slotctl logs {job['name']} --run {shown['id']}`")
    return [_sentence(sentence) for sentence in sentences]


def _present(job: Record, now: float) -> list[str]:
    sentences = []
    if run := job["running"]:
        limit = f", of {span(run['timeout'])} allowed" if run.get("timeout") else ""
        sentences.append(f"It has been running for {duration(run, now)}{limit}")
    if run := job["waiting"]:
        until = f"; that ends {relative(run['until'], now)}" if run["until"] else ""
        sentences.append(
            f"The run due {at(run['due'], now)} waits ({run['reason']}): {run['detail']}{until}"
        )
        if run["expires"]:
            sentences.append(f"It is skipped unless it starts by {at(run['expires'], now)}")
    if job["pause"]:
        sentences.append(f"Its firings are skipped, as {pause_sentence(job['pause'], now)}")
    if (quota := job["quota"]) and quota["state"] != "closed":
        sentences.append("; ".join(quota_sentences(quota, now)))
    if job["config_error"]:
        sentences.append("The job file has errors, so edits are not in force: `slotctl check`")
    return [_sentence(sentence) for sentence in sentences or ["Nothing holds it now"]]


def _future(job: Record, now: float) -> list[str]:
    if not job["enabled"]:
        return ["It is disabled, so it has no next run."]
    if job["next"] is None:
        return ["It runs next after a boot." if job["on_start"] else "It runs only by hand."]
    zone = f", {job['timezone']} time" if job["timezone"] else ""
    jitter = f", plus up to {span(job['jitter'])} of jitter" if job["jitter"] else ""
    sentences = [f"It is next due {at(job['next'], now)}{jitter}: {job['schedule']}{zone}"]
    if job["next_after_pause"] not in (None, job["next"]):
        sentences.append(f"Its first firing after the pause is {at(job['next_after_pause'], now)}")
    return [_sentence(sentence) for sentence in sentences]
