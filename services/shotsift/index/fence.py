"""Keeps every writer out of a shard while it is spread, and every source out of a wrong shard."""

from collections.abc import Iterator
from contextlib import contextmanager

from shotsift.core.errors import RetryError
from shotsift.core.sharding import HOME_SHARD, shard_of_source
from shotsift.index.shards import MissingShardError, SpreadingError
from shotsift.index.store import Edit, Index
from shotsift.storage.catalog import Catalog
from shotsift.storage.file_store import FileStore
from shotsift.v1.records_pb2 import Source


class WrongShardError(RetryError):
    def __init__(self, shards: int) -> None:
        super().__init__(
            f"the index now has {shards} shards, and a source belongs in another of them; only "
            "shotsift indexer stores shots in a spread index"
        )


class FencedIndex(Index):
    """It checks inside each transaction, so a writer that slept through a spread does no harm."""

    def __init__(self, catalog: Catalog, files: FileStore, shard: int) -> None:
        super().__init__(catalog, files)
        self._shard = shard

    @contextmanager
    def edit(self, *, keeps_format: bool = False) -> Iterator[Edit]:
        with super().edit(keeps_format=keeps_format) as edit:
            if "spreading" in edit.before.meta:
                raise SpreadingError
            if self._shard != HOME_SHARD and not edit.before.meta:
                raise MissingShardError
            yield edit
            if (shards := edit.before.shards) > 1:
                for key, value in edit.changes.items():
                    if value and key.startswith("source/"):
                        self._check(Source.FromString(value), shards)

    def _check(self, source: Source, shards: int) -> None:
        if shard_of_source(source, shards) != self._shard:
            raise WrongShardError(shards)
