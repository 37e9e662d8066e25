"""The API of a running server, over gRPC."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import grpc
from google.protobuf.message import Message

from shotsift.client.api import SERVICE
from shotsift.core.errors import (
    BadInputError,
    DeadlineError,
    ExistsError,
    NotFoundError,
    RetryError,
    ShotsiftError,
)
from shotsift.core.textfile import read_text
from shotsift.v1.query_pb2_grpc import QueryServiceStub

_OPTIONS = [
    ("grpc.max_receive_message_length", 256 * 2**20),
    # So that a watch notices a server that has vanished.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    # A proxy that is set for the web must not see queries, nor can it reach loopback.
    ("grpc.enable_http_proxy", 0),
]
# An export takes as long as its footage or its rows need.
_OPEN_ENDED = {"Watch", "ExportClip", "ExportData"}


class Connection:
    """Offers the methods of Api over gRPC. A call has a deadline, unless it is open-ended."""

    def __init__(
        self, address: str, timeout_seconds: float, token: str, tls: bool, ca_file: Path | None
    ) -> None:
        self._address = address
        self._timeout = timeout_seconds
        self._metadata = (("authorization", f"Bearer {token}"),) if token else ()
        if tls or ca_file:
            roots = read_text(Path(ca_file)).encode() if ca_file else None
            self._channel = grpc.secure_channel(
                address, grpc.ssl_channel_credentials(roots), _OPTIONS
            )
        else:
            self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._stub = QueryServiceStub(self._channel)

    def __getattr__(self, name: str) -> Callable[[Message], object]:
        call, timeout = getattr(self._stub, name), None if name in _OPEN_ENDED else self._timeout

        def answer(request: Message) -> object:
            with self._explained():
                return call(request, timeout=timeout, metadata=self._metadata)

        def stream(request: Message) -> Iterator[object]:
            messages = call(request, timeout=timeout, metadata=self._metadata)
            try:
                with self._explained():
                    yield from messages
            finally:
                messages.cancel()

        return stream if SERVICE.methods_by_name[name].server_streaming else answer

    def close(self) -> None:
        self._channel.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
            if code == grpc.StatusCode.NOT_FOUND:
                raise NotFoundError(details) from error
            if code == grpc.StatusCode.ALREADY_EXISTS:
                raise ExistsError(details) from error
            if code == grpc.StatusCode.INVALID_ARGUMENT:
                raise BadInputError(details) from error
            if code == grpc.StatusCode.DEADLINE_EXCEEDED:
                message = f"no answer from {self._address} within {self._timeout:g} s"
                raise DeadlineError(message) from error
            if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED):
                raise RetryError(f"{self._address} could not answer: {details}") from error
            raise ShotsiftError(f"{self._address}: {details}") from error
