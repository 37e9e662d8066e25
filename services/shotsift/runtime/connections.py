"""Limits how many HTTP connections are open, and how long a client may keep one waiting.

uvicorn times only the silence after an answer. Its own limit on connections answers 503 without
closing any idle one, and it does not see a connection until the TLS handshake is over.
"""

import asyncio
import logging
import socket
import ssl
import time
from contextlib import suppress

from starlette.types import Message, Receive, Scope, Send
from uvicorn import Server
from uvicorn.protocols.http.h11_impl import H11Protocol

# A quarter of the usual limit on descriptors, and more than the calls that can run at once.
MAX_CONNECTIONS = 256
# A client has this long for a request's head, and for each piece of its body or of the answer.
CLIENT_TIMEOUT_SECONDS = 30
_PIECE_BYTES = 256 * 2**10


class _Connection(H11Protocol):
    """A connection that is dropped at `due`, which moves on as the client makes progress."""

    def __init__(self, server: Server, accepted: socket.socket) -> None:
        super().__init__(server.config, server.server_state, {})
        self.app = self._answer
        self.lost = asyncio.Event()
        self._socket = accepted
        self.renew()

    def renew(self) -> None:
        self.due = time.monotonic() + CLIENT_TIMEOUT_SECONDS
        self._received_bytes = 0

    def has_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    def waits_for_client(self) -> bool:
        return not self.has_request() or self.cycle.more_body or self.flow.write_paused

    def drop(self) -> None:
        """Shuts the socket down, which unlike the transport's methods also ends a TLS handshake."""
        with suppress(OSError):  # It has gone already.
            self._socket.shutdown(socket.SHUT_RDWR)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.has_request():
            self._received_bytes += len(data)
            if self._received_bytes >= _PIECE_BYTES:
                self.renew()

    def resume_writing(self) -> None:
        self.renew()
        super().resume_writing()

    def on_response_complete(self) -> None:
        self.renew()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self.lost.set()
        super().connection_lost(exc)

    def send_400_response(self, msg: str) -> None:
        """Refuses a malformed request, unless an answer has begun. uvicorn would log a second."""
        if self.cycle is not None and self.cycle.more_body:
            self.cycle.disconnected = True
            if self.cycle.response_started:
                self.transport.close()
                return
        super().send_400_response(msg)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_in_pieces(message: Message) -> None:
            body, start = message.get("body", b""), 0
            while len(body) - start > _PIECE_BYTES:
                piece = body[start : (start := start + _PIECE_BYTES)]
                await send({**message, "body": piece, "more_body": True})
            await send({**message, "body": body[start:]} if start else message)

        self.renew()
        await self.config.loaded_app(scope, receive, send_in_pieces)


class Connections:
    """Accepts connections on behalf of a uvicorn server. Use it on that server's event loop."""

    def __init__(self, server: Server, tls: ssl.SSLContext | None) -> None:
        self._server = server
        self._tls = tls
        self._open: dict[_Connection, asyncio.Task[None]] = {}
        self._closed_one = asyncio.Event()

    async def accept(self, listener: socket.socket) -> None:
        """Runs until it is cancelled. At the limit, a new connection takes an idle one's place."""
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError as error:
                logging.getLogger(__name__).warning("cannot accept a connection: %s", error)
                await asyncio.sleep(1)
                continue
            if len(self._open) >= MAX_CONNECTIONS:
                self._closed_one.clear()
                self._most_idle().drop()
                await self._closed_one.wait()
            connection = _Connection(self._server, accepted)
            self._open[connection] = asyncio.create_task(self._hold(connection, accepted))
            # So that a burst of callers is read as it is accepted, and is not taken for idle.
            await asyncio.sleep(0)

    async def drop_overdue(self) -> None:
        """Drops slow clients until it is cancelled. The server's own time is not counted."""
        while True:
            await asyncio.sleep(CLIENT_TIMEOUT_SECONDS / 30)
            for connection in self._open:
                if not connection.waits_for_client():
                    connection.renew()
                elif connection.due < time.monotonic():
                    connection.drop()

    def drop_all(self) -> None:
        for connection in self._open:
            connection.drop()

    def _most_idle(self) -> _Connection:
        """Picks the connection to drop, from the silent or the slow, whichever are more.

        So a flood of silent connections ends no upload, and a flood of slow uploads ends no
        connection whose request is still to come.
        """
        silent = [c for c in self._open if not c.has_request()]
        slow = [c for c in self._open if c.has_request() and c.waits_for_client()]
        return min(max(silent, slow, key=len) or self._open, key=lambda c: c.due)

    async def _hold(self, connection: _Connection, accepted: socket.socket) -> None:
        try:
            with suppress(OSError):  # A failed handshake is no fault of the service.
                await asyncio.get_running_loop().connect_accepted_socket(
                    lambda: connection, accepted, ssl=self._tls
                )
                await connection.lost.wait()
        finally:
            del self._open[connection]
            self._closed_one.set()
