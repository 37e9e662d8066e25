"""A small threaded HTTP server, with TLS if the settings ask for it."""

import logging
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.message import Message
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from shotsift.core.deadline import for_as_long_as
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.limits import MAX_REQUEST_BYTES
from shotsift.runtime.listening import Listening

# Only Linux says that a peer has hung up. Elsewhere its request runs to the end.
_HUNG_UP = getattr(select, "POLLRDHUP", 0)


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    parameters: Mapping[str, str]
    headers: Message
    # Nothing is read until the request has been let in.
    read_body: Callable[[], bytes]


@dataclass(frozen=True)
class Response:
    """A body in pieces is sent as they come."""

    status: HTTPStatus
    body: bytes | Iterable[bytes] = b""
    media_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


Site = Callable[[Request], Response]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    timeout = 30
    disable_nagle_algorithm = True
    server: "_Server"

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, self._read_body)
        self._unread = "Content-Length" in self.headers or "Transfer-Encoding" in self.headers
        peer = select.poll()
        peer.register(self.connection, _HUNG_UP)
        with for_as_long_as(lambda: not peer.poll(0)):
            try:
                response = self.server.site(request)
            except Exception:
                logging.getLogger(__name__).exception("a request failed")
                response = Response(HTTPStatus.INTERNAL_SERVER_ERROR)
            self._send(response)

    do_POST = do_GET

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not (length.isdecimal() and len(length) < 12 and int(length) <= MAX_REQUEST_BYTES):
            raise TooLargeError(
                f"the request is over {MAX_REQUEST_BYTES >> 20} MiB, or has no length"
            )
        self._unread = False
        return self.rfile.read(int(length))

    def _send(self, response: Response) -> None:
        body = response.body or f"{response.status.phrase}\n".encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": response.media_type, **response.headers}.items():
            self.send_header(name, value)
        if self._unread:  # It would be taken for the next request.
            self.send_header("Connection", "close")
        if isinstance(body, bytes):
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)
            return
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        """A line for each probe would drown the log."""


class TooLargeError(BadInputError):
    """Send less."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, host: str, port: int, site: Site) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.site = site
        super().__init__((host, port), _Handler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A caller that hangs up or fails the handshake is no fault of the service."""


@contextmanager
def serving_http(listening: Listening, ports: Sequence[int], site: Site) -> Iterator[str]:
    """On the first of the ports that is free. Yields the address."""
    with _bind(listening, ports, site) as server:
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


def _bind(listening: Listening, ports: Sequence[int], site: Site) -> _Server:
    try:
        return _Server(listening.host, ports[0], site)
    except OSError as error:
        if ports[1:]:
            return _bind(listening, ports[1:], site)
        raise ShotsiftError(
            f"cannot listen on {listening.address(ports[0])}: {error.strerror}; see --http-port"
        ) from error


def _tls(listening: Listening) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(str(listening.certificate), listening.key, password="")
    except OSError as error:
        raise ShotsiftError(
            f"cannot use {listening.certificate} with {listening.key}: {error.strerror}"
        ) from error
    return context
