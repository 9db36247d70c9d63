import plistlib
import subprocess

import pytest

from slotd.config.load import parse_plan
from slotd.migrate.wrappers import old_calls, trace
from tests.support.commands import BIN

EXEC = f"{BIN}/slotctl exec"
GUARD = ["/usr/bin/python3", "/opt/claude-quota-guard.py"]
CALL = 'browser-slot.sh "$1" --group engage --group-max 3 -- python3 x.py'


@pytest.fixture
def wrapped(machine):
    """Import one agent that runs this script, or these arguments."""

    def run(script=None, argv=None, env=None):
        file = machine.home / "my bin/run.sh"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"#!/bin/bash\n{script}\n")
        machine.agent(
            "a",
            ProgramArguments=argv or ["/bin/bash", str(file), "one"],
            EnvironmentVariables=env or {},
            StartCalendarInterval={"Minute": 0},
        )
        result = machine.slotctl("import", machine.agents)
        result.plan = parse_plan(result.out.encode(), "/jobs.yaml")
        result.job, result.file = result.plan.jobs.get("a"), file
        return result

    return run


@pytest.mark.parametrize(
    "script",
    [
        CALL,
        'D="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"\nexec "$D/browser-slot.sh" "$1" \\\n'
        "  --group engage \\\n  --group-max 3 \\\n  -- python3 x.py >>log 2>&1",
        'set -eu\nA="${1:?name}"; shift\nW=~/browser-slot.sh\nG=${G:-engage}\necho "$(date) go"\n'
        'X=1 /bin/bash $W "x-$A" --group="$G" --group-max=3 -- python3 x.py "$@" || true',
        "export BROWSER_SLOT_GROUP=engage\nenv BROWSER_SLOT_GROUP_MAX=3 ./browser-slot.sh a -- x",
        'case "$1" in\n  post) G=post;;\n  o*|x) G=engage;;\n  *) exit 2;;\nesac\n'
        "browser-slot.sh $1 --group $G --group-max 3 -- x",
        f'if [ "$1" = post ]; then exec browser-slot.sh p --group post -- x; fi\n{CALL}',
        f'[ "$1" != post ] && exec {CALL}\nbrowser-slot.sh p --group post -- x',
        f'unused() {{ browser-slot.sh p --group post -- x; }}\nmain() {{\n  {CALL}\n}}\nmain "$@"',
        f"# browser-slot.sh p --group post -- x\necho 'browser-slot.sh p -- x'\nout=$({CALL})",
        'A=(--group engage) # g\nA+=(--group-max 3)\nbrowser-slot.sh "$1" "${A[@]}" -- x',
        f"command -v flock >/dev/null\ncommand {CALL}",
        'W=$(command -v browser-slot.sh)\n"$W" a --group engage --group-max 3 -- x',
        f'if [ -x "$0" ]; then {CALL}; else python3 x.py; fi',
        f'if [[ "$1" == post* ]]; then exec browser-slot.sh p --group post -- x; fi\n{CALL}',
        f"T=390\nBROWSER_SLOT_TIMEOUT_SEC=$(( (T + ${{U:-70}} - 10) * 2 )) {CALL}",
    ],
)
def test_the_wrappers_arguments_become_the_jobs(wrapped, script):
    result = wrapped(script)
    job, plan = result.job, result.plan
    assert (job.group, job.slot, job.limits.timeout) == ("engage", True, 900)
    assert (plan.slots, plan.reserve, plan.groups["engage"].max) == (6, 1, 3)
    assert plan.groups["post"].reserved
    assert job.command.argv == ("/bin/bash", str(result.file), "one")
    assert result.err.count(EXEC) == 1


def test_variables_come_from_the_plist_the_script_and_what_it_sources(wrapped, private_home):
    (private_home / "slots.env").write_text('BROWSER_SLOT_RESERVED_GROUPS="post, live"\n')
    script = f"""set -a; [ -f ~/slots.env ] && . ~/slots.env; set +a
export BROWSER_SLOT_TIMEOUT_SEC="${{APP_TIMEOUT_SEC:-60}}" BROWSER_SLOT_LOG=$HOME/slot.log
BROWSER_SLOT_MAX=99
unset BROWSER_SLOT_RESERVE
BROWSER_SLOT_MAX=$((2 * 4)) BROWSER_SLOT_RESERVE=2 {CALL}"""
    result = wrapped(script, env={"APP_TIMEOUT_SEC": "3700"})
    plan = result.plan
    assert (plan.slots, plan.reserve, plan.slot_log) == (8, 2, f"{private_home}/slot.log")
    assert (result.job.limits.timeout, plan.groups["live"].reserved) == (3700, True)


@pytest.mark.parametrize(
    "odd",
    [
        "BROWSER_SLOT_RESERVED_GROUPS=none",
        "BROWSER_SLOT_MAX=99999999",
        "BROWSER_SLOT_MAX=1",
        "shift '' 3;",
    ],
)
def test_an_odd_setting_costs_no_job(wrapped, odd):
    assert wrapped(f"{odd} {CALL}").job.group == "engage"


def test_a_variable_that_is_not_exported_never_reached_the_wrapper(wrapped):
    assert wrapped(f"BROWSER_SLOT_MAX=2\n{CALL}").plan.slots == 6


def test_defaults_changed_in_the_wrapper_itself_count(wrapped, private_home):
    (private_home / "browser-slot.sh").write_text('MAX="${BROWSER_SLOT_MAX:-4}"\n')
    assert wrapped(f"~/{CALL}").plan.slots == 4


@pytest.mark.parametrize(
    "script",
    [
        f"sleep $((RANDOM % 600))\n{CALL}",
        f"{CALL}\nrsync -a out/ backup/",
        f"{CALL}\n{CALL}",
        f"for n in 1 2; do {CALL}; done",
        f"export BROWSER_SLOT_TIMEOUT_SEC=$(cat limit)\n{CALL}",
    ],
)
def test_the_wrappers_timeout_does_not_spread_to_a_scripts_other_work(wrapped, script):
    result = wrapped(script)
    assert (result.job.group, result.job.limits.timeout) == ("engage", None)
    assert EXEC in result.err


@pytest.mark.parametrize(
    "script",
    [
        'browser-slot.sh a --group "$(cat group)" -- x',
        f"{CALL}\nbrowser-slot.sh p --group post -- x",
        f"{CALL} &\n{CALL} &\nwait",
        "G=a\nif pgrep x; then G=b; fi\nbrowser-slot.sh a --group $G -- x",
    ],
)
def test_with_no_one_group_each_call_takes_its_own_slot(wrapped, script):
    result = wrapped(script)
    assert (result.job.group, result.job.slot, result.job.limits.timeout) == (None, False, None)
    assert EXEC in result.err


@pytest.mark.parametrize(
    "script",
    ["browser-slot.sh a --fast -- x", 'browser-slot.sh a "${ARGS[@]}"', "eval browser-slot.sh"],
)
def test_an_uncertain_call_is_kept_and_noted(wrapped, script):
    result = wrapped(script)
    assert (result.job.slot, EXEC in result.err) == (False, False)
    assert "is kept" in result.err


def test_a_script_is_read_and_never_run(wrapped, private_home):
    wrapped(f'X=$(/usr/bin/touch ~/ran)\n: > ~/ran\nf() {{ f; f; }}; f\n. "$0"\n{CALL}')
    assert not (private_home / "ran").exists()


def test_the_patch_applies_and_leaves_no_old_call(wrapped, machine):
    result = wrapped('exec /bin/bash "$D/browser-slot.sh" é \\\n  --group g -- x')
    argv = list(result.job.command.argv)
    assert len(old_calls(trace(argv, {}, "/"))) == 1
    patch = machine.slotctl("import", machine.agents, "--edits").out
    subprocess.run(["/usr/bin/patch", "-d", "/", "-p1"], input=patch.encode(), check=True)
    assert result.file.read_text() == f"#!/bin/bash\nexec {EXEC} é \\\n  --group g -- x\n"
    assert old_calls(trace(argv, {}, "/")) == []


def test_a_wrapper_in_the_arguments_is_taken_off(wrapped):
    argv = ["/bin/bash", "/x/browser-slot.sh", "p", "--group", "post", "--", *GUARD, "--", "claude"]
    job = wrapped(argv=argv, env={"BROWSER_SLOT_TIMEOUT_SEC": "60"}).job
    assert (job.command.argv, job.group, job.quota) == (("claude",), "post", "claude")
    assert (job.limits.timeout, job.max_late) == (60, "today")


def test_a_call_in_the_jobs_own_text_is_edited_in_place(wrapped):
    job = wrapped(argv=["/bin/zsh", "-lc", "cd /x && ./browser-slot.sh a --group g -- y"]).job
    assert (job.command.argv[2], job.group) == (f"cd /x && {EXEC} a --group g -- y", "g")


@pytest.mark.parametrize(
    ("own", "command", "certain"),
    [
        (["--"], ["claude", "-p", "x"], True),
        (["--job", "a", "--quiet", "--"], ["brief"], True),
        (["brief", "--"], ["/bin/bash", "x.sh"], True),
        ([], ["/bin/bash", "x.sh", "--", "y"], True),
        (["--job=a"], ["/bin/bash", "x.sh"], True),
        (["--name", "claude", "--label", "x.sh", "--"], ["claude", "-p", "x"], True),
        (["--quiet"], ["claude", "--", "hello"], False),
        (["--quiet"], ["/bin/bash", "--", "x.sh"], False),
        (["--job", "a"], ["claude", "-p", "x"], False),
        (["--quiet"], ["npm", "run", "--", "x"], False),
        ([], ["mytool", "--", "x"], False),
    ],
)
def test_the_guard_is_taken_off_only_where_that_is_certain(wrapped, own, command, certain):
    result = wrapped(argv=(argv := [*GUARD, *own, *command]))
    job = result.job
    assert list(job.command.argv) == (command if certain else argv)
    assert ("is kept" in result.err) != certain
    assert (job.quota, job.max_late) == ("claude", "today")
    assert (job.limits.timeout, job.slot) == (None, False)
    assert result.plan.quotas["claude"].preset == "claude"


def test_a_guard_behind_the_wrapper_is_found_before_and_after_the_wrappers_edit(wrapped):
    for front in ("browser-slot.sh", EXEC):
        result = wrapped(f"{front} a --group g -- {' '.join(GUARD)} -- claude -p x")
        assert (result.job.quota, result.job.max_late) == ("claude", "today")
        assert f"\n+{EXEC} a --group g -- claude -p x\n" in result.err


@pytest.mark.parametrize("script", ["{} >>log 2>&1", "out=$({})", "exec &>log\n{}", "{} | mail me"])
def test_a_guard_stays_where_slotd_would_not_see_the_limit(wrapped, script):
    result = wrapped(script.format(f"{' '.join(GUARD)} -- claude"))
    assert result.job.quota == "claude"
    assert "its output is redirected" in result.err
    assert "@@" not in result.err


def test_a_guard_behind_a_launcher_is_taken_off_or_noted(wrapped):
    job = wrapped(argv=["uv", "run", GUARD[1], "--", "claude"]).job
    assert (job.command.argv, job.quota) == (("uv", "run", "claude"), "claude")
    assert "its command mentions claude-quota" in wrapped(argv=["flock", "x", *GUARD, "y"]).err


def test_the_catch_up_job_is_no_longer_needed(wrapped):
    result = wrapped(argv=["/usr/bin/python3", "/opt/quota-catchup.py"])
    assert result.job is None
    assert "No longer needed:\n  a (" in result.err


def test_jobs_that_shared_a_label_share_a_lock_and_the_lowest_cap(wrapped, machine):
    wrapped(CALL)
    keys = plistlib.loads((machine.agents / "a.plist").read_bytes())
    machine.agent("b", **keys | {"Label": "b", "EnvironmentVariables": {"BROWSER_SLOT_MAX": "4"}})
    result = wrapped(CALL)
    assert [job.locks for job in result.plan.jobs.values()] == [("one",), ("one",)]
    assert result.plan.slots == 4
    assert "differ on BROWSER_SLOT_MAX (4 and 6)" in result.err
