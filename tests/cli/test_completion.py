"""The scripts, by pressing Tab in real shells."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys

import pytest

from slotd.cli.completion import bash, grammar, zsh
from slotd.cli.main import COMMANDS
from tests.support.commands import BIN, slotctl

JOBS = {
    "groups": {"browse": {}},
    "quotas": {"api": {"exit_codes": [75]}},
    "jobs": {name: {"run": "true"} for name in ("feed:one", "mail@work", "sync")},
}
SET_UP = {
    "bash": "source {script}",
    "zsh": "source {script}",
    "zsh-fpath": "fpath=({script.parent} $fpath); autoload -U compinit; compinit -u -D",
}
COMPLETED = {
    "hist": "history",
    "why sy": "why sync",
    "why feed:": "why feed:one",
    "run sync --force feed:o": "run sync --force feed:one",
    "why mail@w": "why mail@work",
    "why mail@": "why mail@work",
    "why sync sy": "why sync sy",
    "why jobs.y": "why jobs.y",
    "pause --note 'a b' --cat": "pause --note a b --catch-up",
    "pause --group ": "pause --group browse",
    "pause --group=b": "pause --group=browse",
    "history -n 5 sy": "history -n 5 sync",
    "quota op": "quota open",
    "quota open --for 2h a": "quota open --for 2h api",
    "quota test gem": "quota test gemini",
    "exec x --quota a": "exec x --quota api",
    "exec x -- slotct": "exec x -- slotctl",
    "check --config jobs.y": "check --config jobs.yaml",
    "next --config other.yaml el": "next --config other.yaml elsewhere",
    "completion z": "completion zsh",
}


def typed_into(shell, set_up, lines, folder, env):
    """Each line as it stands after one Tab."""
    argv = ["bash", "--norc", "--noprofile", "-i"] if shell == "bash" else ["zsh", "-f", "-i"]
    ours, theirs = pty.openpty()
    env = os.environ | env | {"TERM": "dumb", "INPUTRC": os.devnull}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = subprocess.Popen(argv, cwd=folder, env=env, start_new_session=True, **streams)

    def answer(keys):
        os.write(ours, keys.encode())
        seen = b""
        while not (found := re.search(rb"<<<(.*)>>>.*READY", seen, re.DOTALL)):
            assert select.select([ours], [], [], 30)[0], seen
            seen += os.read(ours, 65536)
        return found[1].decode()

    try:
        show = """show() { printf '<<''<%s>>''>\\n' "$*"; }; PS1=REA''DY"""
        answer(f"{set_up}; {show}; [ -z $ZSH_VERSION ] || bindkey -e; show\n")
        # Control-A goes to the start of the line, so that it is shown and not run.
        return {line: answer(f"slotctl {line}\t\x01show \n") for line in lines}
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("way", SET_UP)
def test_tab_completes_commands_options_and_names(daemon, way):
    shell = way.partition("-")[0]
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    daemon.write(JOBS)
    (daemon.folder / "other.yaml").write_text("jobs: {elsewhere: {run: x}}")
    script = daemon.folder / "functions" / "_slotctl"
    script.parent.mkdir()
    script.write_text({"bash": bash, "zsh": zsh}[shell].script(grammar.grammar()))
    wanted = dict(list(COMPLETED.items())[: 2 if way == "zsh-fpath" else None])
    if sys.platform == "darwin" and shell == "bash":
        del wanted["why jobs.y"]  # bash 3.2 always falls back on file names
    seen = typed_into(shell, SET_UP[way].format(script=script), wanted, daemon.folder, daemon.env)
    assert seen == {line: f"slotctl {completed}" for line, completed in wanted.items()}


def test_the_script_names_every_command_and_no_hidden_option():
    done = slotctl("completion", "bash")
    assert done.returncode == 0
    assert all(f"/{name}:options)" in done.stdout for name in COMMANDS)
    assert "/completion:options) source= fixed='-h --help' ;;" in done.stdout


def test_names_come_from_the_daemon_or_else_the_file_or_else_history(daemon):
    def names():
        return daemon.ctl("completion", "bash", "--names", "jobs").stdout.split()

    daemon.start(JOBS)
    daemon.write({"jobs": {"new": {"rnu": "true"}, "$(reboot)": {}}})
    assert names() == ["feed:one", "mail@work", "sync"]
    daemon.stop()
    assert names() == ["new"]
    daemon.job_file.unlink()
    assert names() == ["feed:one", "mail@work", "sync"]


def test_asking_for_names_imports_nothing_slow(daemon):
    daemon.write(JOBS)
    argv = [sys.executable, "-X", "importtime", BIN / "slotctl", "completion", "zsh"]
    env = os.environ | daemon.env
    done = subprocess.run([*argv, "--names", "groups"], env=env, capture_output=True, text=True)
    assert done.stdout == "browse\n"
    assert not re.search("pydantic|asyncio|apscheduler", done.stderr)
