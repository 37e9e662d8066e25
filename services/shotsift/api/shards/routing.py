"""Says where each shard of the index is served: in this process, or by another replica."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from typing import Any, Protocol

from google.protobuf.message import Message

from shotsift.api.service import QueryService
from shotsift.client.api import Api
from shotsift.core.errors import BadInputError

HOME_SHARD = 0
OpenShard = Callable[[int], AbstractContextManager[QueryService]]


class Peer(Protocol):
    """Another replica. If it is dead or frozen, its calls soon raise ShardUnavailableError."""

    def service(self, shard: int) -> Api:
        """Gives the calls that it answers from that one shard."""

    def exchange(self, shards: Iterable[int], requests: Iterator[Message]) -> Iterator[Any]:
        """Opens a search's stream at once, and gives the answers. Closing those cancels it."""


@dataclass(frozen=True)
class ShardGroup:
    """The shards of one replica. `peer` is None for those of this process."""

    shards: tuple[int, ...]
    peer: Peer | None = None


class Routing(Protocol):
    """Threads may share it. Its answers change as shards move, so ask again for each call."""

    @property
    def home(self) -> QueryService:
        """The home shard, opened in this process. It has what all shards need."""

    def count(self) -> int:
        """Gives the number of shards that the index has now."""

    def mine(self) -> list[int]:
        """Gives the shards that this process serves and checks for alerts."""

    def groups(self, shards: Iterable[int] | None = None) -> list[ShardGroup]:
        """Groups these shards, or all, by replica. Those that have none get a peer that raises."""

    def service(self, shard: int) -> Api:
        """Gives the calls of one shard, wherever it is. They may raise ShardUnavailableError."""

    def local(self, shard: int) -> QueryService:
        """Opens any shard in this process. Use `service` unless its Index is needed."""


class LocalRouting:
    """Serves every shard in this process, and opens each on first use."""

    def __init__(self, home: QueryService, open_shard: OpenShard) -> None:
        """`open_shard` is never asked for the home shard, which its caller closes."""
        self._home = home
        self._open_shard = open_shard
        self._opened: dict[int, tuple[QueryService, ExitStack]] = {}
        self._opening = threading.Lock()

    @property
    def home(self) -> QueryService:
        return self._home

    def count(self) -> int:
        return int(self._home.index.snapshot().meta.get("shards", 1))

    def mine(self) -> list[int]:
        return list(range(self.count()))

    def groups(self, shards: Iterable[int] | None = None) -> list[ShardGroup]:
        wanted = tuple(range(self.count()) if shards is None else shards)
        return [ShardGroup(wanted)] if wanted else []

    def service(self, shard: int) -> Api:
        return self.local(shard)

    def local(self, shard: int) -> QueryService:
        if shard == HOME_SHARD:
            return self._home
        if opened := self._opened.get(shard):
            return opened[0]
        if not 0 <= shard < (count := self.count()):
            raise BadInputError(f"there is no shard {shard}: the index has {count}")
        with self._opening:
            if shard not in self._opened:
                stack = ExitStack()
                self._opened[shard] = stack.enter_context(self._open_shard(shard)), stack
            return self._opened[shard][0]

    def close(self) -> None:
        for shard in list(self._opened):
            self._close(shard)

    def _close(self, shard: int) -> None:
        with self._opening:
            opened = self._opened.pop(shard, None)
        if opened:
            opened[1].close()
