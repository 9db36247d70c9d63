"""A real daemon in a temporary home."""

import contextlib
import json
import os
import signal
import subprocess
import textwrap
from pathlib import Path

import psutil

from slotd.client import request
from slotd.errors import NoDaemonError
from slotd.paths import Home
from slotd.store.history import History
from tests.support.commands import BIN, eventually, slotctl

SILENT = Path(__file__).with_name("silent")  # a desktop notifier that shows nothing


class Daemon:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.home = Home(str(self.folder / "state"))
        self.job_file = self.folder / "jobs.yaml"
        self.errors = self.folder / "daemon.err"
        self.env = {
            "SLOTD_HOME": self.home.root,
            "SLOTD_CONFIG": str(self.job_file),
            "PATH": f"{SILENT}:{BIN}:{os.environ['PATH']}",
            "WORK": str(self.folder),
        }
        self.flags = []
        self.process = None

    def write(self, jobs):
        """Write the job file from YAML text or from a dict."""
        text = textwrap.dedent(jobs) if isinstance(jobs, str) else json.dumps(jobs)
        self.job_file.write_text(text)
        self.job_file.chmod(0o600)

    def spawn(self, prefix=(), **options):
        with self.errors.open("ab") as errors:
            self.process = subprocess.Popen(
                [*prefix, BIN / "slotd", *self.flags],
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=errors,
                stderr=errors,
                **options,
            )

    def start(self, jobs=None, **options):
        if jobs is not None:
            self.write(jobs)
        self.spawn(**options)
        eventually(self._answers)
        return self

    def stop(self, number=signal.SIGTERM):
        self.process.send_signal(number)
        return self.process.wait(30)

    def kill(self):
        self.stop(signal.SIGKILL)

    def ask(self, op, **arguments):
        return request(op, home=self.home, **arguments)

    def ctl(self, *words, env=None, **options):
        return slotctl(*words, env=self.env | (env or {}), **options)

    def json(self, *words):
        done = self.ctl(*words, "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def runs(self, job=None, state=None):
        """Stored runs, oldest first."""
        with History(self.home) as history:
            return [run for run in history.runs(job)[::-1] if state in (None, run["state"])]

    def ended(self, job, count=1, within=30):
        """Wait until `count` runs of `job` have ended, and give the last of those."""
        return eventually(
            lambda: [run for run in self.runs(job) if run["ended"]][count - 1 : count], within
        )[0]

    def run(self, job, within=30):
        """Run a job by hand to its end."""
        run_id = self.ask("run", jobs=[job])[0]["id"]
        return eventually(
            lambda: [run for run in self.runs(job) if run["id"] == run_id and run["ended"]], within
        )[0]

    def output(self, run):
        return Path(self.home.run_log(run["id"])).read_text()

    def written(self, name):
        """Wait for a job to write a line to $WORK/name, and give the file's text."""
        path = self.folder / name
        eventually(lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text().strip()

    def close(self):
        """End the daemon, and whatever still carries this home in its environment."""
        if self.process and self.process.poll() is None:
            self.kill()
        ours = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if process.environ().get("SLOTD_HOME") == self.home.root:
                    ours += [process, *process.children(recursive=True)]
        for process in ours:
            with contextlib.suppress(psutil.Error):
                if process.pid != os.getpid():
                    process.kill()

    def _answers(self):
        assert self.process.poll() is None, self.errors.read_text()
        with contextlib.suppress(NoDaemonError):
            return self.ask("ping")


def alive(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
