import os
import time

import pytest

from slotd.config.load import load_plan
from slotd.host import launchd
from slotd.migrate import handover
from slotd.migrate.handover import avoid_turn_of_minute
from slotd.migrate.journal import locked
from slotd.paths import Home

CRONTAB = "# caf\udce9\nMAILTO=\n  0 3 * * *\tbackup \r\nnonsense\n@reboot tunnel\n"
JOBS = "# my jobs\njobs:\n  mine:\n    run: a  # keep\n"
MOVED = {"mine", "a", "b", "backup", "tunnel"}


@pytest.fixture
def mac(machine):
    machine.has("launchctl", "crontab").in_process().set(crontab=CRONTAB, linger=1)
    machine.agent("a", StartInterval=60, RunAtLoad=True)
    machine.agent("b", StartCalendarInterval={"Minute": 0})
    machine.write_jobs(JOBS)
    return machine


def apply(mac, *words):
    return mac.slotctl("import", mac.agents, "--apply", "--wait", "0", *words, "--crontab")


def undo(mac):
    return mac.slotctl("import", "--undo", "--wait", "0")


def jobs(mac):
    return load_plan(str(mac.job_file)).jobs


def still_firing(mac):
    labels = {label for label, service in mac["services"].items() if "lingers" not in service}
    lines = [line.split() for line in mac["crontab"].split("\n") if not line.startswith("#")]
    return labels | {words[-1] for words in lines if len(words) > 1}


def snapshot(mac):
    files = {file.name: (file.read_bytes(), file.stat().st_mode) for file in mac.agents.iterdir()}
    disabled = {label for label, off in mac["overrides"].items() if off}
    return files, still_firing(mac), disabled, mac["crontab"], mac.job_file.read_bytes()


def test_apply_moves_and_undo_restores_exactly(mac):
    mac.agent("unloaded", loaded=False, StartInterval=60)
    mac.agent("off", loaded=False, StartInterval=60, Disabled=True)
    mac.agent("service", KeepAlive=True)
    before = snapshot(mac)
    result = apply(mac)
    assert result.code == 0
    assert "no daemon is running" in result.err
    assert jobs(mac).keys() == MOVED | {"unloaded", "off"}
    assert not jobs(mac)["off"].enabled
    assert mac.job_file.read_text().startswith(JOBS)
    assert snapshot(mac)[:3] == (before[0], {"service"}, {"a", "b", "unloaded"})
    after = snapshot(mac)
    assert apply(mac).out.count("moved earlier") == 6
    assert snapshot(mac) == after
    assert undo(mac).code == 0
    assert snapshot(mac) == before
    assert undo(mac).out == "nothing to undo\n"


def test_the_tools_are_found_through_the_path(machine):
    machine.has("launchctl", "crontab").set(crontab=CRONTAB)
    machine.agent("a", StartInterval=60)
    assert apply(machine).code == 0
    assert still_firing(machine) == set()
    assert undo(machine).code == 0
    assert (still_firing(machine), machine["crontab"]) == ({"a", "backup", "tunnel"}, CRONTAB)
    assert jobs(machine) == {}


def test_a_run_is_spared_when_only_list_shows_it(mac, monkeypatch):
    launchctl = launchd._launchctl

    def opaque(*words):
        done = launchctl(*words)
        done.stdout = "" if words[0] == "print" else done.stdout
        return done

    monkeypatch.setattr(launchd, "_launchctl", opaque)
    mac.set(runs_at_disable=["b"])
    assert apply(mac).code == 1
    assert (mac["killed"], jobs(mac).keys()) == ([], MOVED - {"b"})


class PowerCut(BaseException):
    pass


@pytest.mark.parametrize("cut", [apply, undo])
@pytest.mark.parametrize("then", [apply, undo])
def test_an_interruption_at_any_step_doubles_nothing_and_can_go_either_way(
    mac, monkeypatch, cut, then
):
    before, steps_left, replace = snapshot(mac), [-1], os.replace

    def step():
        steps_left[0] -= 1
        if steps_left[0] == 0:
            raise PowerCut

    mac.in_process(step).set(linger=0)
    monkeypatch.setattr(os, "replace", lambda *paths: (step(), replace(*paths)))
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for count in range(1, 100):
        if cut is undo:
            apply(mac)
        steps_left[0] = count
        try:
            cut(mac)
            break
        except PowerCut:
            assert not still_firing(mac) & jobs(mac).keys()
        if then is apply:
            assert apply(mac).code == 0
            assert (jobs(mac).keys(), still_firing(mac)) == (MOVED, set())
            assert all(job.enabled for job in jobs(mac).values())
        assert undo(mac).code == 0
        assert snapshot(mac) == before
    assert 10 < count < 99


@pytest.mark.parametrize("late", [False, True], ids=["running", "starts during the move"])
def test_a_running_original_is_left_to_finish(mac, late):
    mac.set(runs_at_disable=["b"]) if late else mac.running("b")
    result = apply(mac)
    assert (result.code, mac["killed"]) == (1, [])
    assert "b stays with launchd for now" in result.err
    assert (jobs(mac).keys(), still_firing(mac)) == (MOVED - {"b"}, {"b"})
    assert not mac["overrides"].get("b")
    mac.set(runs_at_disable=[])
    mac.running("b", None)
    assert apply(mac).code == 0
    assert (jobs(mac).keys(), still_firing(mac)) == (MOVED, set())
    undo(mac)
    assert mac.job_file.read_text() == JOBS


def test_apply_waits_for_a_run_to_end(mac):
    mac.running("b")

    def end_the_run_once_others_have_moved():
        if "a" in jobs(mac) and mac["services"].get("b", {}).get("pid"):
            mac.running("b", None)

    result = apply(mac.in_process(end_the_run_once_others_have_moved), "--wait", "1m")
    assert (result.code, mac["killed"], jobs(mac).keys()) == (0, [], MOVED)


def test_a_running_agent_with_no_timer_is_a_service(mac):
    mac.agent("helper", RunAtLoad=True)
    mac.running("helper")
    assert apply(mac).code == 0
    assert still_firing(mac) == {"helper"}


def test_a_vendors_agent_moves_only_when_named(mac):
    google = mac.agent("com.google.keystone.agent", StartInterval=3600)
    mac.agent("x", ProgramArguments=["/Applications/X.app/Contents/MacOS/x"], StartInterval=60)
    assert apply(mac).err.count("vendor's agent") == 2
    assert still_firing(mac) == {google.stem, "x"}
    mac.slotctl("import", mac.agents, google, "--apply")
    assert still_firing(mac) == {"x"}


def test_undo_keeps_later_edits_and_finds_a_renamed_job(mac):
    apply(mac)
    edited = mac.job_file.read_text().replace("  b:", "  renamed:") + "  later: {run: x}  # new\n"
    mac.write_jobs(edited)
    mac.set(crontab=mac["crontab"] + "@daily added\n")
    result = undo(mac)
    assert mac.job_file.read_text() == JOBS + "  later: {run: x}  # new\n"
    assert mac["crontab"] == CRONTAB + "@daily added\n"
    with open(result.out.split("\n")[0].split(" kept in ")[1]) as copy:
        assert copy.read() == edited


def test_jobs_pasted_from_a_preview_are_not_added_twice(mac):
    mac.write_jobs(preview := mac.slotctl("import", mac.agents, "--crontab").out)
    apply(mac)
    assert (mac.job_file.read_text(), still_firing(mac)) == (preview, set())
    undo(mac)
    assert jobs(mac) == {}


def test_a_users_job_of_the_same_name_is_never_replaced(mac):
    mac.write_jobs(own := "timezone: Asia/Tokyo\njobs:\n  a: {run: x}\n  backup: {run: y}\n")
    assert "another job named a" in apply(mac).err
    assert (still_firing(mac), jobs(mac)["backup"].command.argv[-1]) == ({"a"}, "y")
    assert jobs(mac)["backup-2"].timezone is jobs(mac)["b"].timezone is None
    undo(mac)
    assert mac.job_file.read_text() == own


def test_a_line_that_cron_does_not_have_is_not_moved(mac, tmp_path):
    (tmp_path / "stale").write_text("0 4 * * * backup\n@reboot tunnel\n")
    result = mac.slotctl("import", "--crontab", tmp_path / "stale", "--apply")
    assert "stale:1: this line is not active" in result.err
    assert jobs(mac).keys() == {"mine", "tunnel"}


@pytest.mark.parametrize(
    ("failing", "left"),
    [(f"launchctl bootout gui/{os.getuid()}/a", {"a"}), ("crontab -", {"backup", "tunnel"})],
)
def test_an_original_that_cannot_be_switched_off_gets_no_job(mac, failing, left):
    def fail_once_read():
        mac.set(fail={failing: 1} if os.path.exists(f"{Home().root}/moved.json") else {})

    result = apply(mac.in_process(fail_once_read))
    assert result.code == 1
    assert (jobs(mac).keys(), still_firing(mac)) == (MOVED - left, left)
    assert not any(mac["overrides"].get(label) for label in left)


def test_originals_come_back_if_the_job_file_cannot_be_written(mac, monkeypatch):
    before, replace = snapshot(mac), os.replace

    def full_disk(draft, path):
        if path.endswith(".yaml"):
            raise OSError(28, "No space left on device")
        replace(draft, path)

    monkeypatch.setattr(os, "replace", full_disk)
    assert "No space left" in apply(mac).err
    assert snapshot(mac) == before


def test_a_broken_job_file_stops_the_move_before_it_begins(mac):
    mac.write_jobs("jobs:\n  mine: {rnu: a}\n")
    before = snapshot(mac)
    assert apply(mac).code == 1
    assert snapshot(mac) == before


def test_a_symlinked_job_file_stays_a_symlink_with_its_mode(mac, tmp_path):
    target = mac.job_file.rename(tmp_path / "dotfiles.yaml")
    target.chmod(0o640)
    mac.job_file.symlink_to(target)
    apply(mac)
    assert mac.job_file.is_symlink()
    assert ("backup" in target.read_text(), target.stat().st_mode & 0o777) == (True, 0o640)


def test_a_job_whose_plist_is_gone_stays_with_slotd(mac):
    apply(mac)
    (mac.agents / "a.plist").unlink()
    assert "a stays with slotd" in undo(mac).err
    assert jobs(mac).keys() == {"mine", "a"}


def test_one_move_at_a_time(mac):
    with locked(Home()):
        assert "another `slotctl import`" in apply(mac).err


@pytest.mark.parametrize(("second", "slept"), [(30, []), (58, [3]), (0.5, [0.5]), (2, [])])
def test_no_handover_begins_as_the_minute_turns(monkeypatch, second, slept):
    sleeps = []
    clock = type(time)("clock")
    clock.time, clock.sleep = lambda: 600 + second, sleeps.append
    monkeypatch.setattr(handover, "time", clock)
    avoid_turn_of_minute()
    assert sleeps == slept
