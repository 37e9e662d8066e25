"""Stores each message in its source's shard."""

from collections.abc import Sequence, Set
from functools import partial

from shotsift.core.airings import id_suffix
from shotsift.core.sharding import HOME_SHARD, shard_of_source
from shotsift.index.joined import JoinedIndex, parts_of
from shotsift.index.shards import Shards
from shotsift.index.snapshot import Snapshot
from shotsift.indexer.crossing import Crossing, holders_of, rank
from shotsift.indexer.following import follow
from shotsift.indexer.service import Indexer
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Source


class ShardedIndexer:
    """With one shard, it is that shard's Indexer. Like that one, it is safe to repeat."""

    def __init__(self, shards: Shards, segment_shots: int) -> None:
        self._shards = shards
        self._segment_shots = segment_shots
        self._indexers: dict[int, Indexer] = {}
        self._all = JoinedIndex(lambda: [*shards])
        self._crossing = Crossing(shards, self._indexer)

    def route(self, messages: Sequence[ShotScores]) -> list[int | None]:
        """Gives each message's shard, or None if it has no source or the index has one shard."""
        if not messages or (count := self._shards.count()) == 1:
            return [None] * len(messages)
        # A live source never leaves its channel, so only files need a look at the other shards.
        if not _files_in(messages):
            return _shards_for(messages, [], count)
        return self._all.read(
            lambda whole: _shards_for(messages, parts_of(whole), len(parts_of(whole)))
        )

    def store(self, messages: Sequence[ShotScores]) -> None:
        # The rest is routed again after each shard's turn, which may have moved a source.
        while routed := [*zip(self.route(messages), messages, strict=True)]:
            shard = None if any(to is None for to, _ in routed) else routed[0][0]
            own = [message for to, message in routed if to == shard]
            if shard is None:
                # The home shard takes the registrations, and the other shards follow it.
                self._indexer(HOME_SHARD).store(own)
            else:
                follow(self._shards.home, self._shards[shard])
                if _files_in(own):
                    self._all.read(partial(self._store_with_files, shard, own))
                else:
                    self._indexer(shard).store(own)
            messages = [message for to, message in routed if to != shard]

    def release(self, shards: Set[int]) -> None:
        for shard in shards:
            self._indexers.pop(shard, None)
            self._shards.release(shard)

    def _store_with_files(
        self, shard: int, messages: Sequence[ShotScores], whole: Snapshot
    ) -> None:
        indexer, files, snapshots = self._indexer(shard), _files_in(messages), parts_of(whole)
        for news in (message.source for message in files):
            if news.source_id not in snapshots[shard].sources and _has_a_first(news, snapshots):
                news.shot_suffix = news.shot_suffix or id_suffix(news.source_id)
        for source_id, news in {m.source.source_id: m.source for m in files}.items():
            if {*holders_of(source_id, snapshots)} - {shard}:
                # Its stored shots come first, or a late layer would pass for a new shot.
                indexer.store([ShotScores(source=news)])
                self._crossing.unite(source_id)
        indexer.store(messages)
        self._crossing.after_write(
            shard,
            stored={message.source.source_id for message in files},
            closed={message.source.source_id for message in files if not message.HasField("shot")},
        )

    def _indexer(self, shard: int) -> Indexer:
        if shard not in self._indexers:
            self._indexers[shard] = Indexer(self._shards[shard], segment_shots=self._segment_shots)
        return self._indexers[shard]


def _files_in(messages: Sequence[ShotScores]) -> list[ShotScores]:
    return [m for m in messages if m.source.source_id and not m.source.address]


def _shards_for(
    messages: Sequence[ShotScores], snapshots: Sequence[Snapshot], count: int
) -> list[int | None]:
    return [_shard_for(message.source, snapshots, count) for message in messages]


def _shard_for(news: Source, snapshots: Sequence[Snapshot], count: int) -> int | None:
    """News of a file may leave its channel out, or name one that has since been corrected."""
    if not news.source_id:
        return None
    if news.address:
        return shard_of_source(news, count)
    if holders := holders_of(news.source_id, snapshots):
        shard, stored = next(iter(holders.items()))
        return shard_of_source(news, count) if news.channel and rank(news) > rank(stored) else shard
    # The shard that knows of its removal drops it.
    removed_in = (shard for shard, each in enumerate(snapshots) if each.was_removed(news))
    return next(removed_in, shard_of_source(news, count))


def _has_a_first(news: Source, snapshots: Sequence[Snapshot]) -> bool:
    """Says whether another airing has the plain shot ids, as when two segmenters ran at once."""
    airings = (each for snapshot in snapshots for each in snapshot.airings_of(news))
    return bool(news.fingerprint) and any(
        not each.shot_suffix and each.source_id != news.source_id for each in airings
    )
