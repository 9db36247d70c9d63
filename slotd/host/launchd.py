"""launchd: the daemon's LaunchAgent, and launchctl for any agent of the user."""

import os
import plistlib
import re
import shutil
import sys
from functools import partial
from subprocess import CompletedProcess
from typing import Literal
from xml.parsers.expat import ExpatError

from slotd.errors import SlotdError
from slotd.host import agent as shared
from slotd.host.agent import Agent, Step, call, checked, wait_until
from slotd.paths import Home, absolute

LABEL = "local.slotd"

_NOT_LOADED = (3, 113)
_STILL_EXITING = 36
_WORTH_RETRYING = (5, 37)
_NO_DESKTOP = (112, 125)
_LOG_IN = "launchd has no desktop session for you: log in at the Mac's screen, then try again"
_ALLOW = "if it is switched off under System Settings > General > Login Items, switch it on"


def available() -> bool:
    return shutil.which("launchctl") is not None


def is_native() -> bool:
    return sys.platform == "darwin"


def domain() -> str:
    return f"gui/{os.getuid()}"


def _target(label: str) -> str:
    return f"{domain()}/{label}"


def _launchctl(*words: str) -> CompletedProcess[str]:
    done = call("launchctl", *words)
    if done.returncode in _NO_DESKTOP:
        checked(done, _LOG_IN)
    return done


def is_loaded(label: str) -> bool:
    return _launchctl("print", _target(label)).returncode == 0


def state(label: str) -> Literal["absent", "idle", "running"]:
    done = _launchctl("print", _target(label))
    if done.returncode:
        return "absent"
    running = re.search(r"^\s*(?:pid = [1-9]|state = running)", done.stdout, re.MULTILINE)
    # What `print` writes is no promise, and to take a run for idle would kill it.
    return "running" if running or loaded().get(label) else "idle"


def loaded() -> dict[str, int | None]:
    """Every loaded label, with its pid if it is running."""
    rows = (line.split(None, 2) for line in _launchctl("list").stdout.splitlines())
    return {
        row[2]: int(row[0]) if row[0].isdecimal() else None
        for row in rows
        if len(row) == 3 and row[0] != "PID"
    }


def overrides() -> dict[str, bool]:
    """Whether each label is disabled, for those where launchctl overrules the plist."""
    listed = _launchctl("print-disabled", domain()).stdout
    pairs = re.findall(r'"(.+)"\s*=>\s*(\w+)', listed)
    return {label: word in ("disabled", "true") for label, word in pairs}


def enable(label: str) -> None:
    checked(_launchctl("enable", _target(label)))


def disable(label: str) -> None:
    checked(_launchctl("disable", _target(label)))


def bootout(label: str) -> None:
    """Unload an agent, which kills it, and wait: launchctl returns before the agent is gone."""
    done = _launchctl("bootout", _target(label))
    expected = (0, _STILL_EXITING, *_NOT_LOADED, *_WORTH_RETRYING)
    patience = shared.PATIENCE if done.returncode in expected else 0
    if not wait_until(lambda: not is_loaded(label), patience):
        checked(done)
        raise SlotdError(f"launchd has not unloaded {label} after {patience:.0f} s")


def bootstrap(label: str, file: str) -> None:
    """Load an agent. launchd refuses for some seconds while an old instance is exiting."""
    attempts = []

    def settled() -> bool:
        attempts.append(_launchctl("bootstrap", domain(), file))
        return attempts[-1].returncode not in _WORTH_RETRYING

    wait_until(settled, shared.PATIENCE / 2)
    if attempts[-1].returncode and not is_loaded(label):
        checked(attempts[-1], _ALLOW)


def _kickstart(*flags: str) -> None:
    done = _launchctl("kickstart", *flags, _target(LABEL))
    if done.returncode != 37:  # launchd is starting it already
        checked(done)


class Launchd:
    def __init__(self) -> None:
        self.file = absolute(f"~/Library/LaunchAgents/{LABEL}.plist")

    def render(self, agent: Agent) -> bytes:
        log = Home(agent.home).daemon_log
        keys = {
            "Label": LABEL,
            "ProgramArguments": agent.argv,
            "EnvironmentVariables": agent.env,
            "RunAtLoad": True,
            "KeepAlive": True,
            "ThrottleInterval": 5,
            "ExitTimeOut": shared.STOP_SECONDS,
            # Every run would inherit any throttling, and could not undo it.
            "ProcessType": "Interactive",
            "LegacyTimers": True,
            # Runs outlive the daemon, and the next one adopts them.
            "AbandonProcessGroup": True,
            "SoftResourceLimits": {"NumberOfFiles": 4096},
            "StandardOutPath": log,
            "StandardErrorPath": log,
        }
        return plistlib.dumps(keys, sort_keys=False)

    def parse(self, data: bytes) -> Agent | None:
        try:
            keys = plistlib.loads(data)
            return Agent.of(keys["ProgramArguments"], keys["EnvironmentVariables"])
        except (ExpatError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def is_loaded(self) -> bool:
        return is_loaded(LABEL)

    def start(self, write: Step | None) -> list[Step]:
        target, was_loaded = _target(LABEL), self.is_loaded()
        allow = Step(f"launchctl enable {target}", partial(enable, LABEL))
        if was_loaded and not write:
            return [allow, Step(f"launchctl kickstart -k {target}", partial(_kickstart, "-k"))]
        # Unloading comes before writing, so that a loaded agent is never older than its file.
        return [
            *([self._unload()] if was_loaded else []),
            *([write] if write else []),
            allow,
            Step(
                f"launchctl bootstrap {domain()} {self.file}", partial(bootstrap, LABEL, self.file)
            ),
            Step(f"launchctl kickstart {target}", _kickstart),
        ]

    def stop(self, remove: Step | None) -> list[Step]:
        return [*([self._unload()] if self.is_loaded() else []), *([remove] if remove else [])]

    def _unload(self) -> Step:
        return Step(f"launchctl bootout {_target(LABEL)}", partial(bootout, LABEL))
