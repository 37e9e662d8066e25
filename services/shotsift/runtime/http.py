"""Runs uvicorn in a thread, with TLS if the settings ask for it."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import uvicorn
from starlette.types import ASGIApp

from shotsift.core.errors import ShotsiftError
from shotsift.runtime.connections import CLIENT_TIMEOUT_SECONDS, Connections
from shotsift.runtime.listening import ListenOptions

# On leaving, requests in flight have this long. Then their connections are dropped.
_GRACE_SECONDS = 3
_BACKLOG = 2048
# The page's address holds a search's marks, and comes back in Referer.
_MAX_HEAD_BYTES = 128 * 2**10


class _Server(uvicorn.Server):
    def __init__(self, app: ASGIApp, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        config = uvicorn.Config(
            app,
            interface="asgi3",
            loop="asyncio",
            http="h11",
            ws="none",
            lifespan="off",
            workers=1,
            proxy_headers=False,
            server_header=False,
            # A line for each probe or malformed request would drown the log.
            log_config=None,
            log_level="error",
            access_log=False,
            h11_max_incomplete_event_size=_MAX_HEAD_BYTES,
            timeout_keep_alive=CLIENT_TIMEOUT_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS + 1,
        )
        super().__init__(config)
        self._listener = listener
        self._connections = Connections(self, tls)

    async def main_loop(self) -> None:
        with self._listener:
            async with asyncio.TaskGroup() as group:
                accepting = group.create_task(self._connections.accept(self._listener))
                dropping = group.create_task(self._connections.drop_overdue())
                await super().main_loop()
                accepting.cancel()
                dropping.cancel()
        asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._connections.drop_all)


@contextmanager
def serving_http(listening: ListenOptions, ports: Sequence[int], app: ASGIApp) -> Iterator[str]:
    """Serves on the first of the ports that is free, and yields the address.

    Leaving takes at most 5 seconds.
    """
    tls = _tls(listening) if listening.certificate else None
    listener = _bind(listening, ports)
    address = f"{'https' if tls else 'http'}://{listening.address(listener.getsockname()[1])}"
    server = _Server(app, listener, tls)
    # uvicorn gets no socket of its own, since Connections does the accepting.
    thread = threading.Thread(target=server.run, kwargs={"sockets": []}, name="http", daemon=True)
    thread.start()
    try:
        yield address
    finally:
        server.should_exit = True
        thread.join(_GRACE_SECONDS + 2)
        listener.close()


def _bind(listening: ListenOptions, ports: Sequence[int]) -> socket.socket:
    family = socket.AF_INET6 if ":" in listening.host else socket.AF_INET
    # asyncio turns Nagle's algorithm off only for a socket that names its protocol.
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        listener.bind((listening.host, ports[0]))
        listener.listen(_BACKLOG)
    except OSError as error:
        listener.close()
        if ports[1:]:
            return _bind(listening, ports[1:])
        raise ShotsiftError(
            f"cannot listen on {listening.address(ports[0])}: {error.strerror}; see --http-port"
        ) from error
    listener.setblocking(False)
    return listener


def _tls(listening: ListenOptions) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(str(listening.certificate), listening.key, password="")
    except OSError as error:
        raise ShotsiftError(
            f"cannot use {listening.certificate} with {listening.key}: {error.strerror}"
        ) from error
    return context
