"""Calls another query replica, for one shard's answers or a search's stream."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, cast

import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from shotsift.api.shards import addresses
from shotsift.api.shards.addresses import ReplicaName
from shotsift.api.shards.event_loop import submit
from shotsift.api.shards.streams import RemoteStream
from shotsift.client.api import SERVICE, Api
from shotsift.core.errors import ShotsiftError
from shotsift.v1.shards_pb2 import ShardRequest, ShardResponse

_PING_SECONDS = 3


class RemotePeer:
    """A Peer over gRPC."""

    def __init__(self, name: ReplicaName, channel: grpc.aio.Channel, token: str) -> None:
        self._address = name.address
        self._channel = channel
        self._metadata = ((addresses.KEY, name.key), ("authorization", f"Bearer {token}"))
        self._answered = True

    def service(self, shard: int, count: int) -> Api:
        return cast(Api, _RemoteShard(self, shard, count))

    def exchange(self, shards: Iterable[int]) -> RemoteStream:
        return self.stream(addresses.EXCHANGE, tuple(shards), ShardResponse.FromString)

    def ping(self) -> bool:
        """Says whether it answers, and logs each change. No routing depends on it."""
        answered, self._answered = self._answered, True
        try:
            with closing(self.stream(addresses.PING, (), bytes, seconds=_PING_SECONDS)) as stream:
                stream.send(ShardRequest())
                stream.receive()
        except ShotsiftError as error:
            self._answered = False
            if answered and isinstance(cause := error.__cause__, grpc.aio.AioRpcError):
                message = "the query replica at %s does not answer: %s"
                logging.getLogger(__name__).warning(message, self._address, cause.details())
        return self._answered

    def stream(
        self,
        name: str,
        shards: tuple[int, ...],
        parse: Callable[[bytes], Any],
        *metadata: tuple[str, str],
        seconds: float | None = None,
    ) -> RemoteStream:
        def start() -> Any:
            method: Any = self._channel.stream_stream(f"/{addresses.PEER_SERVICE}/{name}")
            return method(timeout=seconds, metadata=self._metadata + metadata)

        return RemoteStream(start, parse, shards)

    def close(self) -> None:
        submit(self._channel.close(None)).result()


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
            with closing(self._peer.stream(name, (self._shard,), parse, *metadata)) as call:
                call.send(request)
                while (response := call.receive()) is not None:
                    yield response

        def answer(request: Message) -> object:
            (response,) = stream(request)
            return response

        return stream if method.server_streaming else answer
