"""Reads all of an index's shards as one, in this process. It is for calls that are rare."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol, TypeVar, cast

from shotsift.core.arrays import Bools
from shotsift.core.errors import NotFoundError
from shotsift.core.sharding import HOME_SHARD, shard_of
from shotsift.index.joined_sources import JoinedSources
from shotsift.index.moves import MovedError, check_stamps, stamp_of
from shotsift.index.records import Range, ShotKey
from shotsift.index.segment import Segment
from shotsift.index.shards import check_count
from shotsift.index.shot_refs import the_only
from shotsift.index.snapshot import Place, Snapshot
from shotsift.index.store import Index
from shotsift.index.view import IndexView
from shotsift.v1.query_pb2 import ShotRef
from shotsift.v1.records_pb2 import Source

T = TypeVar("T")


class IndexReader(Protocol):
    """An Index, or a JoinedIndex."""

    def snapshot(self) -> IndexView: ...

    def read(self, reader: Callable[[IndexView], T]) -> T: ...


class JoinedIndex:
    """It raises SpreadingError while sources are moving between the shards."""

    def __init__(self, shards: Callable[[], Sequence[Index]]) -> None:
        self._shards = shards
        self._stamps: dict[int, str] = {}

    def snapshot(self) -> IndexView:
        return joined([index.snapshot() for index in self._shards()])

    def read(self, reader: Callable[[IndexView], T]) -> T:
        """Each shard's `read` encloses the next, so each deals with its own lost files."""
        shards = self._shards()

        def read_rest(*parts: Snapshot) -> T:
            if len(parts) < len(shards):
                return shards[len(parts)].read(partial(read_rest, *parts))
            check_stamps(dict(enumerate(map(stamp_of, parts))), stamps, self._stamps)
            return reader(joined(parts))

        while True:
            stamps = self._stamps.copy()
            with suppress(MovedError):
                return read_rest()


def joined(parts: Sequence[Snapshot]) -> IndexView:
    """Takes each shard's snapshot, in order. One shard's is given back as it is."""
    if len(parts) == 1:
        return parts[0]
    for part in parts:
        check_count(part, len(parts))
    return Joined(parts)


def parts_of(snapshot: IndexView) -> Sequence[Snapshot]:
    return snapshot.parts if isinstance(snapshot, Joined) else [cast(Snapshot, snapshot)]


def part_on(channel: str, snapshot: IndexView) -> Snapshot:
    return (parts := parts_of(snapshot))[shard_of(channel, "", len(parts))]


def part_with(source_id: str, snapshot: IndexView) -> Snapshot:
    """Gives the shard that has the source, or the home shard if none has."""
    parts = parts_of(snapshot)
    return next((part for part in parts if source_id in part.sources), parts[HOME_SHARD])


class Joined:
    """The IndexView of several shards."""

    def __init__(self, parts: Sequence[Snapshot]) -> None:
        self.parts, home = parts, parts[HOME_SHARD]
        self.meta, self.model, self.embedding_width = home.meta, home.model, home.embedding_width
        self.banks, self.queries, self.guide_file = home.banks, home.queries, home.guide_file
        self.sources = JoinedSources([part.sources for part in parts])
        self.shots_by_source = _ShotCounts(parts)
        self.shots = sum(part.shots for part in parts)
        self.newest_micros = max(part.newest_micros for part in parts)
        self.damaged = {name: cause for part in parts for name, cause in part.damaged.items()}
        self.derived: dict[object, Any] = {}
        self.sealed = _Sealed(sum(part.sealed.shots_set_aside for part in parts))

    @cached_property
    def ranges(self) -> Mapping[str, Range]:
        ranges: dict[str, Range] = {}
        for part in self.parts:
            for key in part.ranges.keys() & self.banks.keys():
                ranges[key] = part.ranges[key] | ranges.get(key)
        return dict(sorted(ranges.items()))

    @cached_property
    def shots_by_bank(self) -> Mapping[str, int]:
        counts = [part.shots_by_bank for part in self.parts]
        return {key: sum(own.get(key, 0) for own in counts) for key in self.ranges if self.shots}

    @cached_property
    def segments(self) -> Sequence[Segment]:
        return [segment for part in self.parts for segment in part.segments]

    @cached_property
    def every_shot(self) -> Mapping[Segment, Bools | None]:
        return {segment: kept for part in self.parts for segment, kept in part.every_shot.items()}

    def locate(self, key: ShotKey) -> Place | None:
        return next(filter(None, (part.locate(key) for part in self.parts)), None)

    def segments_of(self, source_id: str) -> list[Segment]:
        return [segment for part in self.parts for segment in part.segments_of(source_id)]

    def find(self, shot: ShotRef) -> Place:
        places = []
        for part in self.parts:
            with suppress(NotFoundError):
                places.append(part.find(shot))
        return the_only(places, shot)

    def is_complete(self, source: Source) -> bool:
        return any(part.is_complete(source) for part in self.parts)


@dataclass(frozen=True)
class _Sealed:
    shots_set_aside: int
    derived: dict[object, Any] = field(default_factory=dict)


class _ShotCounts:
    def __init__(self, parts: Sequence[Snapshot]) -> None:
        self._parts = parts

    def __getitem__(self, source_id: str) -> int:
        return max(part.shots_by_source[source_id] for part in self._parts)
