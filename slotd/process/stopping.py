"""Ending a tree, in the order that lets Chrome save its cookies."""

import asyncio
import signal
from collections.abc import Callable

import psutil

from slotd.host.clocks import awake
from slotd.process import chrome
from slotd.process.tree import Tree

BROWSERS_SHARE = 0.8  # of kill_after
KILL_PATIENCE = 5.0


async def stop_tree(
    tree: Tree, kill_after: float, remaining: Callable[[], list[psutil.Process]]
) -> list[psutil.Process]:
    """INT each main browser, TERM the rest, then KILL. Returns what could not be ended.

    `remaining` looks for new members, and gives all that still run.
    """
    left, began = remaining(), awake()

    async def pause() -> list[psutil.Process]:
        await asyncio.sleep(min(0.002 + (awake() - began) / 4, 0.05))
        return remaining()

    browsers = chrome.main_browsers(left)
    tree.signal(browsers, signal.SIGINT, signal.SIGCONT)
    patience = began + kill_after * BROWSERS_SHARE
    while any(pid in tree.members for pid in browsers) and awake() < patience:
        left = await pause()

    # Only once: what starts now is most likely a handler's clean-up, and may use the time left.
    tree.signal([process.pid for process in left], signal.SIGTERM, signal.SIGCONT)
    while left and awake() < began + kill_after:
        left = await pause()

    began = awake()
    while left and awake() < began + KILL_PATIENCE:
        tree.signal([process.pid for process in left], signal.SIGKILL)
        left = await pause()
    return left
