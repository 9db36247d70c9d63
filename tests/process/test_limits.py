"""Stall, max_memory, and the CPU time and memory that are recorded."""

import sys

from tests.support.commands import eventually
from tests.support.processes import patched, start

MB = 2**20


def python(code):
    return [sys.executable, "-S", "-c", f"import os, time\n{code}"]


def burn(seconds):
    return f"while time.process_time() < {seconds}: pass"


def test_only_a_run_with_neither_output_nor_work_is_stalled(daemon):
    work = "for n in range(45):\n time.sleep(0.1)\n"
    jobs = {
        "hung": {"run": "echo once; sleep 3600"},
        "prints": {"run": python(work + " print(flush=True)"), "stdout": "/dev/null"},
        "works": {"run": python(work + " " + burn("n * 0.012"))},
        "children-work": {
            "run": python(f"{work} if os.fork(): os.wait(); continue\n {burn(0.012)}\n os._exit(0)")
        },
    }
    daemon.start({"defaults": {"stall": 2}, "jobs": jobs}).ask("run", jobs=list(jobs))
    hung, *others = (daemon.ended(job, within=90) for job in jobs)
    assert (hung["state"], hung["reason"]) == ("timeout", "stall")
    assert hung["ended"] - hung["started"] >= 2
    assert [run["state"] for run in others] == ["ok"] * 3


def test_max_memory_adds_up_the_tree_and_counts_shared_pages_once(either_daemon):
    fill = "data = bytearray(b'x') * 50 * 2**20"
    ready = "open(os.environ['WORK'] + '/ready', 'w').write('\\n')"
    jobs = {
        "shares": {"run": python(f"{fill}; os.fork(); os.fork(); {ready}; time.sleep(3600)")},
        "hoards": {"run": python(f"os.fork(); os.fork(); {fill}; time.sleep(3600)")},
    }
    daemon = either_daemon.start({"defaults": {"max_memory": "120MB"}, "jobs": jobs})
    start(daemon, "shares")
    daemon.written("ready")
    hoards = daemon.run("hoards")
    assert (hoards["state"], hoards["reason"]) == ("failed", "max-memory")
    assert 110 * MB < hoards["memory"] < 260 * MB
    eventually(lambda: (daemon.ask("status")["running"][0]["memory"] or 0) > 45 * MB)
    daemon.ask("cancel", jobs=["shares"])
    assert 45 * MB < daemon.ended("shares")["memory"] < 90 * MB


def test_pages_that_cease_to_be_shared_count_against_max_memory(daemon):
    code = """
data = bytearray(b'x') * 50 * 2**20
os.fork(); os.fork()
while not os.path.exists(os.environ['WORK'] + '/go'): time.sleep(0.05)
data[::4096] = bytes(len(data) // 4096)
time.sleep(3600)
"""
    often = "from slotd.process import meter; meter.NEAR_LIMIT_EVERY = 0.5"
    daemon.write({"jobs": {"job": {"run": python(code), "max_memory": "120MB"}}})
    start(daemon.start(prefix=patched(often)), "job")
    eventually(lambda: (daemon.ask("status")["running"][0]["memory"] or 0) > 45 * MB)
    (daemon.folder / "go").touch()
    assert daemon.ended("job")["reason"] == "max-memory"


def test_a_run_too_short_for_a_snapshot_has_its_cpu_time_and_memory(shared):
    run = shared(run=python(f"data = bytearray(b'x') * 80 * 2**20\n{burn(0.2)}"))
    assert 0.19 < run["cpu"] < 1
    assert 80 * MB < run["memory"] < 110 * MB


def test_a_trivial_run_is_not_charged_with_its_keepers_memory(shared):
    assert (shared(run=["true"])["memory"] or 0) < 3 * MB


def test_what_a_run_left_behind_is_charged_to_it(shared):
    code = f"""
reader, writer = os.pipe()
child = os.fork() == 0
{burn(0.2)}
if child:
    data = bytearray(b'x') * 80 * 2**20
    os.write(writer, b'.')
    time.sleep(3600)
os.read(reader, 1)
"""
    run = shared(run=python(code))
    assert 0.37 < run["cpu"] < 1.2
    assert run["memory"] > 78 * MB
