"""Routes each shard to the query replica that the consumer group last gave it to."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn

from shotsift.api.service import QueryService
from shotsift.api.shards.addresses import ReplicaName
from shotsift.api.shards.peers import RemotePeer
from shotsift.api.shards.routing import LocalRouting, OpenShard
from shotsift.client.api import Api
from shotsift.core.errors import ShardUnavailableError
from shotsift.core.sharding import HOME_SHARD
from shotsift.query.shards.routes import Peer, ShardGroup

# A shard that is not ours stays open this long after its last use, in case it comes back.
IDLE_SECONDS = 30.0
# The calls to a replica that has left the group get this long to end.
_PARTING_SECONDS = 10.0


class AssignedRouting(LocalRouting):
    """A Routing for one of several replicas. Each of them serves an index of one shard whole."""

    def __init__(
        self,
        home: QueryService,
        open_shard: OpenShard,
        key: str,
        connect: Callable[[ReplicaName], RemotePeer],
    ) -> None:
        super().__init__(home, open_shard)
        self.key = key
        self._connect = connect
        # Each shard's replica, with None for this one. It is replaced whole, so reads take no lock.
        self._owners: Mapping[int, RemotePeer | None] = {}
        self._peers: dict[ReplicaName, tuple[RemotePeer, float]] = {}
        self._used_at: dict[int, float] = {}

    def assign(self, owners: Mapping[int, ReplicaName]) -> None:
        """Follows the group's assignment. One thread calls it, and calls it often."""
        now = time.monotonic()
        for name in {name for name in owners.values() if name.key != self.key}:
            peer = self._peers[name][0] if name in self._peers else self._connect(name)
            self._peers[name] = peer, now
        self._owners = {
            shard: None if name.key == self.key else self._peers[name][0]
            for shard, name in owners.items()
        }
        for name, (peer, assigned_at) in list(self._peers.items()):
            if now - assigned_at > _PARTING_SECONDS:
                del self._peers[name]
                peer.close()

    def mine(self) -> list[int]:
        return [shard for group in self._every_group() if not group.peer for shard in group.shards]

    def groups(self, shards: Iterable[int], count: int) -> list[ShardGroup]:
        self.last_count = count
        owners, grouped = self._owners, defaultdict[Peer | None, list[int]](list)
        for shard in shards:
            grouped[owners.get(shard, _NOBODY) if count > 1 else None].append(shard)
        return [ShardGroup(tuple(some), peer) for peer, some in grouped.items()]

    def service(self, shard: int, count: int | None = None) -> Api:
        count = count or self.count()
        peer = self._owners.get(shard, _NOBODY) if count > 1 else None
        return peer.service(shard, count) if peer else super().service(shard, count)

    def local(self, shard: int) -> QueryService:
        service = super().local(shard)
        self._used_at[shard] = time.monotonic()
        return service

    def unreachable(self) -> list[int]:
        """Gives the shards that an answer would lack now. It waits for each replica in turn."""
        others = (group for group in self._every_group() if group.peer)
        silent = (g for g in others if not (isinstance(g.peer, RemotePeer) and g.peer.ping()))
        return sorted(shard for group in silent for shard in group.shards)

    def release_idle(self) -> None:
        """Lets go of the memory and cached files of the shards that it has lost or borrowed."""
        mine, now = set(self.mine()), time.monotonic()
        for shard, used_at in list(self._used_at.items()):
            if shard not in mine and now - used_at > IDLE_SECONDS:
                index = self.local(shard).index
                del self._used_at[shard]
                if shard != HOME_SHARD:
                    self._close(shard)
                index.unload()

    def close(self) -> None:
        for peer, _ in self._peers.values():
            peer.close()
        super().close()

    def _every_group(self) -> list[ShardGroup]:
        return self.groups(range(count := self.count()), count)


class _Nobody:
    """The Peer of the shards that the group has not assigned."""

    def service(self, shard: int, count: int) -> NoReturn:
        self.exchange([shard])

    def exchange(self, shards: Iterable[int]) -> NoReturn:
        raise ShardUnavailableError(shards, "Kafka has not yet assigned a query replica")


_NOBODY = _Nobody()
