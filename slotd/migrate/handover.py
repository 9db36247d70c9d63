"""What moving jobs to slotd and moving them back have in common."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from slotd import client
from slotd.errors import SlotdError
from slotd.host import launchd
from slotd.host.agent import wait_until
from slotd.host.service import ping
from slotd.migrate import crontab
from slotd.migrate.journal import Move
from slotd.paths import Home

Say = Callable[[str], None]
T = TypeVar("T")


def avoid_turn_of_minute() -> None:
    """launchd and cron fire as a minute begins. A handover then could lose or double a firing."""
    if (to_go := -(time.time() - 1) % 60) < 5:
        time.sleep(to_go)


def in_rounds(
    items: list[T],
    ready: Callable[[list[T]], list[T]],
    act: Callable[[list[T]], list[T]],
    wait: float,
    waiting: Callable[[list[T]], None],
) -> list[T]:
    """Act on items as they become ready. `act` gives those it dealt with. Returns the rest."""

    def one_round() -> bool:
        if batch := ready(items):
            avoid_turn_of_minute()
            finished = set(map(id, act(batch)))
            items[:] = [item for item in items if id(item) not in finished]
        return not items

    if not one_round() and wait:
        waiting(items)
        wait_until(one_round, wait)
    return items


def restore_agent(move: Move) -> None:
    launchd.enable(move.key)
    if move.was_loaded and not launchd.is_loaded(move.key):
        launchd.bootstrap(move.key, move.where)


def switch_lines(moves: Iterable[Move], *, on: bool) -> None:
    if lines := [move.key for move in moves if move.kind == "cron" and move.switched]:
        crontab.switch(lines, on=on)


def reload_daemon(home: Home, say: Say) -> None:
    try:
        if ping(home):
            client.request("reload", home=home)
    except SlotdError as error:
        say(f"warning: the daemon has not loaded the job file: {error}")
