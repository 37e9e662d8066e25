"""The index as a segmenter sees it. A file's earlier airing or content may be in any shard."""

from collections import ChainMap
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any, TypeVar, cast

from shotsift.core.sharding import shard_of
from shotsift.index.joined import Joined, parts_of
from shotsift.index.joined_sources import JoinedSources
from shotsift.index.shards import Shards, check_count
from shotsift.index.snapshot import Snapshot
from shotsift.index.view import PlanningView
from shotsift.indexer.crossing import rank
from shotsift.ingest.snapshots import lasting_snapshot, without_shots
from shotsift.v1.records_pb2 import Shot, Source

T = TypeVar("T")


def snapshot_of_all(shards: Shards) -> PlanningView:
    """Raises SpreadingError while sources are moving between the shards."""
    parts = [*map(lasting_snapshot, shards)]
    for part in parts:
        check_count(part, len(parts))
    return _joined(parts)


def snapshot_on(shards: Shards, channel: str) -> Snapshot:
    """Reads only the shard that has a live channel."""
    count = shards.count()
    snapshot = lasting_snapshot(shards[shard_of(channel, "", count)], needs_sources=False)
    check_count(snapshot, count)
    return snapshot


def all_without_shots(snapshot: PlanningView) -> PlanningView:
    return _joined([*map(without_shots, parts_of(snapshot))])


def _joined(parts: Sequence[Snapshot]) -> PlanningView:
    if len(parts) == 1:
        return parts[0]
    return _ForPlanning(parts)


class _Latest(ChainMap[str, T]):
    """Of the shards' records under one name, it gives the greatest by `key`."""

    def __init__(self, parts: Sequence[Mapping[str, T]], key: Callable[[T], Any]) -> None:
        super().__init__(*cast(Any, parts))
        self._key = key

    def __getitem__(self, name: str) -> T:
        if found := [part[name] for part in self.maps if name in part]:
            return max(found, key=self._key)
        raise KeyError(name)


class _Sources(JoinedSources):
    def __getitem__(self, source_id: str) -> Source:
        return _Latest(self._parts, rank)[source_id]

    def at_path(self, path: bytes) -> list[Source]:
        return _each_once([source for part in self._parts for source in part.at_path(path)])

    def with_fingerprint(self, fingerprint: str) -> list[Source]:
        return _each_once([s for part in self._parts for s in part.with_fingerprint(fingerprint)])


def _each_once(sources: list[Source]) -> list[Source]:
    """A source is in two shards for a moment, while it moves to its corrected channel."""
    return [*{source.source_id: source for source in sorted(sources, key=rank)}.values()]


class _ForPlanning(Joined):
    airings_of = Snapshot.airings_of
    fullest = Snapshot.fullest
    was_removed = Snapshot.was_removed
    sources: _Sources

    def __init__(self, parts: Sequence[Snapshot]) -> None:
        super().__init__(parts)
        self.sources = _Sources([part.sources for part in parts])
        self.removed = _Latest([part.removed for part in parts], int)
        self.expired = _Latest([part.expired for part in parts], attrgetter("removed_seconds"))
        self.salvaged = _Latest([part.salvaged for part in parts], attrgetter("shots"))
        self.retention = parts[0].retention

    def shots_of(self, source_id: str) -> list[tuple[Shot, set[str]]]:
        return max((part.shots_of(source_id) for part in self.parts), key=len)

    def shots_with_text(self, layer: str, source_id: str) -> int:
        return max(part.shots_with_text(layer, source_id) for part in self.parts)
