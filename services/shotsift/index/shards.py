"""The shards of an index. Each is a whole index, and the home shard has their count."""

import threading
from collections.abc import Callable, Iterator

from shotsift.core.errors import RetryError, ShotsiftError
from shotsift.core.sharding import HOME_SHARD
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index


class SpreadingError(RetryError):
    def __init__(self) -> None:
        super().__init__(
            "the index is being spread over more shards; if shotsift spread has stopped, run it "
            "again"
        )


class MissingShardError(RetryError):
    def __init__(self) -> None:
        super().__init__(
            "a shard of the index has neither a catalog nor a checkpoint; check --data or "
            "--bucket, or restore a backup"
        )


class Shards:
    """Opens each shard when it is first asked for. Threads may share it, as they may an Index.

    Without `open_shard`, the index has one shard for good.
    """

    def __init__(self, home: Index, open_shard: Callable[[int], Index] | None = None) -> None:
        self.home = home
        self._open_shard = open_shard
        self._opened = {HOME_SHARD: home}
        self._lock = threading.Lock()

    def count(self) -> int:
        """Reads the number of shards from the home catalog, and nothing else of it."""
        return int(self.home.catalog.get("meta/shards") or 1) if self._open_shard else 1

    def __getitem__(self, shard: int) -> Index:
        with self._lock:
            if shard not in self._opened:
                if not self._open_shard:
                    raise ShotsiftError("an index of several shards needs Redis")
                self._opened[shard] = self._open_shard(shard)
            return self._opened[shard]

    def __iter__(self) -> Iterator[Index]:
        """Yields every shard in order, from the home shard on."""
        return map(self.__getitem__, range(self.count()))

    def snapshots(self) -> list[Snapshot]:
        """Gives each shard's snapshot. No source is in two of them. Raises SpreadingError."""
        snapshots = [index.snapshot() for index in self]
        for snapshot in snapshots:
            check_count(snapshot, len(snapshots))
        return snapshots

    def settled(self) -> list[Index]:
        """Gives every shard, for work that changes or copies them all. Raises SpreadingError."""
        snapshots = self.snapshots()
        if any("spreading" in snapshot.meta for snapshot in snapshots):
            raise SpreadingError
        return [self[shard] for shard in range(len(snapshots))]

    def release(self, shard: int) -> None:
        """Lets go of a shard's mirror and mapped files. Whoever is still reading it may finish."""
        if shard != HOME_SHARD:
            with self._lock:
                self._opened.pop(shard, None)

    def close(self) -> None:
        """Closes the shards that it opened. The home shard is its caller's."""
        for shard, index in list(self._opened.items()):
            if shard != HOME_SHARD:
                index.close()


def check_count(snapshot: Snapshot, shards: int) -> None:
    """Raises SpreadingError unless the shard holds what it should as one of so many.

    Each shard records a new count in the transaction that takes out the sources that have moved.
    So an answer whose snapshots all pass for one count has every shot, and none twice.
    """
    if snapshot.shards != shards:
        raise SpreadingError if snapshot.meta else MissingShardError
