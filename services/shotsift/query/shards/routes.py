"""What a search must know to reach the shards."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from google.protobuf.message import Message

from shotsift.client.api import Api
from shotsift.query.shards.serving import ShardOf


class Peer(Protocol):
    """Another replica. If it is dead or frozen, its calls soon raise ShardUnavailableError."""

    def service(self, shard: int, count: int) -> Api:
        """Gives the calls that it answers from that one shard, of so many."""

    def exchange(self, shards: Iterable[int], requests: Iterator[Message]) -> Iterator[Any]:
        """Opens a search's stream at once, and gives the answers. Closing those cancels it."""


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
