"""The index as of one moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from shotsift.core.airings import shared_id
from shotsift.core.arrays import Bools, Rows
from shotsift.index.file_names import FileNames
from shotsift.index.guide import GuideFile
from shotsift.index.keys import KeyIndex, hash_of, pack_keys
from shotsift.index.locators import Runs, runs_in
from shotsift.index.records import TEXT_LAYERS, Range, ShotKey, ShotRecord, is_bank
from shotsift.index.sealed import SealedSegments
from shotsift.index.segment import Segment
from shotsift.index.segment_list import SegmentList
from shotsift.index.segment_lookup import count_shots
from shotsift.index.settled import ARRIVALS, EXPIRED, REMOVED, Records
from shotsift.index.shot_counts import ShotCounts
from shotsift.index.shot_refs import the_only
from shotsift.index.source_list import SourceList
from shotsift.index.sources import LiveSources, Sources
from shotsift.v1.query_pb2 import SavedQuery, ShotRef
from shotsift.v1.records_pb2 import Bank, Shot, Source
from shotsift.v1.storage_pb2 import (
    ExpiredFile,
    RetentionState,
    Salvaged,
    TextArrivals,
)

if TYPE_CHECKING:
    from shotsift.index.view import PlanningView

# A segment, and a row of it.
Place = tuple[Segment, int]
# Places in bulk, as (..., 2): a segment's number in its snapshot, and a row.
NumberedPlaces = Rows


@dataclass(frozen=True)
class Snapshot:
    """It never changes, so threads may share it. Banks and ranges are by "name@version"."""

    # Rises whenever the mirror had to start afresh, as it does when the catalog loses something.
    generation: int = 0
    meta: Mapping[str, str] = field(default_factory=dict)
    banks: Mapping[str, Bank] = field(default_factory=dict)
    ranges: Mapping[str, Range] = field(default_factory=dict)
    sources: Sources = field(default_factory=Sources)
    # When each source was removed, in microseconds since 1970.
    removed: Records[int] = field(default_factory=lambda: Records(REMOVED, {}))
    # The indexers' place in each partition of the scores topic.
    offsets: Mapping[str, str] = field(default_factory=dict)
    # By name in lower case.
    queries: Mapping[str, SavedQuery] = field(default_factory=dict)
    # What is wrong with each file that is known to be damaged.
    damaged: Mapping[str, str] = field(default_factory=dict)
    # The sources that lost shots or layers to damage, so that `index` must look at each shot.
    salvaged: Mapping[str, Salvaged] = field(default_factory=dict)
    # The files of the journal whose shots the catalog has.
    journal: Mapping[str, str] = field(default_factory=dict)
    # By a hash of its path, the stamp of each file that retention has removed.
    expired: Records[ExpiredFile] = field(default_factory=lambda: Records(EXPIRED, {}))
    # By source, while there are standing queries. And when text last came late, in microseconds.
    text_arrivals: Records[TextArrivals] = field(default_factory=lambda: Records(ARRIVALS, {}))
    text_micros: int = 0
    retention: RetentionState = field(default_factory=RetentionState)
    guide_file: GuideFile = field(default_factory=GuideFile)
    sealed: SealedSegments = field(default_factory=SealedSegments)
    tail_batches: Mapping[str, Sequence[ShotRecord]] = field(default_factory=dict)

    @property
    def model(self) -> str:
        return self.meta.get("model", "")

    @property
    def shards(self) -> int:
        """How many shards the index has. Only the home shard knows."""
        return int(self.meta.get("shards", 1))

    @property
    def added_banks(self) -> list[Bank]:
        """The current version of each bank that users have added."""
        return [self.banks[key] for key in self.meta.get("added", "").split()]

    @cached_property
    def dropped_banks(self) -> set[str]:
        """The banks that were removed. Scores for them may still arrive, and are ignored."""
        return set(self.meta.get("dropped", "").split())

    @cached_property
    def shots_by_bank(self) -> Mapping[str, int]:
        """How many shots have each bank. It is capped, as ranges count shots set aside too."""
        return {b: min(scored.shots, self.shots) for b, scored in self.ranges.items() if self.shots}

    @cached_property
    def files(self) -> FileNames:
        banks = {bank.file for bank in self.banks.values() if bank.file}
        settled = (records.settled.names for records in self.records.values())
        return FileNames(self.sealed, banks.union(self.guide_file.names, *settled))

    @cached_property
    def records(self) -> Mapping[str, Records[Any]]:
        """The kinds of entry that settle in files, by the start of their keys."""
        every = self.sources, self.removed, self.expired, self.text_arrivals
        return {records.kind.name: records for records in every}

    @cached_property
    def tail(self) -> Mapping[ShotKey, ShotRecord]:
        tail: dict[ShotKey, ShotRecord] = {}
        # A whole catalog comes in any order, and a shot must come before its late layers.
        for name in sorted(self.tail_batches, key=int):
            for record in self.tail_batches[name]:
                key = record.key
                tail[key] = tail[key].joined(record) if key in tail else record
        return tail

    @cached_property
    def newest_micros(self) -> int:
        """When the latest shot was stored."""
        firsts = (record for batch in self.tail_batches.values() for record in batch)
        return max((self.sealed.newest_micros, *(record.shot.stored_micros for record in firsts)))

    @cached_property
    def derived(self) -> dict[object, Any]:
        """For what readers work out from this snapshot alone."""
        return {}

    @property
    def segment_numbers(self) -> Mapping[Segment, int]:
        """Only index it: it holds just the segments that were asked for."""
        return self.segments.numbers

    @cached_property
    def every_shot(self) -> Mapping[Segment, Bools | None]:
        """Each segment's mask of the rows that are not removed."""
        return {segment: segment.table.kept for segment in self.segments}

    @cached_property
    def shots(self) -> int:
        return self.sealed.shots + len(self.sorted_tail[0])

    @property
    def most_rows(self) -> int:
        """The size of the largest segment."""
        return max(self.sealed.most_rows, len(self.sorted_tail[0]))

    @cached_property
    def layers(self) -> set[str]:
        """The names of the layers that any shot has, but for the captions of format 2."""
        return self.sealed.layers.union(*(record.layers for record in self.tail.values()))

    @property
    def embedding_width(self) -> int:
        return int(self.meta.get("embedding_width", 0))

    @cached_property
    def sorted_tail(self) -> tuple[Sequence[ShotRecord], Mapping[str, Mapping[int, ShotRecord]]]:
        """The new shots, and the late layers of sealed shots by segment and row."""
        new: list[ShotRecord] = []
        late: dict[str, dict[int, ShotRecord]] = {}
        self.sealed.lookup.look_up(source_id for source_id, _ in self.tail)
        for key, record in self.tail.items():
            if place := self.sealed.lookup.locate(key):
                late.setdefault(place[0], {})[place[1]] = record
            else:
                new.append(record)
        return new, late

    @cached_property
    def segments(self) -> SegmentList:
        """Every shot, each in exactly one segment."""
        return SegmentList(self.sealed.segments, *self.sorted_tail)

    @cached_property
    def shots_by_source(self) -> ShotCounts:
        return ShotCounts(self.sources, self.sealed, self.sorted_tail[0])

    def shots_in(self, sources: SourceList) -> Rows:
        """Gives each source's count of shots."""
        tail = count_shots((each.table for each in self.segments.tail), sources.facts["hash"])
        return self.shots_by_source.sealed_in(sources) + tail

    @cached_property
    def shots_by_channel(self) -> Counter[str]:
        return self.shots_by_source.by_channel()

    @cached_property
    def live_shots_by_channel(self) -> Counter[str]:
        return self.shots_by_source.by_channel(only_live=True)

    @cached_property
    def partly_indexed_files(self) -> int:
        """How many files lack shots, or lost some to damage."""
        return self.shots_by_source.partial_files(self.salvaged)

    @cached_property
    def shots_by_text(self) -> Mapping[str, int]:
        """How many shots have each layer of text."""
        layers = [record.layers for record in self.tail.values()]
        sealed = self.sealed.shots_by_text
        return {n: sealed[n] + sum(n in own for own in layers) for n in TEXT_LAYERS.values()}

    def shots_with_text(self, layer: str, source_id: str) -> int:
        """Counts the source's shots that have the layer."""
        held = self.sealed.lookup.rows_of(source_id).items()
        sealed = sum(self.sealed.segments[name].count_with(layer, rows) for name, rows in held)
        return sealed + self._tail_counts[layer, source_id]

    @cached_property
    def _tail_counts(self) -> Counter[tuple[str, str]]:
        return Counter((layer, key[0]) for key, r in self.tail.items() for layer in r.layers)

    def airings_of(self: "PlanningView", source: Source) -> list[Source]:
        """Gives the stored sources that have this file's shots, with itself if it is stored."""
        alike = self.sources.with_fingerprint(source.fingerprint) if source.fingerprint else ()
        shared = shared_id(source.source_id)
        return [other for other in alike if shared_id(other.source_id) == shared]

    def fullest(self: "PlanningView", airings: Iterable[Source]) -> Source:
        """Gives the airing that is likeliest to have every shot and layer."""
        lost, shots = self.salvaged, self.shots_by_source
        return max(
            airings, key=lambda s: (shots[s.source_id], s.source_id not in lost, not s.shot_suffix)
        )

    def was_removed(self: "PlanningView", news: Source) -> bool:
        """Says whether this news of a source dates from before the source was removed."""
        return news.seen_micros <= self.removed.get(news.source_id, -1)

    @cached_property
    def live_sources(self) -> Mapping[str, SourceList]:
        return LiveSources(self.sources)

    def places(self, numbered: NumberedPlaces) -> list[Place]:
        numbers, rows = numbered.T.tolist()
        return [*zip(map(self.segments.__getitem__, numbers), rows, strict=True)]

    def split(self, numbered: NumberedPlaces) -> Iterator[tuple[Segment, Rows, Rows]]:
        """Groups numbered places by segment. Yields the segment, their positions and their rows."""
        order = np.argsort(numbered[:, 0], kind="stable")
        numbers, starts = np.unique(numbered[order, 0], return_index=True)
        for number, some in zip(numbers.tolist(), np.split(order, starts[1:]), strict=False):
            yield self.segments[number], some, numbered[some, 1]

    def knows(self, layer: str) -> bool:
        """Says whether the index may hold the layer, which it may not if its bank is gone."""
        return layer in self.banks or not is_bank(layer)

    def is_complete(self, source: Source) -> bool:
        shots = self.shots_by_source[source.source_id]
        return source.HasField("total_shots") and shots >= source.total_shots

    def layers_of(self, key: ShotKey) -> set[str]:
        names = set(self.tail[key].layers) if key in self.tail else set()
        if place := self.sealed.lookup.locate(key):
            names |= self.sealed.segments[place[0]].layers_at(place[1])
        return names

    def stored_after(self, micros: int) -> list[Segment]:
        """Gives in order the segments that have a shot that was stored later than this."""
        names = self.sealed.stored_after(micros)
        tail = (each for each in self.segments.tail if each.table.newest_micros > micros)
        return [*map(self.segments.named, names), *tail]

    def shots_of(self, source_id: str) -> list[tuple[Shot, set[str]]]:
        """Gives a source's shots in order, each with the names of the layers that it has."""
        shots = [
            (segment.table.shot(row), segment.layers_at(row))
            for segment in self.segments_of(source_id)
            for row in segment.table.rows_by_source[source_id]
        ]
        return sorted(shots, key=lambda pair: pair[0].number)

    def locate(self, key: ShotKey) -> Place | None:
        if sealed := self.sealed.lookup.locate(key):
            return self.segments.named(sealed[0]), sealed[1]
        row = self.segments[-1].table.row_of(key) if key in self.tail else None
        return None if row is None else (self.segments[-1], row)

    def segments_of(self, source_id: str) -> list[Segment]:
        return [
            *map(self.segments.named, self.sealed.lookup.rows_of(source_id)),
            *(each for each in self.segments.tail if source_id in each.table.rows_by_source),
        ]

    def runs_of(self, hashes: Rows) -> list[tuple[Segment, Runs]]:
        """Gives in order each segment that has rows of any of these sources."""
        lookup, wanted = self.sealed.lookup, KeyIndex(pack_keys("id", hashes), "id")
        sealed = lookup.located(hashes)
        for name in lookup.uncovered:
            sealed[name] = runs_in(self.sealed.segments[name].table, wanted)
        found = [(self.segments.named(name), sealed[name]) for name in sorted(sealed)]
        found += [(each, runs_in(each.table, wanted)) for each in self.segments.tail]
        return [(segment, runs) for segment, runs in found if len(runs.positions)]

    def find(self, shot: ShotRef) -> Place:
        """Raises NotFoundError."""
        if shot.source_id:
            place = self.locate((shot.source_id, shot.shot_number))
            return the_only([place] if place else [], shot)
        names = self.sealed.lookup.may_have(shot.shot_id)
        asked = *map(self.segments.named, names), *self.segments.tail
        wanted = (shot_id := shot.shot_id.encode()), hash_of(shot_id)
        return the_only([(s, row) for s in asked for row in s.table.rows_with_id(*wanted)], shot)


def by_segment(places: Sequence[Place]) -> Iterator[tuple[Segment, list[int], Rows]]:
    """Groups places by segment. Yields the segment, their positions and their rows."""
    positions = defaultdict(list)
    for position, (segment, _) in enumerate(places):
        positions[segment].append(position)
    for segment, some in positions.items():
        yield segment, some, np.array([places[position][1] for position in some], np.int64)
