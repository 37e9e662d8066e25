"""What a search must know to reach the shards."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from shotsift.client.api import Api
from shotsift.query.shards.serving import ShardOf
from shotsift.v1.shards_pb2 import ShardRequest, ShardResponse


class Stream(Protocol):
    def send(self, request: ShardRequest) -> None:
        """It does not wait. The response must be received before the next request is sent."""

    def receive(self) -> ShardResponse | None:
        """Gives None if the replica has hung up."""

    def close(self) -> None: ...


class Peer(Protocol):
    """Another replica. If it is dead or frozen, its calls soon raise ShardUnavailableError."""

    def service(self, shard: int, count: int) -> Api:
        """Gives the calls that it answers from that one shard, of so many."""

    def exchange(self, shards: Iterable[int]) -> Stream:
        """Gives the stream for one search."""


@dataclass(frozen=True)
class ShardGroup:
    """The shards of one replica. `peer` is None for those of this process."""

    shards: tuple[int, ...]
    peer: Peer | None = None


@dataclass(frozen=True)
class Routes:
    # Takes some shards, and how many the index has.
    groups: Callable[[Iterable[int], int], Sequence[ShardGroup]]
    shard_of: ShardOf
    # The stamp of each shard's moves, as the last search found it.
    stamps: dict[int, str] = field(default_factory=dict)
