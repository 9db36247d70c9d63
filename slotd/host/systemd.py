"""systemd: the daemon as a user unit."""

import os
import re
import shlex

from slotd.host.agent import STOP_SECONDS, Agent, Step, call, checked
from slotd.paths import Home, absolute

UNIT = "slotd.service"

_NO_SESSION = (
    "this needs your systemd user session (`loginctl enable-linger` keeps one running); "
    "without one, start `slotd` yourself"
)
_TEMPLATE = """\
[Unit]
Description=slotd job scheduler
StartLimitIntervalSec=0

[Service]
ExecStart=:{command}
Environment={env}
Restart=always
RestartSec=5
TimeoutStopSec={stop}
# Runs outlive the daemon, and one that runs out of memory does not stop it.
KillMode=process
OOMPolicy=continue
StandardOutput=append:{log}
StandardError=inherit

[Install]
WantedBy=default.target
"""


def _quoted(words: list[str]) -> str:
    escaped = (re.sub(r'["\\]', r"\\\g<0>", word).replace("%", "%%") for word in words)
    return " ".join(f'"{word}"' for word in escaped)


def _systemctl(*words: str) -> Step:
    argv = ("systemctl", "--user", *words)
    return Step(" ".join(argv), lambda: checked(call(*argv), _NO_SESSION))


class Systemd:
    def __init__(self) -> None:
        settings = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
        self.file = absolute(f"{settings}/systemd/user/{UNIT}")

    def render(self, agent: Agent) -> bytes:
        # The colon in front of the command turns off the expansion of `$`.
        unit = _TEMPLATE.format(
            command=_quoted(agent.argv),
            env=_quoted([f"{name}={value}" for name, value in agent.env.items()]),
            stop=STOP_SECONDS,
            log=Home(agent.home).daemon_log.replace("%", "%%"),
        )
        return unit.encode()

    def parse(self, data: bytes) -> Agent | None:
        try:
            text = data.decode().replace("%%", "%")
            lines = dict(re.findall(r"^(\w+)=:?(.*)", text, re.MULTILINE))
            env = dict(pair.split("=", 1) for pair in shlex.split(lines["Environment"]))
            return Agent.of(shlex.split(lines["ExecStart"]), env)
        except (ValueError, KeyError):
            return None

    def is_loaded(self) -> bool:
        status = call("systemctl", "--user", "is-active", UNIT)
        return status.returncode == 0 or status.stdout.strip() == "activating"

    def start(self, write: Step | None) -> list[Step]:
        return [
            *([write] if write else []),
            _systemctl("daemon-reload"),
            _systemctl("enable", UNIT),
            _systemctl("restart", UNIT),
        ]

    def stop(self, remove: Step | None) -> list[Step]:
        if not remove:
            return [_systemctl("stop", UNIT)] if self.is_loaded() else []
        return [
            _systemctl("disable", UNIT),
            _systemctl("stop", UNIT),
            remove,
            _systemctl("daemon-reload"),
        ]
