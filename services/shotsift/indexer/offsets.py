"""Keeps the indexers' place in each partition of the scores topic inside its shard's catalog.

Whatever a catalog loses, it loses the later place with it, so those scores are read again.
"""

from collections.abc import Mapping, Set

from shotsift.bus.interface import Position
from shotsift.core.sharding import HOME_SHARD
from shotsift.index.shards import Shards
from shotsift.index.snapshot import Snapshot


def shard_of_partition(partition: int, shards: int) -> int:
    """The home shard also has the places in the partitions beyond the last shard's."""
    return partition if partition < shards else HOME_SHARD


def positions_in(snapshot: Snapshot) -> dict[int, Position]:
    texts = ((partition, text.partition(" ")) for partition, text in snapshot.offsets.items())
    return {int(partition): Position(int(at), mark) for partition, (at, _, mark) in texts}


class CatalogOffsets:
    """An OffsetStore for the partitions that one indexer has been assigned."""

    def __init__(self, shards: Shards) -> None:
        self._shards = shards
        self._partitions: Set[int] = set()
        self._generation = 0
        # The count of shards, and the generation of each that was read.
        self._seen: tuple[int, dict[int, int]] = 1, {}

    def assign(self, partitions: Set[int]) -> None:
        self._partitions = partitions

    def held(self) -> set[int]:
        """Gives the shards whose housekeeping is this indexer's. All share an index of one."""
        count = self._seen[0]
        return {p for p in self._partitions if p < count} if count > 1 else {HOME_SHARD}

    def read(self) -> tuple[int, Mapping[int, Position]]:
        home = self._shards.home.snapshot()
        keepers = {p: shard_of_partition(p, home.shards) for p in self._partitions}
        snapshots = {k: self._shards[k].snapshot() for k in {*keepers.values()} - {HOME_SHARD}}
        snapshots[HOME_SHARD] = home
        seen = home.shards, {shard: each.generation for shard, each in snapshots.items()}
        self._generation += seen != self._seen
        self._seen = seen
        return self._generation, {
            partition: position
            for shard, snapshot in snapshots.items()
            for partition, position in positions_in(snapshot).items()
            if keepers.get(partition) == shard
        }

    def advance(self, generation: int, positions: Mapping[int, Position]) -> bool:
        count, generations = self._seen
        if generation != self._generation:
            return False
        for shard in {shard_of_partition(partition, count) for partition in positions}:
            with self._shards[shard].edit() as edit:
                if (edit.before.shards, edit.before.generation) != (count, generations.get(shard)):
                    return False
                for partition, place in positions.items():
                    if shard_of_partition(partition, count) == shard:
                        edit.put("offset", str(partition), f"{place.offset} {place.mark}".encode())
        return True
