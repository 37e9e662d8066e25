"""Marks the content that a file had, when its new content or airing is in another shard."""

from collections.abc import Set
from copy import copy

from shotsift.index.shards import Shards
from shotsift.index.store import Index
from shotsift.indexer.sources import are_rivals
from shotsift.v1.records_pb2 import Location


def mark_replaced(shards: Shards, paths: Set[bytes]) -> None:
    """Marks each claim on these paths that a whole source of another shard has taken over.

    A shard removes replaced content as soon as it cannot see the successor. So the mark waits until
    the successor is whole.
    """
    snapshots = shards.snapshots() if paths else []
    for path in paths:
        claims = [
            (shard, source, place)
            for shard, snapshot in enumerate(snapshots)
            for source in snapshot.sources.at_path(path)
            for place in source.locations
            if place.path == path
        ]
        claims.sort(key=lambda claim: (claim[2].seen_micros, claim[1].source_id), reverse=True)
        for shard, source, place in claims:
            there, winner, _ = next(claim for claim in claims if are_rivals(claim[1], source))
            is_lost = there != shard and winner.source_id not in (
                source.source_id,
                place.replaced_by,
            )
            if is_lost and snapshots[there].is_complete(winner):
                _mark(shards[shard], source.source_id, place, winner.source_id)


def _mark(index: Index, source_id: str, place: Location, successor: str) -> None:
    with index.edit() as edit:
        # Unless the source has claimed the path again meanwhile.
        if (source := copy(edit.before.sources.get(source_id))) and place in source.locations:
            source.locations[[*source.locations].index(place)].replaced_by = successor
            edit.put("source", source_id, source.SerializeToString())
            edit.needs_checkpoint = True  # This shard's partition cannot bring it back.
