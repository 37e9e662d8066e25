"""The index as of one moment."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from shotsift.core.airings import shared_id
from shotsift.core.arrays import Bools, Rows
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.index.guide import GuideFile
from shotsift.index.records import TEXT_LAYERS, Range, ShotKey, ShotRecord, is_bank
from shotsift.index.sealed import SealedSegments as SealedSegments
from shotsift.index.sealed import count_shots
from shotsift.index.segment import Segment
from shotsift.index.settled import ARRIVALS, EXPIRED, REMOVED, Records
from shotsift.index.source_facts import FACTS, Facts, channel_name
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

# A segment, and a row of it.
Place = tuple[Segment, int]
# Places in bulk, as (..., 2): a segment's number in its snapshot, and a row.
NumberedPlaces = Rows


class _ShotCounts:
    """Gives the count of a source's shots by its id."""

    def __init__(self, sealed: SealedSegments, tail: Counter[str]) -> None:
        self._sealed, self._tail = sealed, tail

    def __getitem__(self, source_id: str) -> int:
        tables = (self._sealed.segments[name].table for name in self._sealed.names_of(source_id))
        return self._tail[source_id] + sum(len(table.rows_by_source[source_id]) for table in tables)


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
    def files(self) -> set[str]:
        banks = (bank.file for bank in self.banks.values() if bank.file)
        settled = (records.settled.names for records in self.records.values())
        return self.sealed.files.union(banks, self.guide_file.names, *settled)

    @cached_property
    def records(self) -> Mapping[str, Records[Any]]:
        """The kinds of entry that settle in files, by the start of their keys."""
        every = self.sources, self.removed, self.expired, self.text_arrivals
        return {records.kind.name: records for records in every}

    @cached_property
    def tail(self) -> Mapping[ShotKey, ShotRecord]:
        tail: dict[ShotKey, ShotRecord] = {}
        for batch in self.tail_batches.values():
            for record in batch:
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

    @cached_property
    def segment_numbers(self) -> Mapping[Segment, int]:
        return {segment: number for number, segment in enumerate(self.segments)}

    @cached_property
    def every_shot(self) -> Mapping[Segment, Bools | None]:
        """Each segment's mask of the rows that are not removed."""
        return {segment: segment.table.kept for segment in self.segments}

    @cached_property
    def shots(self) -> int:
        sealed = sum(segment.table.shots for segment in self.sealed.segments.values())
        return sealed + len(self.sorted_tail[0])

    @property
    def embedding_width(self) -> int:
        return int(self.meta.get("embedding_width", 0))

    @cached_property
    def sorted_tail(self) -> tuple[Sequence[ShotRecord], Mapping[str, Mapping[int, ShotRecord]]]:
        """The new shots, and the late layers of sealed shots by segment and row."""
        new: list[ShotRecord] = []
        late: dict[str, dict[int, ShotRecord]] = {}
        self.sealed.look_up(source_id for source_id, _ in self.tail)
        for key, record in self.tail.items():
            if place := self.sealed.locate(key):
                late.setdefault(place[0], {})[place[1]] = record
            else:
                new.append(record)
        return new, late

    @cached_property
    def segments(self) -> Sequence[Segment]:
        """Every shot, each in exactly one segment."""
        new, late = self.sorted_tail
        segments = [
            segment.extended(late[name]) if name in late else segment
            for name, segment in sorted(self.sealed.segments.items())
        ]
        return [*segments, Segment.held(new)] if new else segments

    @cached_property
    def shots_by_source(self) -> _ShotCounts:
        return _ShotCounts(self.sealed, self._new_shots)

    def shots_in(self, sources: SourceList) -> Rows:
        """Gives each source's count of shots."""
        shots, hashes = sources.facts["shots"].astype(np.int64), sources.facts["hash"]
        asked = np.flatnonzero(~sources.is_settled | bool(self.sealed.set_aside))
        shots[asked] = self.sealed.count_shots(hashes[asked])
        return shots + count_shots((tail.table for tail in self._tail_segments), hashes)

    @cached_property
    def shots_by_channel(self) -> Counter[str]:
        return self._count_by_channel(only_live=False)

    @cached_property
    def live_shots_by_channel(self) -> Counter[str]:
        return self._count_by_channel(only_live=True)

    def _count_by_channel(self, *, only_live: bool) -> Counter[str]:
        channels = self.sources.channels.items()
        counts = Counter({n: each.live_shots if only_live else each.shots for n, each in channels})
        recent, aside = self.sources.lookups.facts, self._settled_aside
        for facts, shots in (recent, self._recent_shots), (aside[0], -aside[1]):
            totals = np.bincount(facts["channel"], shots * facts["live"] if only_live else shots)
            for code in np.flatnonzero(totals).tolist():
                counts[channel_name(code)] += int(totals[code])
        for source_id, count in self._new_shots.items():
            if (source := self.sources[source_id]).address or not only_live:
                counts[source.channel] += count
        return +counts

    @cached_property
    def partly_indexed_files(self) -> int:
        """How many files lack shots, or lost some to damage."""
        recent, aside = self.sources.lookups, self._settled_aside[0]
        return (
            sum(each.partial for each in self.sources.channels.values())
            + int(np.count_nonzero(~aside["live"] & ~aside["partial"]))
            + sum(
                not source.HasField("total_shots")
                or shots + self._new_shots[source.source_id] < source.total_shots
                or source.source_id in self.salvaged
                for source, shots in zip(recent.listed, self._recent_shots.tolist(), strict=True)
                if not source.address
            )
        )

    @cached_property
    def shots_by_text(self) -> Mapping[str, int]:
        """How many shots have each layer of text."""
        layers = [record.layers for record in self.tail.values()]
        sealed = self.sealed.shots_by_text
        return {n: sealed[n] + sum(n in own for own in layers) for n in TEXT_LAYERS.values()}

    def shots_with_text(self, layer: str, source_id: str) -> int:
        """Counts the source's shots that have the layer."""
        segments = map(self.sealed.segments.__getitem__, self.sealed.names_of(source_id))
        sealed = sum(s.count_with(layer, s.table.rows_by_source[source_id]) for s in segments)
        return sealed + self._tail_counts[layer, source_id]

    @cached_property
    def _tail_counts(self) -> Counter[tuple[str, str]]:
        return Counter((layer, key[0]) for key, r in self.tail.items() for layer in r.layers)

    @cached_property
    def _new_shots(self) -> Counter[str]:
        return Counter(record.shot.source_id for record in self.sorted_tail[0])

    @cached_property
    def _recent_shots(self) -> Rows:
        """The sealed shots of each recent source. Most writes leave both as they were."""
        hashes = self.sources.lookups.facts["hash"]
        known: tuple[Rows, Rows] | None = self.sealed.derived.get(_ShotCounts)
        if known is None or not np.array_equal(known[0], hashes):
            known = self.sealed.derived[_ShotCounts] = hashes, self.sealed.count_shots(hashes)
        return known[1]

    @cached_property
    def _settled_aside(self) -> tuple[Facts, Rows]:
        """The settled sources that have shots set aside, and how many each has."""
        tables = self.sealed.tables_aside.values()
        if not tables:
            return np.zeros(0, FACTS), np.zeros(0, np.int64)
        hashes = np.concatenate([table.source_hashes for table in tables])
        facts = self.sources.facts_of(np.unique(hashes))
        facts = facts[facts["shots"] > 0]
        return facts, count_shots(tables, facts["hash"])

    @property
    def _tail_segments(self) -> Sequence[Segment]:
        return self.segments[len(self.sealed.segments) :]

    def airings_of(self, source: Source) -> list[Source]:
        """Gives the stored sources that have this file's shots, with itself if it is stored."""
        alike = self.sources.with_fingerprint(source.fingerprint) if source.fingerprint else ()
        shared = shared_id(source.source_id)
        return [other for other in alike if shared_id(other.source_id) == shared]

    # TEMPORARY, until the readers use `sources`.
    @cached_property
    def source_ids_by_path(self) -> Mapping[bytes, Sequence[str]]:
        found = defaultdict(list)
        for source in self.sources.values():
            for at in source.locations:
                found[at.path].append(source.source_id)
        return found

    @cached_property
    def source_ids_by_fingerprint(self) -> Mapping[str, Sequence[str]]:
        found = defaultdict(list)
        for source in self.sources.values():
            found[source.fingerprint].append(source.source_id)
        return found

    def fullest(self, airings: Iterable[Source]) -> Source:
        """Gives the airing that is likeliest to have every shot and layer."""
        lost, shots = self.salvaged, self.shots_by_source
        return max(
            airings, key=lambda s: (shots[s.source_id], s.source_id not in lost, not s.shot_suffix)
        )

    def was_removed(self, news: Source) -> bool:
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
        if place := self.sealed.locate(key):
            names |= self.sealed.segments[place[0]].layers_at(place[1])
        return names

    def shots_of(self, source_id: str) -> list[tuple[Shot, set[str]]]:
        """Gives a source's shots in order, each with the names of the layers that it has."""
        shots = [
            (segment.table.shot(row), segment.layers_at(row))
            for segment in self.segments_of(source_id)
            for row in segment.table.rows_by_source[source_id]
        ]
        return sorted(shots, key=lambda pair: pair[0].number)

    def locate(self, key: ShotKey) -> Place | None:
        if sealed := self.sealed.locate(key):
            return self._segments_by_name[sealed[0]], sealed[1]
        row = self.segments[-1].table.row_of(key) if key in self.tail else None
        return None if row is None else (self.segments[-1], row)

    def segments_of(self, source_id: str) -> list[Segment]:
        names, tail = self.sealed.names_of(source_id), self._tail_segments
        return [
            *map(self._segments_by_name.__getitem__, names),
            *(segment for segment in tail if source_id in segment.table.rows_by_source),
        ]

    def find(self, shot: ShotRef) -> Place:
        """Raises NotFoundError."""
        if shot.source_id:
            places = [at] if (at := self.locate((shot.source_id, shot.shot_number))) else []
        else:
            places = [(s, row) for s in self.segments for row in s.table.rows_with_id(shot.shot_id)]
        if not places:
            name = f" as {shot.shot_id[:200]!r}" if shot.shot_id else ""
            raise NotFoundError(f"the index has no such shot{name}")
        if len(places) > 1:
            raise BadInputError(f"{len(places)} sources have a shot {shot.shot_id!r}")
        return places[0]

    @cached_property
    def _segments_by_name(self) -> Mapping[str, Segment]:
        return dict(zip(sorted(self.sealed.segments), self.segments, strict=False))


def by_segment(places: Sequence[Place]) -> Iterator[tuple[Segment, list[int], Rows]]:
    """Groups places by segment. Yields the segment, their positions and their rows."""
    positions = defaultdict(list)
    for position, (segment, _) in enumerate(places):
        positions[segment].append(position)
    for segment, some in positions.items():
        yield segment, some, np.array([places[position][1] for position in some], np.int64)
