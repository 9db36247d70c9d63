"""The control socket. Whatever a client does, it costs one connection and bounded memory."""

import asyncio
import contextlib
import json
import logging
import os
import socket
from collections.abc import Awaitable, Callable
from typing import Any

from slotd.client import at_address
from slotd.errors import SlotdError

LARGEST_REQUEST = 4 * 2**20
MOST_CLIENTS = 64
CLIENT_PATIENCE = 10.0
log = logging.getLogger("slotd")


class Server:
    def __init__(self, path: str, answer: Callable[[dict[str, Any]], Awaitable[object]]) -> None:
        self._path = path
        self._answer = answer
        self._server: asyncio.Server | None = None
        self._file: os.stat_result | None = None
        self._awaited: dict[
            asyncio.StreamWriter, None
        ] = {}  # clients whose turn it is, oldest first

    @property
    def in_place(self) -> bool:
        try:
            return self._file is not None and os.path.samestat(os.stat(self._path), self._file)
        except OSError:
            return False

    async def listen(self) -> None:
        """Call with the home's lock held: a socket that is there belongs to a dead daemon."""
        self.close()
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path)
        listener = socket.socket(socket.AF_UNIX)
        at_address(self._path, listener.bind)
        os.chmod(self._path, 0o600)
        listener.listen()
        self._file = os.stat(self._path)
        # Given to the loop as a plain socket, because it would unlink a unix one by its name.
        self._server = await asyncio.start_server(self._serve, sock=listener, limit=LARGEST_REQUEST)

    def close(self) -> None:
        if self.in_place:
            with contextlib.suppress(OSError):  # the folder may have been made read-only
                os.unlink(self._path)
        if self._server:
            self._server.close()
        self._server = self._file = None

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            try:
                line = await self._wait_on(writer, reader.readline())
            except ValueError:
                reply: dict[str, object] = {
                    "error": f"a request is {LARGEST_REQUEST} bytes at most"
                }
            else:
                reply = await self._reply_to(line)
            writer.write(
                json.dumps(reply, separators=(",", ":"), check_circular=False).encode() + b"\n"
            )
            writer.close()
            await self._wait_on(writer, writer.wait_closed())
        except (OSError, RuntimeError, asyncio.CancelledError):  # it left, or the daemon is leaving
            pass
        finally:
            writer.transport.abort()

    async def _wait_on(self, client: asyncio.StreamWriter, step: Awaitable[Any]) -> Any:
        self._awaited[client] = None
        if len(self._awaited) > MOST_CLIENTS:
            slowest = next(iter(self._awaited))
            del self._awaited[slowest]
            slowest.transport.abort()
        try:
            async with asyncio.timeout(CLIENT_PATIENCE):
                return await step
        finally:
            self._awaited.pop(client, None)

    async def _reply_to(self, line: bytes) -> dict[str, object]:
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            return {"error": "a request is one line that holds a JSON object"}
        try:
            return {"result": await self._answer(request)}
        except SlotdError as error:
            return {"error": str(error)}
        except Exception as error:
            log.exception("internal error")
            return {"error": f"internal error in the daemon: {error!r}"}
