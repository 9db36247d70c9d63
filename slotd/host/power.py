"""The state of the machine that a run may wait for."""

import psutil

from slotd.host import system

_ROUTE_UP, _ROUTE_REJECTS = 0x1, 0x200
ROUTE_TABLES = ("/proc/net/route", "/proc/net/ipv6_route")


def on_ac_power() -> bool:
    battery = psutil.sensors_battery()
    return battery is None or battery.power_plugged is not False


def in_maintenance_wake() -> bool:
    """Is this a Mac that has woken without its display, and will soon sleep again?"""
    state = system.ask("pmset", "-g", "systemstate") if system.MACOS else ""
    return "CPU" in state and "Graphics" not in state


def has_default_route() -> bool:
    """Read the routing table. Nothing is sent."""
    if system.MACOS:
        answers = (
            system.ask("route", "-n", "get", kind, "default") for kind in ("-inet", "-inet6")
        )
        return any("interface:" in answer for answer in answers)
    ipv4, ipv6 = map(_rows, ROUTE_TABLES)
    flags = [row[3] for row in ipv4 if row[1] == row[7] == "00000000"]
    flags += [row[8] for row in ipv6 if row[1] == "00"]
    return any(int(flag, 16) & (_ROUTE_UP | _ROUTE_REJECTS) == _ROUTE_UP for flag in flags)


def _rows(table: str) -> list[list[str]]:
    try:
        with open(table) as lines:
            return [line.split() for line in lines]
    except FileNotFoundError:
        return []
