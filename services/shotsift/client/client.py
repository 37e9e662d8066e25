"""Calls a running `shotsift serve` or `shotsift query`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Self

import grpc

from shotsift.client.requests import Folder, search_request
from shotsift.client.results import Hit, Results
from shotsift.core.errors import BadInputError, DeadlineError, RetryError, ShotsiftError
from shotsift.core.limits import DEFAULT_PORT, DEFAULT_RESULTS, FUSIONS, WEIGHTS
from shotsift.core.textfile import read_text
from shotsift.v1 import query_pb2
from shotsift.v1.query_pb2_grpc import QueryServiceStub

_OPTIONS = [
    ("grpc.max_receive_message_length", 256 * 2**20),
    # A proxy that is set for the web must not see queries, nor can it reach loopback.
    ("grpc.enable_http_proxy", 0),
]


class Client:
    """Every call has a deadline, and raises a kind of ShotsiftError when it fails."""

    def __init__(
        self,
        address: str = f"127.0.0.1:{DEFAULT_PORT}",
        *,
        timeout_seconds: float = 60,
        token: str = "",
        tls: bool = False,
        ca_file: Path | None = None,
    ) -> None:
        """`ca_file` implies `tls`, and is trusted in place of the usual authorities."""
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

    def search(
        self,
        query: str,
        *,
        fusion: str = FUSIONS[0],
        weights: str = WEIGHTS[0],
        limit: int = DEFAULT_RESULTS,
        channels: str | Sequence[str] = (),
        folders: Folder | Sequence[Folder] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        banks: str | Sequence[str] = (),
        drop_unmatched: bool = False,
        min_similarity: float | None = None,
    ) -> Results:
        request = search_request(
            query,
            fusion=fusion,
            weights=weights,
            limit=limit,
            channels=channels,
            folders=folders,
            since=since,
            until=until,
            banks=banks,
            drop_unmatched=drop_unmatched,
            min_similarity=min_similarity,
        )
        return Results.from_response(self.send(request))

    def send(self, request: query_pb2.SearchRequest) -> query_pb2.SearchResponse:
        """`search`, in the service's own messages."""
        with self._explained():
            return self._stub.Search(request, timeout=self._timeout, metadata=self._metadata)

    def find_concepts(
        self, request: query_pb2.FindConceptsRequest
    ) -> query_pb2.FindConceptsResponse:
        with self._explained():
            return self._stub.FindConcepts(request, timeout=self._timeout, metadata=self._metadata)

    def status(self) -> query_pb2.GetStatusResponse:
        with self._explained():
            return self._stub.GetStatus(
                query_pb2.GetStatusRequest(), timeout=self._timeout, metadata=self._metadata
            )

    def thumbnail(self, hit: Hit) -> bytes:
        """A JPEG picture."""
        request = query_pb2.GetThumbnailRequest(
            source_id=hit.source_id, shot_number=hit.shot_number
        )
        with self._explained():
            return self._stub.GetThumbnail(
                request, timeout=self._timeout, metadata=self._metadata
            ).jpeg

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
            if code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND):
                raise BadInputError(details) from error
            if code == grpc.StatusCode.DEADLINE_EXCEEDED:
                message = f"no answer from {self._address} within {self._timeout:g} s"
                raise DeadlineError(message) from error
            if code in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.RESOURCE_EXHAUSTED):
                raise RetryError(f"{self._address} is not available: {details}") from error
            raise ShotsiftError(f"{self._address}: {details}") from error
