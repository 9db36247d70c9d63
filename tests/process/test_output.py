"""A run's log stays small, whatever is printed, and can be followed while it is cut."""

import os
import random
import re
import subprocess
from pathlib import Path

import psutil
import pytest

from slotd.process.output import KEPT_BYTES, LARGEST_LOG, CappedLog
from slotd.store.logs import LogReader
from tests.support.commands import BIN, eventually
from tests.support.processes import start

GAP = re.compile(rb"\n\[slotd left out +(\d+) bytes\]\n")
UNTIL_GO = 'until [ -e "$WORK/go" ]; do sleep 0.02; done'


def test_a_gigabyte_without_a_line_break_costs_bounded_disk_and_memory(daemon):
    flood = f"echo first; head -c {2**30} /dev/zero; echo last; echo > $WORK/done; {UNTIL_GO}"
    jobs = {"job": {"run": flood, "quota": "q"}}
    daemon.start({"quotas": {"q": {"preset": "claude"}}, "jobs": jobs})
    keeper = psutil.Process(start(daemon, "job")["keeper"])
    eventually((daemon.folder / "done").exists, 240)
    eventually(lambda: Path(daemon.home.run_log(1)).read_bytes().endswith(b"last\n"))
    assert keeper.memory_info().rss < 30 * 2**20
    (daemon.folder / "go").touch()
    assert daemon.ended("job")["state"] == "ok"
    (log,) = Path(daemon.home.logs).iterdir()
    assert log.stat().st_size <= LARGEST_LOG
    head, left_out, tail = GAP.split(log.read_bytes())
    assert (head[:6], tail[-5:]) == (b"first\n", b"last\n")
    assert len(head) + int(left_out) + len(tail) == 2**30 + 11


def test_bytes_that_are_not_text_are_kept_exactly(shared, tmp_path):
    (tmp_path / "noise").write_bytes(noise := random.Random(1).randbytes(100_000))
    assert shared(run=["cat", str(tmp_path / "noise")])["state"] == "ok"
    env = os.environ | shared.daemon.env
    assert subprocess.check_output([BIN / "slotctl", "logs", "job"], env=env) == noise


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_an_output_file_that_is_full_loses_output_but_not_the_run(shared):
    assert shared.output(run="seq 100000", stdout="/dev/full").endswith("\n100000\n")


def test_following_a_log_goes_on_across_its_cuts(daemon):
    job = {"run": f"echo 0; {UNTIL_GO}; seq 1500000"}
    start(daemon.start({"jobs": {"job": job}}), "job")
    follow = [BIN / "slotctl", "logs", "job", "-f"]
    with subprocess.Popen(follow, env=os.environ | daemon.env, stdout=subprocess.PIPE) as follower:
        assert follower.stdout.readline() == b"0\n"
        (daemon.folder / "go").touch()
        pieces = GAP.split(follower.stdout.read())[::2]
    numbers = [int(line) for piece in pieces for line in piece.split(b"\n")[1:-1]]
    assert numbers == sorted(set(numbers))
    assert (numbers[0], numbers[-1]) == (2, 1500000)


def test_a_reader_that_keeps_up_misses_and_repeats_nothing(tmp_path):
    log, reader = CappedLog(str(tmp_path / "log")), LogReader(str(tmp_path / "log"))
    chance = random.Random(2)
    for _ in range(40):
        pieces = [chance.randbytes(chance.randrange(1, 65536)) for _ in range(KEPT_BYTES // 65536)]
        for piece in pieces:
            log.write(piece)
        log.flush()
        assert reader.read() == b"".join(pieces)
    log.close()
    assert GAP.search((tmp_path / "log").read_bytes())


def test_a_log_that_retention_has_removed_does_not_come_back(tmp_path):
    log = CappedLog(str(tmp_path / "log"))
    log.write(b"from a process that was left running")
    (tmp_path / "log").unlink()
    for _ in range(2 * LARGEST_LOG // 65536):
        log.write(bytes(65536))
    log.close()
    assert os.listdir(tmp_path) == []
