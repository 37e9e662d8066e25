"""The HTTP side of every service: /metrics, /healthz and /readyz."""

import socket
import ssl
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from shotsift.core.errors import ShotsiftError
from shotsift.runtime.listening import Listening


@contextmanager
def serving_probes(
    listening: Listening, port: int, *, alive: Callable[[], bool], ready: Callable[[], bool]
) -> Iterator[str]:
    """Yields the address. The two probes say only yes or no, and need no token."""
    probes = {"/healthz": alive, "/readyz": ready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path in probes:
                self._answer(HTTPStatus.OK if probes[path]() else HTTPStatus.SERVICE_UNAVAILABLE)
            elif path != "/metrics":
                self._answer(HTTPStatus.NOT_FOUND)
            elif not listening.admits(self.headers.get("Authorization", "")):
                self._answer(HTTPStatus.UNAUTHORIZED)
            else:
                self._answer(HTTPStatus.OK, generate_latest(), CONTENT_TYPE_LATEST)

        def _answer(self, status: HTTPStatus, body: bytes = b"", kind: str = "text/plain") -> None:
            body = body or f"{status.phrase}\n".encode()
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: Any) -> None:
            """A line for each probe would drown the log."""

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in listening.host else socket.AF_INET

        def handle_error(self, request: Any, client_address: Any) -> None:
            """A caller that hangs up or fails the handshake is no fault of the service."""

    try:
        server = Server((listening.host, port), Handler)
    except OSError as error:
        raise ShotsiftError(
            f"cannot listen on {listening.address(port)}: {error.strerror}; see --http-port"
        ) from error
    with server:
        if listening.certificate:
            # The handshake waits for the caller's own thread, so a silent one blocks no other.
            server.socket = _tls(listening).wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            scheme = "https" if listening.certificate else "http"
            yield f"{scheme}://{listening.address(server.server_port)}"
        finally:
            server.shutdown()


def _tls(listening: Listening) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(str(listening.certificate), listening.key, password="")
    except OSError as error:
        raise ShotsiftError(
            f"cannot use {listening.certificate} with {listening.key}: {error.strerror}"
        ) from error
    return context
