"""What all calls share: the index, the engine and the one writer."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from shotsift.core.allowance import Allowance
from shotsift.core.deadline import acquired, check_time
from shotsift.index.store import Index
from shotsift.query.engine import SearchEngine
from shotsift.storage.catalog import Catalog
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
    # Takes the index to write to.
    train: Callable[[pb.TrainConceptRequest, Index], pb.TrainConceptResponse]
    # Takes the name of a trained concept, and the index to write to.
    forget: Callable[[str, Index], None]
    allowance: Allowance


class Calls:
    def __init__(self, index: Index, engine: SearchEngine, wiring: Wiring) -> None:
        self.index = index
        self.engine = engine
        self._wiring = wiring
        self._writing = threading.Lock()
        self._written: Index | None = None

    def close(self) -> None:
        for opened in (self.engine.looks, self._written):
            if opened:
                opened.close()

    @contextmanager
    def _writer(self) -> Iterator[Index]:
        """Gives an Index for writing, apart from the one that searches read, so none waits."""
        refusal = "a concept is being trained, or something saved; try again later"
        with acquired(self._writing, refusal, _WRITER_WAIT_SECONDS):
            check_time()
            self._written = self._written or Index(
                self._wiring.open_catalog("catalog"), self.index.files
            )
            yield self._written
