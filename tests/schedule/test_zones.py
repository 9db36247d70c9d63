import os
import time
from datetime import UTC, timedelta, timezone
from importlib.resources import files
from zoneinfo import ZoneInfo

import pytest

from slotd.host import zone as host_zone
from slotd.schedule.zones import wall_time, zone_name, zone_named

WINTER, SUMMER = 1_800_000_000, 1_815_000_000


def offsets(zone):
    return [(wall_time(moment, zone) - moment) / 3600 for moment in (WINTER, SUMMER)]


@pytest.fixture(autouse=True)
def restore_c_library_zone(monkeypatch):
    yield
    monkeypatch.setenv("TZ", "UTC")
    host_zone.system_zone()


@pytest.mark.parametrize(
    "setting",
    [
        "Asia/Tokyo",
        ":Europe/Paris",
        "JST-9",
        "UTC+3",
        "<+0545>-5:45",
        "CET-1CEST,M3.5.0,M10.5.0/3",
        "",
    ],
)
def test_tz_is_read_as_the_c_library_reads_it(setting, monkeypatch):
    monkeypatch.setenv("TZ", setting)
    zone = host_zone.system_zone()
    assert offsets(zone) == [time.localtime(at).tm_gmtoff / 3600 for at in (WINTER, SUMMER)]
    assert zone_named(zone_name(zone)) is zone is host_zone.system_zone()


@pytest.mark.parametrize(
    "setting", ["Mars/Base", "../../etc", "/no/such", "/", "Asia", "AAA3BBB,x"]
)
def test_a_senseless_tz_is_utc(setting, monkeypatch):
    monkeypatch.setenv("TZ", setting)
    assert host_zone.system_zone() is UTC


def test_a_relinked_or_copied_localtime_is_followed(tmp_path, monkeypatch):
    localtime = tmp_path / "localtime"
    monkeypatch.delenv("TZ")
    monkeypatch.setattr(host_zone, "LOCALTIME", str(localtime))
    zones = files("tzdata") / "zoneinfo"
    for name in ("Asia/Tokyo", "America/New_York"):
        os.symlink(zones / name, localtime)
        assert zone_name(host_zone.system_zone()) == name
        localtime.unlink()
    localtime.write_bytes((zones / "Europe/Paris").read_bytes())
    assert offsets(zone_named(zone_name(host_zone.system_zone()))) == [1, 2]


@pytest.mark.parametrize(
    "zone",
    [UTC, ZoneInfo("Europe/Dublin"), timezone(timedelta(hours=5.5)), timezone(timedelta(hours=-8))],
)
def test_a_zone_survives_being_stored_by_name(zone):
    assert offsets(zone_named(zone_name(zone))) == offsets(zone)
