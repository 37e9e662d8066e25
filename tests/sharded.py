"""Spread indexes to test with, and what they hold."""

import itertools
import uuid
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest
from scores import bank, records_of, registration, scored

from shotsift.app.storage import open_shards
from shotsift.core.sharding import shard_of, shard_of_source
from shotsift.indexer.sharded import ShardedIndexer
from shotsift.storage.redis_catalog import RedisCatalog
from shotsift.v1.pipeline_pb2 import ShotScores

BANK = bank("animals", "cat", "dog")


def channel_in(shard, shards=3):
    names = (f"channel {number}" for number in itertools.count())
    return next(name for name in names if shard_of(name, "", shards) == shard)


CHANNELS = [channel_in(shard) for shard in range(3)]


def afresh(settings):
    return replace(settings, namespace=uuid.uuid4().hex)


def shot(source, number, channel, **fields):
    pair = BANK, [(number * 37 + sum(source.encode())) % 101 / 101, number / 7]
    return scored(number, pair, source=source, channel=channel, **fields)


@contextmanager
def indexing(settings, segment_shots=8):
    with open_shards(settings, create=True) as shards:
        indexer = ShardedIndexer(shards, segment_shots)
        indexer.store([ShotScores(registration=registration(BANK))])
        yield indexer


def fill_channels(settings, shots=10, **fields):
    """Sources a, b and c belong in shards 0, 1 and 2 of three."""
    with indexing(settings) as indexer:
        for name, channel in zip("abc", CHANNELS, strict=True):
            numbers = range(1, shots + 1)
            indexer.store([shot(name, n, channel, total_shots=shots, **fields) for n in numbers])


def snapshots_of(settings):
    with open_shards(settings) as shards:
        return shards.snapshots()


def sources_by_shard(settings):
    return ["".join(sorted(snapshot.sources)) for snapshot in snapshots_of(settings)]


def contents(snapshots):
    """Every source and every shot with its layers, as often as the shards have it."""
    for shard, snapshot in enumerate(snapshots):
        assert {shard_of_source(s, len(snapshots)) for s in snapshot.sources.values()} <= {shard}
    sources = [source for snapshot in snapshots for source in snapshot.sources.values()]
    shots = [
        (r.key, r.shot, r.thumbnail, {name: value.tobytes() for name, value in r.layers.items()})
        for snapshot in snapshots
        for r in records_of(snapshot)
    ]
    return sorted(sources, key=lambda s: s.source_id), sorted(shots, key=lambda each: each[0])


class _Killed(BaseException):
    pass


@contextmanager
def killed_after(commits, look=lambda: None):
    """Ends the block just after so many commits and one more. It calls `look` after each."""
    original, left = RedisCatalog.transaction, iter(range(commits))

    @contextmanager
    def transaction(catalog):
        with original(catalog) as opened:
            yield opened
        if opened.revision:
            look()
            if next(left, None) is None:
                raise _Killed

    with pytest.MonkeyPatch.context() as patch, suppress(_Killed):
        patch.setattr(RedisCatalog, "transaction", transaction)
        yield
