"""`python -m tests.bench VENV [ROW...]` prints the table of docs/performance.md."""

import sys
from pathlib import Path
from statistics import median

from tests.bench import behaviour, speed
from tests.bench.contenders import Bare, Cronstable, Slotd, Supervisord

ROUNDS = 5
ALL = (Slotd, Cronstable, Supervisord, Bare)
SCHEDULERS, WITH_STATUS = (Slotd, Cronstable, Bare), (Slotd, Supervisord)

# key: title, measure, who takes part, and the target as (peer, ratio); below 0 means "at least".
TIMED = {
    "hand-off": (
        "Slot hand-off (ms)",
        speed.hand_off,
        SCHEDULERS,
        {"cronstable": 1 / 2, "bare": 2},
    ),
    "throughput": (
        "Trivial jobs a second, cap of 6",
        speed.throughput,
        SCHEDULERS,
        {"cronstable": -10, "bare": -1 / 3},
    ),
    "one": (
        "Due to first instant, one job (ms)",
        speed.latency_of_one,
        SCHEDULERS,
        {"cronstable": 1},
    ),
    "hundred": (
        "The same, 100 at once (ms)",
        speed.latency_of_hundred,
        SCHEDULERS,
        {"cronstable": 1},
    ),
    "start": ("Start to ready, 1,000 jobs (s)", speed.start_to_ready, ALL, {"cronstable": 1 / 2}),
    "status-50": (
        "Status, 50 jobs (ms)",
        speed.status_time(50),
        WITH_STATUS,
        {"supervisord": 1 / 4},
    ),
    "status-1000": (
        "Status, 1,000 jobs (ms)",
        speed.status_time(1000),
        WITH_STATUS,
        {"supervisord": 1 / 8},
    ),
}
IDLE = {
    "Idle wake-ups a minute, 1,000 jobs": 1 / 2,
    "Idle CPU, 1,000 jobs (ms a minute)": 1 / 2,
    "Memory, 1,000 jobs (MiB PSS)": 1,
}
BEHAVIOURS = {
    "detached": ("A detached child, after a stop", behaviour.detached_child),
    "crash": ("After `kill -9` and a restart", behaviour.crash),
}


def print_row(title, figures, targets=None):
    verdicts = []
    for peer, ratio in (targets or {}).items():
        actual = figures["slotd"] / figures[peer]
        met = actual >= -ratio if ratio < 0 else actual <= ratio
        bound = f"{'at least' if ratio < 0 else 'at most'} {abs(ratio):.3g}"
        verdicts.append(f"{actual:.2f}× {peer} ({bound}): {'met' if met else '**missed**'}")
    cells = (figures.get(kind.name, "") for kind in ALL)
    texts = (c if isinstance(c, str) else f"{c:,.0f}" if c >= 100 else f"{c:.3g}" for c in cells)
    print(f"| {title} | {' | '.join(texts)} | {'; '.join(verdicts)} |", flush=True)


def figure(measure, kind, programs):
    """A peer that fails to run its jobs gets another try. slotd does not."""
    try:
        return measure(kind, programs)
    except speed.Unfinished as failure:
        if kind is Slotd:
            raise
        print("did not run its jobs:", *failure.args, file=sys.stderr)
        return measure(kind, programs)


def main(programs, chosen):
    print(f"| | {' | '.join(kind.name for kind in ALL)} | slotd against its target |")
    print("|---" * (len(ALL) + 2) + "|")
    for key, (title, measure, kinds, targets) in TIMED.items():
        if key in chosen:
            rounds = [
                {kind.name: figure(measure, kind, programs) for kind in kinds}
                for _ in range(ROUNDS)
            ]
            print_row(title, {name: median(r[name] for r in rounds) for name in rounds[0]}, targets)
        if key == "status-1000" and key in chosen:
            print_row("`python -c pass` (ms)", {"bare": speed.python_floor(programs)})
    if "idle" in chosen:
        figures = speed.idle(ALL, programs)
        for index, (title, ratio) in enumerate(IDLE.items()):
            print_row(
                title, {name: row[index] for name, row in figures.items()}, {"cronstable": ratio}
            )
    for key, (title, observe) in BEHAVIOURS.items():
        if key in chosen:
            print_row(title, {kind.name: observe(kind, programs) for kind in ALL[:3]})


main(Path(sys.argv[1]).absolute() / "bin", sys.argv[2:] or [*TIMED, "idle", *BEHAVIOURS])
