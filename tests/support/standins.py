"""A machine whose PATH holds nothing but stand-ins, so that no test can reach the real tools."""

import json
import plistlib
import shlex
import subprocess
import sys
from types import SimpleNamespace

import pytest

from slotd.cli.main import main
from slotd.migrate import handover
from tests.support import standins_programs as programs


class Machine:
    def __init__(self, folder, home, monkeypatch, capsys):
        self.bin, self.home = folder / "bin", home
        self.agents = home / "Library/LaunchAgents"
        self.job_file = home / ".config/slotd/jobs.yaml"
        self._file, self._monkeypatch, self._capsys = folder / "state.json", monkeypatch, capsys
        self.bin.mkdir()
        self._file.write_text(json.dumps(programs.FRESH))
        monkeypatch.setenv("PATH", str(self.bin))

    def has(self, *tools):
        for tool in tools:
            argv = [sys.executable, "-IS", programs.__file__, str(self._file), tool]
            (self.bin / tool).write_text(f'#!/bin/sh\nexec {shlex.join(argv)} "$@"\n')
            (self.bin / tool).chmod(0o755)
        return self

    def in_process(self, before_call=lambda: None):
        """Answer from this process, for tests that make many calls."""

        def run(argv, input, **_):
            before_call()
            return subprocess.CompletedProcess(argv, *programs.run(self._file, [*argv], input))

        stand_in = SimpleNamespace(**vars(subprocess) | {"run": run})
        self._monkeypatch.setattr("slotd.host.agent.subprocess", stand_in)
        return self

    def __getitem__(self, key):
        return json.loads(self._file.read_text())[key]

    def set(self, **changes):
        self._file.write_text(json.dumps(json.loads(self._file.read_text()) | changes))

    def agent(self, label, loaded=True, **keys):
        keys = {"Label": label, "ProgramArguments": ["/bin/echo", label], **keys}
        file = self.agents / f"{label}.plist"
        self.agents.mkdir(parents=True, exist_ok=True)
        file.write_bytes(plistlib.dumps(keys))
        file.chmod(0o644)
        if loaded:
            self.running(label, None)
        return file

    def running(self, label, pid=99999):
        self.set(services=self["services"] | {label: {"pid": pid}})

    def write_jobs(self, text):
        self.job_file.parent.mkdir(parents=True, exist_ok=True)
        self.job_file.write_bytes(text.encode())

    def slotctl(self, *words):
        self._monkeypatch.setattr(sys, "argv", ["slotctl", *map(str, words)])
        self._capsys.readouterr()
        code = main()
        out, err = self._capsys.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    def stop_daemon(self):
        state = json.loads(self._file.read_text())
        for service in state["services"].values():
            programs.terminate(state, service)


@pytest.fixture(autouse=True)
def machine(tmp_path_factory, private_home, monkeypatch, capsys):
    monkeypatch.setattr(handover, "avoid_turn_of_minute", lambda: None)
    monkeypatch.setattr("slotd.host.launchd.is_native", lambda: False)
    made = Machine(tmp_path_factory.mktemp("machine"), private_home, monkeypatch, capsys)
    yield made
    made.stop_daemon()
