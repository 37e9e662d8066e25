"""What a file's news in one shard means for the others.

A corrected channel moves its source, the airings of one content copy each other's shots, and new
content takes over a path. Each step follows the write that calls for it, and reads the other shards
afresh. So of two indexers that write at once, at least one sees both writes.
"""

import time
from collections.abc import Callable, Iterator, Sequence, Set
from copy import copy
from functools import partial

from shotsift.index.moves import leaving, note_step
from shotsift.index.records import ShotRecord
from shotsift.index.shards import Shards
from shotsift.index.snapshot import Snapshot, by_segment
from shotsift.index.store import Edit
from shotsift.indexer.airings import for_each_airing
from shotsift.indexer.arrivals import note_moved
from shotsift.indexer.following import follow
from shotsift.indexer.path_claims import mark_replaced
from shotsift.indexer.removal import remove_shots
from shotsift.indexer.repair import records_at
from shotsift.indexer.service import Indexer
from shotsift.indexer.sources import update_sources
from shotsift.indexer.tail import append_new
from shotsift.v1.records_pb2 import Source

_SHOTS_A_COPY = 256
# An older shot is taken to have been checked, since its alert may have left the log.
_MAY_BE_UNCHECKED_SECONDS = 3600


def rank(source: Source) -> tuple[bool, int]:
    """Of two records of a source, the greater has its true channel. A record's rank never falls."""
    return bool(source.channel), source.seen_micros


def holders_of(source_id: str, snapshots: Sequence[Snapshot]) -> dict[int, Source]:
    """Gives the source's record by shard, best first. Only a move that is under way makes two."""
    found = ((shard, each.sources.get(source_id)) for shard, each in enumerate(snapshots))
    held = {shard: source for shard, source in found if source is not None}
    return {shard: held[shard] for shard in sorted(held, key=lambda s: rank(held[s]), reverse=True)}


class Crossing:
    """Each method is safe to repeat, and is repeated after a crash, as the message is."""

    def __init__(self, shards: Shards, indexer_of: Callable[[int], Indexer]) -> None:
        self._shards = shards
        self._indexer_of = indexer_of

    def after_write(self, shard: int, stored: Set[str], closed: Set[str]) -> None:
        """Follows a write to these files' sources, of which some got their closing message."""
        snapshots = self._shards.snapshots()
        for source_id in stored:
            if len(holders_of(source_id, snapshots)) > 1:
                self.unite(source_id)
        for source in filter(None, map(snapshots[shard].sources.get, closed)):
            for other, same in _airings_elsewhere(source, shard, snapshots):
                fullest = snapshots[other].fullest(same)
                self._copy(other, fullest.source_id, shard, source.source_id)
        now = self._shards[shard].snapshot()
        whole = [*filter(now.is_complete, filter(None, map(now.sources.get, stored)))]
        for source in whole:
            for other, same in _airings_elsewhere(source, shard, snapshots):
                for airing in same:
                    self._copy(shard, source.source_id, other, airing.source_id)
        mark_replaced(self._shards, {at.path for source in whole for at in source.locations})

    def unite(self, source_id: str) -> None:
        """Moves what other shards have of a source to the shard of its true channel."""
        while len(holders := holders_of(source_id, self._shards.snapshots())) > 1:
            (target, _), (origin, old) = [*holders.items()][:2]
            # The marked shard answers meanwhile, and the origin may have only a late message.
            fuller = max(origin, target, key=lambda s: self._shots_of(source_id, s))
            with self._shards[fuller].edit() as edit:
                note_step(edit, source_id, is_leaving=True)
            with self._shards[target].edit() as edit:
                note_step(edit, source_id)
                _merge_records(edit, old, self._shards[origin].snapshot())
            self._copy(origin, source_id, target, source_id)
            with self._shards[origin].edit() as edit:
                if self._is_copied(old, edit.before, target):
                    note_step(edit, source_id, is_leaving=False)
                    forget_moved(edit, {source_id})
        for shard in holders:  # It may have been the fuller, or been called back.
            if source_id in leaving(self._shards[shard].snapshot()):
                with self._shards[shard].edit() as edit:
                    note_step(edit, source_id, is_leaving=False)

    def _shots_of(self, source_id: str, shard: int) -> int:
        return self._shards[shard].snapshot().shots_by_source[source_id]

    def _is_copied(self, old: Source, origin: Snapshot, target: int) -> bool:
        """Says whether nothing has reached the source since it was copied."""
        source_id, there = old.source_id, self._shards[target].snapshot()
        is_there = source_id in there.sources and not _lacking(origin, source_id, there, source_id)
        return is_there and origin.sources.get(source_id) == old

    def _copy(self, origin: int, from_id: str, target: int, to_id: str) -> None:
        def copy_some(numbers: Sequence[int], snapshot: Snapshot) -> None:
            places = [place for n in numbers if (place := snapshot.locate((from_id, n)))]
            records = [r for s, _, rows in by_segment(places) for r in records_at(s, rows)]
            with index.edit() as edit:
                if source := edit.before.sources.get(to_id):
                    index.reserve_room()
                    copies = [each for r in records for each in for_each_airing(r, [source])]
                    for record in copies:
                        for name in [n for n in record.layers if not edit.before.knows(n)]:
                            del record.layers[name]
                    (_append_moved if from_id == to_id else append_new)(edit, copies)
                    # The target's partition cannot bring these back.
                    edit.needs_checkpoint = True

        index = self._shards[target]
        follow(self._shards.home, index)
        numbers = self._shards[origin].read(
            lambda snapshot: _lacking(snapshot, from_id, index.snapshot(), to_id)
        )
        for start in range(0, len(numbers), _SHOTS_A_COPY):
            self._shards[origin].read(partial(copy_some, numbers[start : start + _SHOTS_A_COPY]))
            self._indexer_of(target).seal_if_full()


def _append_moved(edit: Edit, records: Sequence[ShotRecord]) -> None:
    """Recent shots are checked again by the standing queries. The log knows which have alerted."""
    since = time.time_ns() // 1000 - _MAY_BE_UNCHECKED_SECONDS * 10**6
    recent, latest = [], max(1, edit.before.newest_micros)
    for shot in (record.shot for record in records):
        if edit.before.queries and shot.stored_micros > since:
            recent.append(shot)
        else:  # It must not look new.
            shot.stored_micros = min(shot.stored_micros, latest)
    append_new(edit, records, are_old=True)
    if recent:
        note_moved(edit, recent[0].source_id, [shot.number for shot in recent])


def _airings_elsewhere(
    source: Source, shard: int, snapshots: Sequence[Snapshot]
) -> Iterator[tuple[int, list[Source]]]:
    for other, snapshot in enumerate(snapshots):
        same = [each for each in snapshot.airings_of(source) if each.source_id != source.source_id]
        if same and other != shard:
            yield other, same


def _lacking(origin: Snapshot, from_id: str, target: Snapshot, to_id: str) -> list[int]:
    has = {shot.number: layers for shot, layers in target.shots_of(to_id)}
    return [
        shot.number
        for shot, layers in origin.shots_of(from_id)
        if any(map(target.knows, layers - has.get(shot.number, set())))
    ]


def _merge_records(edit: Edit, old: Source, origin: Snapshot) -> None:
    """Stores the old record, with this shard's as later news of it."""
    source_id = old.source_id
    if (own := edit.before.sources.get(source_id)) and rank(own) >= rank(old):
        base = copy(old)
        base.channel, base.seen_micros = own.channel, max(old.seen_micros, own.seen_micros)
        edit.put("source", source_id, base.SerializeToString())
        if source_id in origin.salvaged:
            edit.put("salvaged", source_id, origin.salvaged[source_id].SerializeToString())
        edit.before = edit.after()
        news = copy(own)
        del news.locations[:]
        news.locations.extend(place for place in own.locations if not place.replaced_by)
        update_sources(edit, [news])
        edit.needs_checkpoint = True


def forget_moved(edit: Edit, source_ids: Set[str]) -> None:
    """It records no removal. A message that still gets here is stored, and moves after them."""
    remove_shots(edit, source_ids)
    for source_id in source_ids:
        edit.put("source", source_id, None)
        if source_id not in edit.before.sources.recent:
            # Its file has the mark. Deleting a million keys that it lacks would stall Redis.
            del edit.changes[f"source/{source_id}"]
    edit.needs_checkpoint = True
