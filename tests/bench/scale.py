"""`python -m tests.bench.scale VENV [PART...]`: slotd alone, as jobs and records grow."""

import contextlib
import random
import sqlite3
import sys
import time
from datetime import datetime
from functools import partial
from pathlib import Path

import psutil

from slotd.client import request
from slotd.paths import Home
from slotd.records import FIELDS
from slotd.store.history import COLUMNS, History
from tests.bench.contenders import Slotd
from tests.bench.speed import idle_jobs, milliseconds
from tests.support.commands import eventually

DAY = 86400
COMMANDS = (
    *("status", "status --json", "why job-1", "history", "history job-1", "logs job-1"),
    *("pause job-2", "resume", "run job-1 --wait", "exec label -- true", "reload"),
    *("next", "check", "simulate --days 1", "report", "report --html page.html", "doctor"),
)
SIZES = ((50, 100), (1000, 100), (10_000, 100), (50, 1_000_000))


def home_of(slotd):
    return Home(str(slotd.folder / "state"))


@contextlib.contextmanager
def while_stopped(slotd):
    slotd.process.terminate()
    slotd.process.wait()
    with contextlib.closing(sqlite3.connect(home_of(slotd).database)) as database, database:
        yield database
    slotd.start()


def past_runs(count, days=80):
    """Of 50 jobs; a tenth are skipped and a twentieth fail."""
    chance, now = random.Random(1), time.time()
    for number in range(count):
        due, luck = now - 60 - days * DAY * (1 - number / count), chance.random()
        run = dict.fromkeys(FIELDS) | {"job": f"job-{number % 50}", "due": due, "ready": due}
        run |= {"attempt": 1, "count": 1, "trigger": "schedule", "slot": 1, "logged": 0}
        if luck < 0.1:
            run |= {"state": "skipped", "reason": "global-limit", "ended": due + 5}
        else:
            run |= {"state": "ok" if luck < 0.95 else "failed", "exit_code": int(luck >= 0.95)}
            run |= {"started": due + luck, "ended": due + 5 * luck, "cpu": luck, "memory": 2**27}
        yield list(run.values())


def add_history(slotd, count):
    with while_stopped(slotd) as database:
        marks = ", ".join("?" * len(FIELDS))
        database.executemany(f"INSERT INTO runs ({COLUMNS}) VALUES ({marks})", past_runs(count))


def commands(programs):
    columns = []
    for jobs, records in SIZES:
        with Slotd(programs, idle_jobs(jobs), cap=6) as slotd:
            add_history(slotd, records)
            column = [1000 * slotd.start_time]
            for words in COMMANDS:
                column.append(milliseconds(partial(slotd.command, "slotctl", *words.split()), 5))
            columns.append(column)
    print("| ms |", " | ".join(f"{j:,} jobs, {r:,} records" for j, r in SIZES), "|")
    print("|---" * (len(SIZES) + 1) + "|")
    for title, *row in zip(
        ("start to ready", *(f"`{c}`" for c in COMMANDS)), *columns, strict=True
    ):
        print(f"| {title} |", " | ".join(f"{figure:,.0f}" for figure in row), "|")


def lateness(programs):
    """How late firings get, ten a second, while 10,000 jobs are reloaded or reported on."""
    with Slotd(programs, idle_jobs(10_000), cap=6) as slotd:
        add_history(slotd, 1_000_000)
        file = slotd.folder / "jobs.yaml"
        tick = (
            "    run: echo $SLOTD_DUE $(date +%s.%N) >> ticks\n    slot: false\n    every: 1.0{}s\n"
        )
        text = file.read_text() + "".join(f"  tick-{n}:\n{tick.format(n)}" for n in range(10))
        file.write_text(text)
        slotd.command("slotctl", "reload")
        time.sleep(12)  # by now the ticks have drifted apart

        def edit(old, new):
            nonlocal text
            text = text.replace(old, new.format(random.random()))
            file.write_text(text)
            slotd.command("slotctl", "reload")

        for title, action in {
            "nothing": lambda: time.sleep(1),
            "a reload that changes one job": lambda: edit(
                "job-7:\n    run: ", "job-7:\n    run: {} # "
            ),
            "a reload that renames all 10,000": lambda: edit("  job-", "  job-x"),
            "`report --html`": lambda: slotd.command("slotctl", "report", "--html", "page.html"),
            "`status`": slotd.status,
        }.items():
            (slotd.folder / "ticks").write_text("")
            deadline = time.monotonic() + 15
            while time.monotonic() < deadline:
                action()
            time.sleep(1)
            ticks = [line.split() for line in (slotd.folder / "ticks").read_text().splitlines()]
            worst = max(float(at) - datetime.fromisoformat(due).timestamp() for due, at in ticks)
            print(f"| Latest of {len(ticks)} firings during {title} | {1000 * worst:.0f} ms |")


def crowd(programs):
    """The daemon's CPU time for each run must not grow with the number that wait."""
    for count in (1000, 10_000):
        with Slotd(programs, idle_jobs(count), cap=6) as slotd:
            daemon, home = psutil.Process(slotd.process.pid), home_of(slotd)
            before = sum(daemon.cpu_times()[:2])
            last = request("run", home=home, jobs=[job.name for job in idle_jobs(count)])[-1]
            with History(home) as history:
                eventually(lambda h=history, n=last["id"]: h.run(n)["ended"], 300)
            each = 1000 * (sum(daemon.cpu_times()[:2]) - before) / count
            print(f"| Daemon CPU for each run, {count:,} waiting at once | {each:.2f} ms |")


def year_away(programs):
    with Slotd(programs, [], cap=6) as slotd:
        jobs = "".join(f"  job-{n}: {{run: 'true', cron: '* * * * *'}}\n" for n in range(1000))
        (slotd.folder / "jobs.yaml").write_text("jobs:\n" + jobs)
        slotd.command("slotctl", "reload")
        with while_stopped(slotd) as database:
            year_ago = time.time() - 365 * DAY
            database.execute("UPDATE marks SET mark = json_set(mark, '$.cursor', ?)", (year_ago,))
        with History(home_of(slotd)) as history:
            ((firings,),) = history.query("SELECT sum(count) FROM runs")
        print(f"| Start to ready, settling {firings:,} missed firings | {slotd.start_time:.2f} s |")


def soak(programs, total=100_000):
    jobs = [job._replace(command="echo hello") for job in idle_jobs(50)]
    with Slotd(programs, jobs, cap=6) as slotd:
        with (slotd.folder / "jobs.yaml").open("a") as file:
            file.write("retention: {runs_per_job: 200}\n")  # reached early, so that it can be seen
        daemon, home, done = psutil.Process(slotd.process.pid), home_of(slotd), 0
        for goal in range(total // 5, total + 1, total // 5):
            while done < goal:
                last = request("run", home=home, jobs=[job.name for job in jobs])[-1]
                done = last["id"]
                while last["ended"] is None:
                    last = request("wait", home=home, run=done, state=last["state"], seconds=20)
            time.sleep(1)
            sizes = {path: path.stat().st_size for path in Path(home.root).rglob("*")}
            slot_log = sum(size for path, size in sizes.items() if "slot.log" in path.name)
            print(
                f"| {done:,} runs | {daemon.memory_info().rss / 2**20:.1f} MiB"
                f" | {daemon.num_fds()} descriptors | {len(sizes):,} files"
                f" | {(sum(sizes.values()) - slot_log) / 2**20:.1f} MiB"
                f" + {slot_log / 2**20:.1f} MiB of slot.log |",
                flush=True,
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, lateness, crowd, year_away, soak)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]).absolute() / "bin")
        print(flush=True)
