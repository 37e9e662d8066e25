"""Calls another query replica, for one shard's answers or a search's stream."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any, cast

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from shotsift.api.shards import addresses
from shotsift.api.shards.addresses import ReplicaName
from shotsift.client.api import SERVICE, Api
from shotsift.core import errors
from shotsift.core.deadline import check_time
from shotsift.index.shards import SpreadingError
from shotsift.index.shot_refs import NoSuchShotError
from shotsift.v1.shards_pb2 import ShardResponse

_CHECK_SECONDS = 0.1
_PING_SECONDS = 3
_ERRORS = {
    grpc.StatusCode.NOT_FOUND: errors.NotFoundError,
    grpc.StatusCode.ALREADY_EXISTS: errors.ExistsError,
    grpc.StatusCode.INVALID_ARGUMENT: errors.BadInputError,
    grpc.StatusCode.RESOURCE_EXHAUSTED: errors.BusyError,
    grpc.StatusCode.FAILED_PRECONDITION: errors.ShotsiftError,
}


class RemotePeer:
    """A Peer over gRPC. Its errors never give the replica's address, which only the log has."""

    def __init__(self, name: ReplicaName, channel: grpc.Channel, token: str) -> None:
        self._address = name.address
        self._channel = channel
        self._metadata = ((addresses.KEY, name.key), ("authorization", f"Bearer {token}"))
        self._answered = True

    def service(self, shard: int, count: int) -> Api:
        return cast(Api, _RemoteShard(self, shard, count))

    def exchange(self, shards: Iterable[int], requests: Iterator[Message]) -> "Answers":
        return self.call(addresses.EXCHANGE, tuple(shards), requests, ShardResponse.FromString)

    def ping(self) -> bool:
        """Says whether it answers, and logs each change. No routing depends on it."""
        answered, self._answered = self._answered, True
        try:
            list(self._method(addresses.PING, bytes)(iter(()), _PING_SECONDS, self._metadata))
        except ValueError:  # The channel was closed.
            self._answered = False
        except grpc.RpcError as error:
            self._answered = False
            if answered:
                message = "the query replica at %s does not answer: %s"
                logging.getLogger(__name__).warning(message, self._address, error.details())
        return self._answered

    def call(
        self,
        name: str,
        shards: tuple[int, ...],
        requests: Iterator[Message],
        parse: Callable[[bytes], Any],
        *metadata: tuple[str, str],
    ) -> "Answers":
        check_time()
        try:
            method = self._method(name, parse)
            return Answers(method(requests, None, self._metadata + metadata), shards)
        except ValueError as error:  # The channel was closed.
            raise errors.ShardUnavailableError(shards, "the replica has left") from error

    def close(self) -> None:
        self._channel.close()

    def _method(self, name: str, parse: Callable[[bytes], Any]) -> Any:
        """Every call is a stream both ways, so that one piece of code serves them all."""
        path = f"/{addresses.PEER_SERVICE}/{name}"
        return self._channel.stream_stream(path, lambda sent: sent.SerializeToString(), parse)


class Answers:
    """A call's responses. It is cancelled once the thread that made it would fail `check_time`."""

    def __init__(self, call: Any, shards: tuple[int, ...]) -> None:
        self._call = call
        self._shards = shards
        self._ended = threading.Event()
        self._late: errors.DeadlineError | None = None
        if call.add_callback(self._ended.set):
            watch = copy_context().run
            threading.Thread(target=watch, args=[self._watch], name="peer", daemon=True).start()

    def __iter__(self) -> "Answers":
        return self

    def __next__(self) -> Any:
        try:
            return next(self._call)
        except grpc.RpcError as error:
            raise self._late or self._explained(error) from error

    def close(self) -> None:
        self._ended.set()
        self._call.cancel()

    def _watch(self) -> None:
        try:
            while not self._ended.wait(_CHECK_SECONDS):
                check_time()
        except errors.DeadlineError as error:
            self._late = error
            self._call.cancel()

    def _explained(self, error: grpc.RpcError) -> errors.ShotsiftError:
        metadata: Any = error.trailing_metadata()
        kind = dict(metadata or ()).get(addresses.ERROR)
        if kind == SpreadingError.__name__:
            return SpreadingError()
        if kind == NoSuchShotError.__name__:
            return NoSuchShotError(error.details())
        if kind and error.code() in _ERRORS:
            return _ERRORS[error.code()](error.details())
        cause = error.details() if kind else "the replica does not answer"
        return errors.ShardUnavailableError(self._shards, str(cause))


@dataclass(frozen=True)
class _RemoteShard:
    _peer: RemotePeer
    _shard: int
    _count: int

    def __getattr__(self, name: str) -> Callable[[Message], object]:
        method = SERVICE.methods_by_name[name]
        parse = GetMessageClass(method.output_type).FromString
        metadata = (addresses.SHARD, str(self._shard)), (addresses.COUNT, str(self._count))

        def stream(request: Message) -> Iterator[object]:
            answers = self._peer.call(name, (self._shard,), iter([request]), parse, *metadata)
            with closing(answers):
                yield from answers

        def answer(request: Message) -> object:
            (response,) = stream(request)
            return response

        return stream if method.server_streaming else answer
