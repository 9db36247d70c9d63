"""Installing the daemon under whichever service manager is there."""

import os
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from slotd import client
from slotd.errors import NoDaemonError, SlotdError
from slotd.host import agent as shared
from slotd.host import launchd
from slotd.host.agent import Agent, Step, wait_until
from slotd.host.files import replace_file
from slotd.host.systemd import Systemd
from slotd.paths import Home, job_file
from slotd.text import printable

Manager = launchd.Launchd | Systemd


def manager() -> Manager:
    if launchd.available():
        return launchd.Launchd()
    if shutil.which("systemctl"):
        return Systemd()
    raise SlotdError("neither launchctl nor systemctl is on the PATH; start `slotd` yourself")


def own_command(name: str, module: str) -> tuple[str, ...]:
    """How to start one of this installation's programs, whatever the PATH."""
    script = os.path.join(os.path.dirname(sys.executable), name)
    if os.access(script, os.X_OK):
        return (script,)
    return (sys.executable, "-P", "-c", f"from {module} import main; raise SystemExit(main())")


def _daemon_program() -> tuple[str, ...]:
    return own_command("slotd", "slotd.daemon.main")


def _written(service: Manager) -> bytes | None:
    with suppress(FileNotFoundError):
        return Path(service.file).read_bytes()
    return None


def installed(service: Manager) -> Agent | None:
    return service.parse(_written(service) or b"")


def is_current(service: Manager) -> bool:
    """Whether the installed file is what this installation of slotd would write."""
    agent = installed(service)
    if agent is None:
        return False
    return _written(service) == service.render(replace(agent, program=_daemon_program()))


def wanted(service: Manager, config: str | None) -> Agent:
    """The agent to install. A job file and a home that are not named stay as installed."""
    before = installed(service)
    config = config or os.environ.get("SLOTD_CONFIG") or (before.config if before else None)
    home = os.environ.get("SLOTD_HOME") or (before.home if before else None)
    # A relative entry would name another folder for each job.
    folders = dict.fromkeys(filter(os.path.isabs, os.get_exec_path()))
    agent = Agent(_daemon_program(), job_file(config), Home(home).root, ":".join(folders))
    for text in (*agent.argv, *agent.env.values()):
        if any(char < " " or "\ud800" <= char <= "\udfff" for char in text):
            raise SlotdError(f"a service file cannot hold the path {printable(text)}")
    return agent


def ping(home: Home) -> dict[str, Any] | None:
    with suppress(NoDaemonError):
        return dict(client.request("ping", home=home, patience=5))
    return None


def install_steps(service: Manager, agent: Agent) -> list[Step]:
    data = service.render(agent)
    write = Step(f"write {service.file}", partial(replace_file, service.file, data, 0o644))
    return _start_steps(service, Home(agent.home), None if data == _written(service) else write)


def restart_steps(service: Manager) -> list[Step]:
    if _written(service) is None:
        raise SlotdError(f"slotd is not installed ({service.file} is missing): `slotctl install`")
    return _start_steps(service, installed_home(service), None)


def uninstall_steps(service: Manager) -> list[Step]:
    remove = Step(f"remove {service.file}", partial(os.unlink, service.file))
    return service.stop(remove if os.path.lexists(service.file) else None)


def installed_home(service: Manager) -> Home:
    agent = installed(service)
    return Home(agent.home if agent else None)


def _start_steps(service: Manager, home: Home, write: Step | None) -> list[Step]:
    old = ping(home)
    if old and not service.is_loaded():
        raise SlotdError(
            f"a daemon that was started by hand (pid {old['pid']}) holds {home.root}; "
            "stop it first, which leaves its running jobs alone"
        )
    hear = partial(_hear_from_new_daemon, home, old["pid"] if old else None)
    # Neither manager starts a service whose log has no folder.
    prepare = Step(f"make sure of {home.root}", home.create)
    return [prepare, *service.start(write), Step("wait for the new daemon to answer", hear)]


def _hear_from_new_daemon(home: Home, old_pid: int | None) -> None:
    def is_new() -> bool:
        answer = ping(home)
        return answer is not None and answer["pid"] != old_pid

    if wait_until(is_new, shared.PATIENCE):
        return
    lines = [f"no new daemon has answered in {shared.PATIENCE:.0f} s; see {home.daemon_log}"]
    with suppress(OSError), open(home.daemon_log, "rb") as log:
        log.seek(max(0, os.path.getsize(home.daemon_log) - 2000))
        lines += log.read().decode(errors="replace").splitlines()[-5:]
    raise SlotdError("\n".join(lines))
