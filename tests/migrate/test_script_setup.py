"""The set-up that slotd replaces, moved by the commands of docs/migration.md on a real daemon."""

import re
import subprocess
import time
from pathlib import Path

from slotd.client import request
from slotd.paths import Home
from slotd.store.history import History
from tests.support.commands import BIN, eventually

GUIDE = Path(__file__).parents[2] / "docs/migration.md"
FEEDS = [f"feed{number}" for number in range(4)]
SCRAPERS = [f"scrape{number}" for number in range(3)]
SCRIPTS = {
    # It holds no cap itself, so every cap that holds is slotd's.
    "browser-slot.sh": """
[ -e ~/busy ] && { echo "SKIP: $1: no slot"; exit 0; }
while [ "$1" != -- ]; do shift; done
shift; exec "$@"
""",
    "run-account.sh": """
set -u
ACCOUNT="$1"
SCRIPT_DIR="$(cd "$(dirname "$0")" && pwd)"
case "$ACCOUNT" in
  feed*) GROUP=engage MAX=3 ;;
  publish) GROUP=post MAX=0 ;;
  *) GROUP=scrape MAX=9 ;;
esac
BROWSER_SLOT_TIMEOUT_SEC="$APP_TIMEOUT_SEC" exec "$SCRIPT_DIR/browser-slot.sh" "$ACCOUNT" \\
  --group "$GROUP" --group-max "$MAX" \\
  -- "$SCRIPT_DIR/browse" "$ACCOUNT"
""",
    "browse": "mkdir ~/open/$1; until [ -e ~/go ]; do sleep 0.1; done; rmdir ~/open/$1",
    "ask": '[ -e ~/spent ] && { echo "Claude AI usage limit reached"; exit 1; }; echo answer',
}


def write_script(path, text):
    path.write_text(f"#!/bin/bash\n{text}\n")
    path.chmod(0o755)


def follow(machine, block):
    path = f"{machine.bin}:{BIN}"
    argv = ["/usr/bin/env", f"PATH={path}", "/bin/bash", "-eo", "pipefail", "-c", block]
    done = subprocess.run(argv, cwd=machine.home, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def ended(job):
    with History(Home()) as history:
        return [
            run["state"] for run in history.runs(job) if run["ended"] and run["trigger"] != "exec"
        ]


def run_to_end(job):
    count = len(ended(job))
    request("run", jobs=[job])
    return eventually(lambda: ended(job)[: -count or None])[0]


def set_up(machine):
    tools, minute = machine.home / "tools", (time.gmtime().tm_min + 30) % 60
    for folder in (tools, machine.home / "open"):
        folder.mkdir()
    for name, text in SCRIPTS.items():
        write_script(tools / name, text)
    twelve = {"StartCalendarInterval": [{"Hour": h, "Minute": minute} for h in range(0, 24, 2)]}
    for name in (*FEEDS, *SCRAPERS, "publish"):
        machine.agent(
            name,
            ProgramArguments=["/bin/bash", f"{tools}/run-account.sh", name],
            EnvironmentVariables={"APP_TIMEOUT_SEC": "3700"},
            Nice=5,
            LowPriorityIO=True,
            ProcessType="Background",
            **twelve,
        )
    for name in ("brief", "digest"):
        guard = ["/usr/bin/python3", f"{tools}/claude-quota-guard.py", "--job", name, "--"]
        machine.agent(name, ProgramArguments=[*guard, f"{tools}/ask"], RunAtLoad=True, **twelve)
    machine.agent("catchup", ProgramArguments=[f"{tools}/quota-catchup.py"], StartInterval=1800)
    machine.has("launchctl", "crontab").set(crontab="@reboot /bin/echo hello\n", linger=1)
    (machine.bin / "patch").symlink_to("/usr/bin/patch")


def assert_caps_and_post_lane_hold(home):
    def browsing():
        return sorted(folder.name.rstrip("0123") for folder in (home / "open").iterdir())

    request("run", jobs=FEEDS)
    eventually(lambda: len(browsing()) == 3)
    request("run", jobs=SCRAPERS)
    eventually(lambda: len(browsing()) == 5)
    request("run", jobs=["publish"])
    eventually(lambda: "publish" in browsing())
    assert browsing() == ["feed"] * 3 + ["publish"] + ["scrape"] * 2
    assert len(request("status")["waiting"]) == 2
    (home / "go").touch()
    eventually(lambda: not any(request("status")[key] for key in ("running", "waiting")))
    assert {ended(job)[0] for job in (*FEEDS, *SCRAPERS, "publish")} == {"ok"}
    (home / "go").unlink()


def assert_breaker_holds(home):
    (home / "spent").touch()
    assert run_to_end("brief") == "limited"
    request("run", jobs=["digest"])
    waiting = {run["job"]: run["reason"] for run in request("status")["waiting"]}
    assert waiting["digest"] == "quota"
    (home / "spent").unlink()
    subprocess.run([BIN / "slotctl", "quota", "close", "claude"], check=True)
    eventually(lambda: not any(request("status")[key] for key in ("running", "waiting")))
    assert ended("digest")[0] == "ok"


def test_the_guide_moves_the_script_set_up_whole_and_back(machine):
    set_up(machine)
    home, labels = machine.home, set(machine["services"])
    steps = re.findall(r"```sh\n(.*?)```", GUIDE.read_text(), re.S)
    install, preview, move, edit, doctor, go_back = steps
    try:
        for block in (install, preview, move):
            follow(machine, block)
        assert list(machine["services"]) == ["local.slotd"]
        assert machine.job_file.read_text().count("timeout: 1h1m40s") == 8
        assert_caps_and_post_lane_hold(home)
        assert ended("brief") == ended("echo-hello") == []
        assert_breaker_holds(home)
        (home / "busy").touch()
        assert run_to_end("feed0") == "skipped"

        follow(machine, edit)
        follow(machine, doctor)
        (home / "tools/browser-slot.sh").unlink()
        assert_caps_and_post_lane_hold(home)
        assert_breaker_holds(home)
    finally:
        (home / "go").touch()
    follow(machine, go_back)
    assert (set(machine["services"]), machine["crontab"]) == (labels, "@reboot /bin/echo hello\n")


def test_an_edited_script_keeps_its_limit_and_its_other_work(machine, daemon):
    script = machine.home / "job.sh"
    write_script(script, "browser-slot.sh a -- sleep 3\nRESULT=$?\nsleep 0.1; echo got $RESULT")
    env = {"BROWSER_SLOT_TIMEOUT_SEC": "1"}
    machine.agent("a", ProgramArguments=[str(script)], EnvironmentVariables=env, StartInterval=900)
    jobs = machine.slotctl("import", machine.agents).out
    script.write_text(script.read_text().replace("browser-slot.sh", f"{BIN}/slotctl exec"))
    assert "got 124" in daemon.start(jobs).output(daemon.run("a"))
