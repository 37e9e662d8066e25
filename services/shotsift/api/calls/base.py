"""What all calls share: the index, the engine and the one writer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shotsift.core.allowance import Allowance
from shotsift.core.deadline import acquired, check_time
from shotsift.index.joined import JoinedIndex
from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.query.engine import SearchEngine
from shotsift.storage.catalog import Catalog
from shotsift.storage.file_store import FileStore
from shotsift.v1 import query_pb2 as pb

# Training holds the writer for as long as it scores stored shots.
_WRITER_WAIT_SECONDS = 15


@dataclass(frozen=True)
class Wiring:
    """What the calls need that depends on the settings."""

    # Takes "catalog", "roster" or "alerts".
    open_catalog: Callable[[str], Catalog]
    # Takes whether to leave the sources out.
    read_status: Callable[[bool], pb.GetStatusResponse]
    # Takes the home shard to write to, and the shots of all shards.
    train: Callable[[pb.TrainConceptRequest, Index, IndexView], pb.TrainConceptResponse]
    # Takes the name of a trained concept, and the index to write to.
    forget: Callable[[str, Index], None]
    allowance: Allowance
    # The home shard's store, which has every shard's recordings and kept frames.
    footage: FileStore
    # Takes the home shard.
    shards_of: Callable[[Index], Shards]
    # Deletes the footage of the sources that no shard has any more.
    clean_footage: Callable[[Shards], None]


class Calls:
    """`index` is one shard. `whole` is all those that it answers for, by default only that one."""

    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        self.index = index
        self.engine = engine
        self.wiring = wiring
        self.whole = JoinedIndex(lambda: [*map(self.shard_index, range(self.shard_count()))])
        self._writing = threading.Lock()
        self._written: Shards | None = None

    def shard_count(self) -> int:
        return 1

    def shard_index(self, shard: int) -> Index:
        return self.index

    def close(self) -> None:
        for opened in (self.engine.looks, self._written, self._written and self._written.home):
            if opened:
                opened.close()

    @contextmanager
    def _writer(self) -> Iterator[Index]:
        """Gives the home shard for writing. The other shards then get a copy of what changed."""
        with self._writers() as shards:
            yield shards.home
            if shards.count() > 1:
                from shotsift.indexer.following import follow_all

                follow_all(shards)

    @contextmanager
    def _writers(self) -> Iterator[Shards]:
        """Gives the shards for writing, apart from those that searches read, so none waits."""
        refusal = "a concept is being trained, or something saved; try again later"
        with acquired(self._writing, refusal, _WRITER_WAIT_SECONDS):
            check_time()
            self._written = self._written or self.wiring.shards_of(
                Index(self.wiring.open_catalog("catalog"), self.index.files)
            )
            yield self._written
