"""The macOS branches against stand-ins that follow the manual pages, and Linux's own."""

import ctypes
import os
import struct
from types import SimpleNamespace

import psutil
import pytest

from slotd.host import darwin, power, system
from slotd.host.processes import birth_clock, born
from tests.support.commands import eventually
from tests.support.daemon import alive
from tests.support.processes import patched, start


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setattr(system, "MACOS", True)

    def stand_in(name, script):
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)

    return stand_in


def test_the_boot_id_on_macos_is_the_boot_session(stand_in):
    stand_in("sysctl", '[ "$*" = "-n kern.bootsessionuuid" ] && echo 6F1C-77')
    assert system.boot_id() == "6F1C-77"


@pytest.mark.parametrize(("kind", "routed"), [("-inet", True), ("-inet6", True), ("none", False)])
def test_a_default_route_of_either_kind_is_a_network_on_macos(stand_in, kind, routed):
    stand_in(
        "route",
        f'[ "$*" = "-n get {kind} default" ] && exec echo "  interface: en0"\n'
        "echo 'route: writing to routing socket: not in table' >&2",
    )
    assert power.has_default_route() is routed


@pytest.mark.parametrize(
    ("answer", "dark"),
    [
        ("Current System Capabilities are: CPU Graphics Audio Network", False),
        ("Current System Capabilities are: CPU Network", True),
        ("", False),
    ],
)
def test_a_wake_without_graphics_is_for_maintenance(stand_in, answer, dark):
    stand_in("pmset", f'[ "$*" = "-g systemstate" ] && echo "{answer}"')
    assert power.in_maintenance_wake() is dark


def test_a_missing_system_program_gives_no_answer():
    assert system.ask("no-such-program") == ""


def test_on_macos_a_job_runs_under_taskpolicy_and_beside_caffeinate(stand_in, daemon, tmp_path):
    stand_in("sysctl", "echo boot")
    stand_in("taskpolicy", 'echo "$1 $2 $3" > $WORK/policy; shift 3; exec "$@"')
    stand_in("caffeinate", 'echo "$$ $*" > $WORK/awake; exec sleep 3600')
    daemon.env["PATH"] = f"{tmp_path}/bin:{daemon.env['PATH']}"
    settings = dict.fromkeys(("background", "low_priority_io", "keep_awake"), True)
    job = {"run": "echo $$ > $WORK/pid; exec sleep 3600", **settings}
    as_macos = patched("from slotd.host import system; system.MACOS = True")
    start(daemon.start({"jobs": {"job": job}}, prefix=as_macos), "job")
    companion, *arguments = daemon.written("awake").split()
    assert arguments == ["-i", "-w", daemon.written("pid")]
    assert daemon.written("policy") == "-b -d throttle"
    daemon.ask("cancel", jobs=["job"])
    daemon.ended("job")
    assert not alive(companion)


def test_usage_and_pids_are_read_as_libsystem_lays_them_out():
    def fill(target, data):
        assert ctypes.sizeof(target) >= len(data)
        ctypes.memmove(ctypes.byref(target), data, len(data))

    def sysctlbyname(name, value, *_):
        assert name == b"hw.tbfrequency"
        fill(value._obj, struct.pack("Q", 24_000_000))

    def proc_pid_rusage(pid, flavor, usage):
        assert flavor == 1
        own, child = (24_000_000, 12_000_000), (48_000_000, 6_000_000)
        fill(usage._obj, struct.pack("16x16Q", *own, *[1] * 5, 4096, 1, 1, *child, *[1] * 4))
        return 0 if pid == 7 else -1

    def proc_listallpids(pids, size):
        assert size == ctypes.sizeof(pids)
        fill(pids, struct.pack("3i", 7, 1, 0))
        return 3

    calls = (sysctlbyname, proc_pid_rusage, proc_listallpids)
    library = darwin.LibSystem(SimpleNamespace(**{call.__name__: call for call in calls}))
    assert library.usage(7) == (3.75, 4096)
    assert library.pids() == [7, 1]
    with pytest.raises(ProcessLookupError):
        library.usage(8)


def test_a_birth_is_on_the_birth_clock():
    before = birth_clock()
    with psutil.Popen(["true"]) as process:
        birth = born(process)
    assert before <= birth
    eventually(lambda: birth <= birth_clock(), 1)


IPV4_HEAD = "Iface Destination Gateway Flags RefCnt Use Metric Mask MTU Window IRTT\n"
IPV6_DEFAULT = f"{'0' * 32} 00 {'0' * 32} 00 {'0' * 32} ffffffff 00000001 00000000"


@pytest.mark.parametrize(
    ("ipv4", "ipv6", "routed"),
    [
        ("eth0 00000000 0102A8C0 0003 0 0 0 00000000 0 0 0\n", "", True),
        ("eth0 0002A8C0 00000000 0001 0 0 0 00FFFFFF 0 0 0\n", "", False),
        ("", f"{IPV6_DEFAULT} 00200200 lo\n", False),
        ("", f"{IPV6_DEFAULT} 00000003 eth0\n", True),
    ],
)
def test_only_a_usable_default_route_is_a_network_on_linux(
    tmp_path, monkeypatch, ipv4, ipv6, routed
):
    (tmp_path / "4").write_text(IPV4_HEAD + ipv4)
    (tmp_path / "6").write_text(ipv6)
    monkeypatch.setattr(system, "MACOS", False)
    monkeypatch.setattr(power, "ROUTE_TABLES", (tmp_path / "4", tmp_path / "6"))
    assert power.has_default_route() is routed


@pytest.mark.parametrize(
    ("battery", "on_ac"),
    [
        (None, True),
        *((SimpleNamespace(power_plugged=p), p is not False) for p in (True, False, None)),
    ],
)
def test_only_a_discharging_battery_is_not_ac_power(monkeypatch, battery, on_ac):
    monkeypatch.setattr(psutil, "sensors_battery", lambda: battery)
    assert power.on_ac_power() is on_ac
