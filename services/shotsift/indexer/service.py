"""The indexer: checks score messages and stores them."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.core.records import bank_key
from shotsift.index.records import EMBEDDINGS, ShotRecord
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.removal import remove_sources
from shotsift.indexer.sealing import seal_tail
from shotsift.indexer.sources import replaced_sources, update_sources
from shotsift.indexer.tail import append_new
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Bank

SEGMENT_SHOTS = 1024


class Indexer:
    """Each method is atomic, durable when it returns, and safe to repeat."""

    def __init__(self, index: Index, *, segment_shots: int = SEGMENT_SHOTS) -> None:
        self._index = index
        self._segment_shots = segment_shots

    def register(self, model: str, banks: Iterable[Bank]) -> None:
        """Records the model whose embeddings, and the banks whose scores, are to come."""
        with self._index.edit() as edit:
            if not edit.before.model:
                edit.put("meta", "model", model.encode())
            elif model != edit.before.model:
                raise ShotsiftError(
                    f"the index was made with {edit.before.model}, not {model}; "
                    "scores from two models cannot be mixed, so choose another --data folder"
                )
            for bank in banks:
                if edit.before.banks.get(bank_key(bank)) != bank:
                    edit.put("bank", bank_key(bank), bank.SerializeToString())

    def store(self, messages: Sequence[ShotScores]) -> None:
        """Raises BadInputError, and stores nothing, if any message is unfit."""
        with self._index.edit() as edit:
            records = [_checked(m, edit.before) for m in messages if m.HasField("shot")]
            update_sources(edit, (message.source for message in messages))
            append_new(edit, records)
        if len(self._index.snapshot().tail) >= self._segment_shots:
            self.seal()

    def seal(self) -> None:
        with self._index.edit() as edit:
            seal_tail(edit)

    def remove(self, choose: Callable[[Snapshot], set[str]]) -> set[str]:
        """Removes the sources that `choose` picks, and returns their ids."""
        with self._index.edit() as edit:
            if source_ids := choose(edit.before):
                remove_sources(edit, source_ids)
        return source_ids

    def remove_replaced(self) -> set[str]:
        """Call it after a batch of files, when any old content that only moved is relinked."""
        return self.remove(replaced_sources)


def _checked(message: ShotScores, snapshot: Snapshot) -> ShotRecord:
    def unfit(cause: str) -> BadInputError:
        return BadInputError(f"shot {message.shot.shot_id} was not stored: {cause}")

    if not message.source.source_id or message.shot.source_id != message.source.source_id:
        raise unfit("it names no source")
    if message.embeddings and message.model != snapshot.model:
        raise unfit(f"its embeddings are from {message.model}, not {snapshot.model}")
    for bank, scores in message.scores.items():
        if bank not in snapshot.banks:
            raise unfit(f"the index does not know the bank {bank}")
        if len(scores) != 4 * len(snapshot.banks[bank].concepts):
            raise unfit(f"it has the wrong number of scores for {bank}")
    lengths = {len(embedding) for embedding in message.embeddings}
    if len(lengths) > 1 or any(length % 2 or not length for length in lengths):
        raise unfit("its embeddings have the wrong length")
    record = ShotRecord.from_message(message)
    if not all(np.isfinite(v).all() for name, v in record.layers.items() if name != EMBEDDINGS):
        raise unfit("some of its scores are not finite")
    return record
