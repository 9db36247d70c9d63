"""Work that goes on beside the loop's main path."""

import asyncio
import contextlib
import logging
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")
log = logging.getLogger("slotd")
_tasks: set[asyncio.Task[None]] = set()


def in_background(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    task = asyncio.get_running_loop().create_task(work)
    _tasks.add(task)
    task.add_done_callback(_finished)
    return task


def _finished(task: asyncio.Task[None]) -> None:
    _tasks.discard(task)
    if not task.cancelled() and (error := task.exception()):
        log.error("internal error", exc_info=error)


async def in_thread(work: Callable[..., T], *arguments: object) -> T:
    """Like `asyncio.to_thread`, but work that hangs holds up neither other work nor the exit.

    On macOS, opening a file can hang for hours behind a privacy dialog.
    """
    from concurrent.futures import Future

    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            try:
                result.set_result(work(*arguments))
            except Exception as error:
                result.set_exception(error)

    try:
        threading.Thread(target=run, daemon=True).start()
    except RuntimeError:  # out of processes: better to stall than to drop the work
        run()
    return await asyncio.wrap_future(result)
