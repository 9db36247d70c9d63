"""Each scheduler behind one interface, with its default settings."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil


class Job(NamedTuple):
    name: str
    command: str
    due: int  # it is due daily at this moment's time of day, in UTC


def exchange(path, request):
    """The whole answer from a unix socket, or b"" if nothing listens."""
    with socket.socket(socket.AF_UNIX) as connection, contextlib.suppress(OSError):
        connection.connect(str(path))
        connection.sendall(request)
        return connection.makefile("rb").read()
    return b""


class Contender:
    def __init__(self, programs, jobs, cap=None):
        self.programs = programs
        self._temporary = tempfile.TemporaryDirectory(prefix="slotd-bench-")
        self.folder = Path(self._temporary.name)
        self.env = {
            "PATH": f"{Path(__file__).parents[1] / 'support/silent'}:{os.environ['PATH']}",
            "TZ": "UTC",
            "HOME": str(self.folder),
            "SLOTD_HOME": str(self.folder / "state"),
            "SLOTD_CONFIG": str(self.folder / "jobs.yaml"),
        }
        self.configure(jobs, cap)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self.process.wait()
        self._temporary.cleanup()

    def start(self):
        began = time.perf_counter()
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.argv(), cwd=self.folder, env=self.env, stdout=log, stderr=log
            )
        while not self.is_ready():
            assert self.process.poll() is None, (self.folder / "log").read_text()
            time.sleep(0.005)
        self.start_time = time.perf_counter() - began

    def processes(self):
        daemon = psutil.Process(self.process.pid)
        return [daemon, *daemon.children(recursive=True)]

    def command(self, *argv):
        argv = [self.programs / argv[0], *argv[1:]]
        return subprocess.run(argv, cwd=self.folder, env=self.env, capture_output=True).stdout

    def start_job(self, name):
        """For one that has no schedules."""


class Slotd(Contender):
    name = "slotd"

    def configure(self, jobs, cap):
        lines = [f"slots: {cap or 6}", "jobs:"]
        for name, command, due in jobs:
            at = time.strftime("%H:%M:%S", time.gmtime(due))
            lines += [f"  {name}:", f"    run: {json.dumps(command)}", f"    at: {at}"]
            lines += [] if cap else ["    slot: false"]
        (self.folder / "jobs.yaml").write_text("\n".join(lines) + "\n")

    def argv(self):
        return [self.programs / "slotd"]

    def is_ready(self):
        return exchange(self.folder / "state/slotd.sock", b'{"op": "ping"}\n')

    def status(self):
        return self.command("slotctl", "status")

    def stop_job(self, name):
        self.command("slotctl", "cancel", name)

    def knows_exit_code(self, name, code):
        runs = json.loads(self.command("slotctl", "history", name, "--json"))
        return any(run["exit_code"] == code for run in runs)


class Cronstable(Contender):
    name = "cronstable"

    def configure(self, jobs, cap):
        lines = ["state:", f"  path: {self.folder}/state", "  jobApi:", "    enabled: false"]
        lines += ["web:", "  listen:", f"    - unix://{self.folder}/web.sock"]
        lines += ["pools:", "  cap:", f"    slots: {cap}", "    maxQueued: 10000"] if cap else []
        lines.append("jobs:")
        for name, command, due in jobs:
            at = time.gmtime(due)
            lines += [f"  - name: {name}", f"    command: {json.dumps(command)}"]
            daily = f"{at.tm_min} {at.tm_hour} * * *"
            schedule = f"{at.tm_sec} {daily} *" if at.tm_sec else daily
            lines += [f'    schedule: "{schedule}"']
            lines += ["    pool: cap"] if cap else []
        (self.folder / "jobs.yaml").write_text("\n".join(lines) + "\n")

    def argv(self):
        return [self.programs / "cronstable", "-c", self.folder / "jobs.yaml"]

    def http(self, line):
        return exchange(self.folder / "web.sock", f"{line} HTTP/1.0\r\n\r\n".encode())

    def is_ready(self):
        return self.http("GET /version")

    def stop_job(self, name):
        assert b" 20" in self.http(f"POST /jobs/{name}/cancel")[:12]

    def knows_exit_code(self, name, code):
        runs = json.loads(self.http(f"GET /jobs/{name}/runs").partition(b"\r\n\r\n")[2])["runs"]
        return any(run.get("exit_code") == code for run in runs)


class Supervisord(Contender):
    name = "supervisord"

    def configure(self, jobs, cap):
        lines = [
            f"[unix_http_server]\nfile={self.folder}/web.sock",
            f"[supervisord]\nnodaemon=true\nchildlogdir={self.folder}",
            f"[supervisorctl]\nserverurl=unix://{self.folder}/web.sock",
            "[rpcinterface:supervisor]",
            "supervisor.rpcinterface_factory=supervisor.rpcinterface:make_main_rpcinterface",
        ]
        for name, command, _ in jobs:
            lines += [f"[program:{name}]", f"command=sh -c '{command.replace('%', '%%')}'"]
            lines += ["autostart=false", "autorestart=false", "startsecs=0", "stopasgroup=true"]
        (self.folder / "supervisord.conf").write_text("\n".join(lines) + "\n")

    def argv(self):
        return [self.programs / "supervisord", "-c", "supervisord.conf"]

    def is_ready(self):
        return exchange(self.folder / "web.sock", b"GET /none HTTP/1.0\r\n\r\n")

    def control(self, *words):
        return self.command("supervisorctl", "-c", "supervisord.conf", *words)

    def status(self):
        return self.control("status")

    def start_job(self, name):
        self.control("start", name)

    def stop_job(self, name):
        self.control("stop", name)

    def knows_exit_code(self, name, code):
        return f"exit status {code}" in (self.folder / "log").read_text()


class Bare(Contender):
    name = "bare"

    def configure(self, jobs, cap):
        (self.folder / "bare.json").write_text(json.dumps([jobs, cap]))

    def argv(self):
        return [self.programs / "python", Path(__file__).with_name("bare.py"), self.folder]

    def is_ready(self):
        return (self.folder / "ready").exists()
