"""Gives a bank's scores to every shard, and then takes out the versions that it replaces."""

from collections import Counter
from collections.abc import Callable

import numpy as np

from shotsift.banks.backfill import Backfill
from shotsift.concepts.methods import TRAINED, kind_of
from shotsift.core.records import bank_key
from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.indexer.following import follow, follow_all
from shotsift.indexer.service import Indexer
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Bank


def backfill_shards(
    bank: Bank,
    shards: Shards,
    backfill_of: Callable[[Index, Callable[[], None]], Backfill],
    progress: Callable[[int, int], None],
) -> dict[str, int]:
    """Scores the shots that lack the bank. Counts those it cannot reach, by file or channel.

    `backfill_of` takes a shard, and what to call after each batch.
    """
    key, every, unreached = bank_key(bank), [*shards], Counter[str]()

    def report() -> None:
        now = [index.snapshot() for index in every]
        progress(sum(s.shots_by_bank.get(key, 0) for s in now), sum(s.shots for s in now))

    if len(every) > 1 and not bank.file and key not in shards.home.snapshot().banks:
        # Searches go by the home shard's banks, even if it has no shot to score.
        Indexer(shards.home).register(Registration(banks=[bank]))
    for index in every:
        follow(shards.home, index)
        unreached.update(backfill_of(index, report).apply(bank))
    segments = [segment for snapshot in shards.snapshots() for segment in snapshot.segments]

    def is_superseded(old: Bank) -> bool:
        """An earlier version of the bank is kept while it covers shots that this one lacks."""
        gains = (s.lacks_scores(key) > s.lacks_scores(bank_key(old)) for s in segments)
        is_earlier = old.name == bank.name and bank_key(old) != key
        return is_earlier and (kind_of(old) == TRAINED or not any(map(np.any, gains)))

    Indexer(shards.home).drop_banks(is_superseded)
    follow_all(shards)
    return dict(unreached)
