"""Stand-ins for launchctl, systemctl and crontab, with their state in one JSON file.

They follow launchctl(1), systemctl(1) and crontab(1), and the exit codes and races that users of
launchctl report. Only slotd's own service is ever really started.
"""

import fcntl
import json
import os
import signal
import sys

OWN_LABEL = "local.slotd"
FRESH = {
    "calls": [],
    "services": {},  # label: {"argv", "env", "log", "pid", "lingers"}
    "overrides": {},  # label: disabled
    "killed": [],  # labels that were unloaded in the middle of a run
    "loads": [],
    "linger": 0,  # `print` calls for which a booted-out service is still there
    "refusals": 0,  # bootstraps that fail with 5 even after that
    "lazy": False,  # a bootstrapped service does not start until it is kicked
    "broken": False,  # slotd's service never starts
    "fail": {},  # a call's leading words: exit code
    "runs_at_disable": [],  # labels whose timer fires just as they are disabled
    "crontab": None,
    "unit_enabled": False,
    "unit": None,
    "pids": [],
}


class Exit(Exception):
    pass


def spawn(state, service):
    if state["broken"]:
        return
    log = (os.POSIX_SPAWN_OPEN, 2, service["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    quiet = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in (0, 1)]
    env = {"HOME": os.environ["HOME"], **service["env"]}
    argv = service["argv"]
    service["pid"] = os.posix_spawn(argv[0], argv, env, file_actions=[*quiet, log], setsid=True)
    state["pids"].append(service["pid"])


def terminate(state, service):
    if service["pid"] in state["pids"]:
        os.kill(service["pid"], signal.SIGTERM)
        state["pids"].remove(service["pid"])
        with open(os.path.join(service["env"]["SLOTD_HOME"], "slotd.lock")) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
    service["pid"] = None


def bootstrap(state, file):
    import plistlib

    failed = Exit(5, "Bootstrap failed: 5: Input/output error")
    if not os.path.exists(file) or os.stat(file).st_mode & 0o022:
        raise failed
    with open(file, "rb") as stream:
        keys = plistlib.load(stream)
    label = keys["Label"]
    if label in state["services"]:
        raise Exit(37, "Bootstrap failed: 37: Operation already in progress")
    if state["overrides"].get(label, keys.get("Disabled")):
        raise failed
    if state["refusals"]:
        state["refusals"] -= 1
        raise failed
    service = state["services"][label] = {"pid": None}
    state["loads"].append(label)
    if label == OWN_LABEL:
        service.update(
            argv=keys["ProgramArguments"],
            env=keys["EnvironmentVariables"],
            log=keys["StandardErrorPath"],
        )
        if not state["lazy"]:
            spawn(state, service)


def launchctl(state, words, _):
    services, domain = state["services"], f"gui/{os.getuid()}"
    if words == ["list"]:
        rows = (f"{service['pid'] or '-'}\t0\t{label}\n" for label, service in services.items())
        return "PID\tStatus\tLabel\n" + "".join(rows)
    if words == ["print-disabled", domain]:
        rows = (
            f'\t\t"{label}" => {"disabled" if off else "enabled"}\n'
            for label, off in state["overrides"].items()
        )
        return "\tdisabled services = {\n" + "".join(rows) + "\t}\n"
    if words[:2] == ["bootstrap", domain]:
        return bootstrap(state, words[2])
    if not words[-1].startswith(f"{domain}/"):
        raise Exit(64, "Unrecognized target specifier.")
    verb, label = words[0], words[-1].removeprefix(f"{domain}/")
    if verb in ("enable", "disable"):
        state["overrides"][label] = verb == "disable"
        if verb == "disable" and label in state["runs_at_disable"]:
            services[label]["pid"] = 99999
        return ""
    service = services.get(label)
    if service and service.get("lingers") == 0:
        del services[label]
        service = None
    if not service:
        raise Exit(3 if verb == "bootout" else 113, f'Could not find service "{label}"')
    if verb == "print":
        if "lingers" in service:
            service["lingers"] -= 1
        running = f"running\n\tpid = {service['pid']}" if service["pid"] else "not running"
        return f"{words[-1]} = {{\n\tstate = {running}\n}}\n"
    if verb == "bootout":
        state["killed"] += [label] if service["pid"] else []
        terminate(state, service)
        service["lingers"] = state["linger"]
        if not state["linger"]:
            del services[label]
    elif verb == "kickstart":
        if "-k" in words:
            terminate(state, service)
        if not service["pid"]:
            spawn(state, service)
    else:
        raise Exit(1, f"Unrecognized subcommand: {verb}")
    return ""


def read_unit(file):
    import shlex

    with open(file) as stream:
        keys = dict(line.rstrip("\n").split("=", 1) for line in stream if "=" in line)
    command, env = (shlex.split(keys[k].replace("%%", "%")) for k in ("ExecStart", "Environment"))
    return {
        "argv": [command[0].removeprefix(":"), *command[1:]],
        "env": dict(pair.split("=", 1) for pair in env),
        "log": keys["StandardOutput"].removeprefix("append:").replace("%%", "%"),
    }


def systemctl(state, words, _):
    if words[0] != "--user":
        raise Exit(1, "Access denied")
    file = os.path.expanduser("~/.config/systemd/user/slotd.service")
    verb, services = words[1], state["services"]
    if verb == "daemon-reload":
        state["unit"] = read_unit(file) if os.path.exists(file) else None
    elif verb == "is-active":
        if "slotd" not in services:
            raise Exit(3, "inactive")
        return "active\n"
    elif not state["unit"]:
        raise Exit(5, "Unit slotd.service not found.")
    elif verb in ("enable", "disable"):
        state["unit_enabled"] = verb == "enable"
    else:
        if "slotd" in services:
            terminate(state, services.pop("slotd"))
        if verb == "restart":
            services["slotd"] = {"pid": None, **state["unit"]}
            spawn(state, services["slotd"])
    return ""


def crontab(state, words, stdin):
    if words == ["-"]:
        state["crontab"] = stdin
        return ""
    if words != ["-l"]:
        raise Exit(1, "usage: crontab")
    if state["crontab"] is None:
        raise Exit(1, "crontab: no crontab for you")
    return state["crontab"]


def run(path, argv, stdin):
    """One call, as its exit code, output and error output."""
    with open(path) as file:
        state = json.load(file)
    call = " ".join(argv)
    state["calls"].append(call)
    try:
        for start, code in state["fail"].items():
            if call.startswith(start):
                raise Exit(code, f"{argv[0]} failed: {code}")
        program = {"launchctl": launchctl, "systemctl": systemctl, "crontab": crontab}[argv[0]]
        out = program(state, argv[1:], stdin.decode(errors="surrogateescape")) or ""
        return 0, out.encode(errors="surrogateescape"), b""
    except Exit as failure:
        return failure.args[0], b"", failure.args[1].encode()
    finally:
        with open(path, "w") as file:
            json.dump(state, file)


if __name__ == "__main__":
    given = sys.stdin.buffer.read()
    with open(sys.argv[1]) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)  # `slotctl doctor` makes several calls at once
        code, out, err = run(sys.argv[1], sys.argv[2:], given)
    sys.stdout.buffer.write(out)
    sys.stderr.buffer.write(err)
    sys.exit(code)
