"""Says where each shard of the index is served: in this process, or by another replica."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Protocol, cast

from google.protobuf.message import Message

from shotsift.api.service import QueryService
from shotsift.client.api import SERVICE, Api
from shotsift.core.errors import BadInputError
from shotsift.core.sharding import HOME_SHARD
from shotsift.index.shards import check_count
from shotsift.query.shards.routes import ShardGroup

OpenShard = Callable[[int], AbstractContextManager[QueryService]]


class Routing(Protocol):
    """Threads may share it. Its answers change as shards move, so ask again for each call."""

    # The number of shards that it last heard of, for a caller that must not wait for Redis.
    last_count: int

    @property
    def home(self) -> QueryService:
        """The home shard, opened in this process. It has what all shards need."""

    def count(self) -> int:
        """Gives the number of shards that the index has now."""

    def mine(self) -> list[int]:
        """Gives the shards that this process serves and checks for alerts."""

    def groups(self, shards: Iterable[int], count: int) -> list[ShardGroup]:
        """Groups some of `count` shards by replica. Those with none get a peer that raises."""

    def service(self, shard: int, count: int | None = None) -> Api:
        """Gives the calls of one shard, wherever it is. They may raise ShardUnavailableError.

        They raise SpreadingError unless the shard is one of `count`, by default the present count.
        """

    def local(self, shard: int) -> QueryService:
        """Opens any shard in this process. Use `service` unless its Index is needed."""


class LocalRouting:
    """Serves every shard in this process, and opens each on first use."""

    def __init__(self, home: QueryService, open_shard: OpenShard) -> None:
        """`open_shard` is never asked for the home shard, which its caller closes."""
        self.last_count = 1
        self._home = home
        self._open_shard = open_shard
        self._opened: dict[int, tuple[QueryService, ExitStack]] = {}
        self._opening = threading.Lock()

    @property
    def home(self) -> QueryService:
        return self._home

    def count(self) -> int:
        self.last_count = count = self._home.index.snapshot().shards
        return count

    def mine(self) -> list[int]:
        return list(range(self.count()))

    def groups(self, shards: Iterable[int], count: int) -> list[ShardGroup]:
        self.last_count = count
        return [ShardGroup(wanted)] if (wanted := tuple(shards)) else []

    def service(self, shard: int, count: int | None = None) -> Api:
        return counted(self.local(shard), count or self.count())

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


def counted(service: QueryService, count: int) -> Api:
    """Makes each call raise SpreadingError if a spread may have moved what it reads."""
    return cast(Api, _Counted(service, count))


@dataclass(frozen=True)
class _Counted:
    _service: QueryService
    _count: int

    def __getattr__(self, name: str) -> Callable[[Message], object]:
        call = getattr(self._service, name)

        def answer(request: Message) -> object:
            with self._checked():
                return call(request)

        def stream(request: Message) -> Iterator[object]:
            with self._checked():
                yield from call(request)

        return stream if SERVICE.methods_by_name[name].server_streaming else answer

    @contextmanager
    def _checked(self) -> Iterator[None]:
        check_count(self._service.index.snapshot(), self._count)
        try:
            yield
        except BadInputError:  # What was not found may just have moved.
            check_count(self._service.index.snapshot(), self._count)
            raise
        check_count(self._service.index.snapshot(), self._count)
