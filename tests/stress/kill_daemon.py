"""Kill the daemon at random moments under load, then compare its records with the jobs' own.

python -m tests.stress.kill_daemon --kills 1000 [--no-subreaper]
"""

import argparse
import contextlib
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from itertools import pairwise

from slotd.errors import SlotdError
from tests.support.commands import eventually
from tests.support.daemon import Daemon
from tests.support.processes import carrying_home, wait_until

SLOTS, GROUP_MAX = 5, 2
# Appends are atomic, so the order of the lines is the order of the events.
SCRIPT = """
finish() { trap '' TERM; echo "end $SLOTD_RUN_ID $1" >> "$WORK/events"; exit $1; }
trap 'finish 99' TERM
echo "start $SLOTD_RUN_ID $SLOTD_JOB $SLOTD_DUE $SLOTD_ATTEMPT" >> "$WORK/events"
echo "output of $SLOTD_RUN_ID"
[ $((SLOTD_RUN_ID % 5)) = 0 ] && { sleep 3600 & }
sleep ${NAP:-0.$((SLOTD_RUN_ID % 3))$((SLOTD_RUN_ID % 7))} & wait $!
finish $((SLOTD_RUN_ID % 4))
"""
BY_HAND = {
    **{f"plain-{n}": {} for n in range(3)},
    **{f"grouped-{n}": {"group": "few"} for n in range(3)},
    **{f"locked-{n}": {"locks": ["only"]} for n in range(2)},
    "instant": {"env": {"NAP": "0"}},
    "prepared": {"env_file": "variables"},
    "retried": {"retries": 1, "retry_delay": 0.1},
    "slow": {"timeout": 1, "env": {"NAP": "2"}},
}
SCHEDULED = {
    "ticks": {"every": 1},
    "ticks-grouped": {"every": 1, "group": "few", "overlap": "queue"},
}
JOBS = BY_HAND | SCHEDULED


def batter(daemon, kills, seed):
    """Returns the ids of the runs that a daemon promised, and how many died while starting."""
    chance, promised, early = random.Random(seed), set(), 0
    (daemon.folder / "variables").write_text("NAP=0.05\n")
    daemon.write(
        {
            "slots": SLOTS,
            "wake_delay": 0,
            "groups": {"few": {"max": GROUP_MAX}},
            "jobs": {name: {"run": SCRIPT, **keys} for name, keys in JOBS.items()},
        }
    )
    start_up = 0.0
    for _ in range(kills):
        began = time.monotonic()
        if start_up and chance.random() < 0.3:
            daemon.spawn()
            life, early = start_up * chance.uniform(0.4, 1), early + 1
        else:
            daemon.start()
            start_up, life = time.monotonic() - began, chance.uniform(0, 0.4)
        # From a thread, so that the kill may fall inside a request.
        killer = threading.Timer(life, daemon.kill)
        killer.start()
        while killer.is_alive():
            with contextlib.suppress(SlotdError):
                asked = daemon.ask("run", jobs=chance.sample(sorted(BY_HAND), 3))
                promised |= {run["id"] for run in asked}
            killer.join(chance.uniform(0, 0.04))
        assert daemon.process.returncode == -9, daemon.errors.read_text()
    return promised, early


def drain(daemon):
    def settled():
        unfinished = [run for run in daemon.runs() if run["ended"] is None]
        return all(run["job"] in SCHEDULED and run["state"] == "waiting" for run in unfinished)

    daemon.start()
    paused = daemon.ctl("pause", *SCHEDULED)
    assert paused.returncode == 0, paused.stderr
    eventually(settled, 120)
    daemon.stop()


def faults_in_events(events):
    running, seen = {}, Counter()
    for kind, run_id, *rest in events:
        if kind == "end":
            running.pop(run_id, None)
            continue
        running[run_id] = job = rest[0]
        seen.update([run_id, tuple(rest)] if job in SCHEDULED else [run_id])
        keys = [JOBS[name] for name in running.values()]
        if (
            len(running) > SLOTS
            or len(set(running.values())) < len(running)
            or sum("group" in job for job in keys) > GROUP_MAX
            or sum("locks" in job for job in keys) > 1
        ):
            yield f"a cap was exceeded by {running}"
    yield from (f"{attempt} started {n} times" for attempt, n in seen.items() if n > 1)


def faults_in_records(daemon, events, promised):
    runs = {run["id"]: run for run in daemon.runs()}
    starts = {int(event[1]): event[2:] for event in events if event[0] == "start"}
    codes = {int(event[1]): int(event[2]) for event in events if event[0] == "end"}
    for run_id in (starts.keys() | promised) - runs.keys():
        yield f"run {run_id} has no record"
    for run_id, run in runs.items():
        start, code, state = starts.get(run_id), codes.get(run_id), run["state"]
        if state in ("waiting", "skipped"):
            # A job has one waiting run, so one that is owed again may merge with a later one.
            merged = any(n > run_id and job == run["job"] for n, (job, *_) in starts.items())
            right = not start and (
                run_id not in promised or ("took its place" in run["detail"] and merged)
            )
        elif state == "timeout":
            # On a busy machine the stop may come before the script's first line.
            right = run["job"] == "slow" and run["exit_code"] == code
        else:
            right = (
                start
                and (start[0], int(start[2])) == (run["job"], run["attempt"])
                and (state, run["exit_code"]) == ("failed" if code else "ok", code)
                and code != 99
                and (not run["logged"] or daemon.output(run) == f"output of {run_id}\n")
            )
        if not right:
            yield f"the job wrote {start} and exit {code}, but the record is {run}"
    for job in SCHEDULED:
        firings = sorted((run["due"], run["count"]) for run in runs.values() if run["job"] == job)
        for (before, _), (due, count) in pairwise(firings):
            if round(due - before) != count:
                yield f"{job} has {count} firings on record from {before} to {due}"


def stress(daemon, kills, seed=0):
    """Returns figures, and the faults that were found."""
    promised, early = batter(daemon, kills, seed)
    drain(daemon)
    events = [line.split() for line in (daemon.folder / "events").read_text().splitlines()]
    faults = [*faults_in_events(events), *faults_in_records(daemon, events, promised)]
    if not wait_until(lambda: not carrying_home(daemon), 15):
        faults.append(f"left behind: {carrying_home(daemon)}")
    if "Traceback" in daemon.errors.read_text():
        faults.append(daemon.errors.read_text())
    runs = daemon.runs()
    figures = {
        "kills": kills,
        "kills during start-up": early,
        "runs promised by hand": len(promised),
        "attempts started": sum(event[0] == "start" for event in events),
        "records": dict(Counter(run["state"] for run in runs)),
    }
    return figures, faults


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-subreaper", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Daemon(folder)) as daemon:
        daemon.env["HOME"] = folder
        daemon.flags = ["--no-subreaper"] * args.no_subreaper
        figures, faults = stress(daemon, args.kills, args.seed)
    for name, value in (figures | {"faults": len(faults)}).items():
        print(f"{name}: {value}")
    print(*faults, sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
