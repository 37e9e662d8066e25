"""The sealed segments as of one moment, and their sums."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from shotsift.index import segment_measures as measures
from shotsift.index.locators import Locators
from shotsift.index.manifests import file_names, files_named
from shotsift.index.records import TEXT_LAYERS
from shotsift.index.segment_lookup import SegmentLookup
from shotsift.index.segment_set import SegmentSet
from shotsift.index.table import ShotTable
from shotsift.v1.storage_pb2 import SegmentManifest


@dataclass(frozen=True)
class SealedSegments:
    """Holds them by name, which sorts oldest first. Snapshots share it until one changes."""

    segments: SegmentSet = field(default_factory=SegmentSet)
    # Those with a damaged file. They are not in `segments`, so nothing reads them.
    set_aside: Mapping[str, SegmentManifest] = field(default_factory=dict)
    # Of those, the tables whose sources are still known. Their shots may not be read.
    tables_aside: Mapping[str, ShotTable] = field(default_factory=dict)
    locators: Locators = field(default_factory=lambda: Locators({}))

    # For what readers work out from the segments alone.
    derived: dict[object, Any] = field(default_factory=dict)

    @property
    def manifests(self) -> Mapping[str, SegmentManifest]:
        return self.segments.manifests

    @cached_property
    def lookup(self) -> SegmentLookup:
        return SegmentLookup(self.segments, self.locators)

    @cached_property
    def files(self) -> set[str]:
        own = self.segments.measured(file_names).values()
        return files_named(self.set_aside.values()).union(self.locators.every, *own)

    @cached_property
    def shots(self) -> int:
        return sum(self.segments.measured(measures.shots_kept).values())

    @cached_property
    def most_rows(self) -> int:
        return max(self.segments.measured(measures.row_count).values(), default=0)

    @cached_property
    def largest_files(self) -> set[str]:
        """The files of a segment that has the most rows."""
        rows = self.segments.measured(measures.row_count)
        name = max(rows, key=rows.__getitem__, default=None)
        return files_named([self.manifests[name]] if name else [])

    @cached_property
    def marked(self) -> Mapping[str, float]:
        """The segments that have rows of removed sources, each with the time of its first mark."""
        return dict(sorted(self.segments.measured(measures.removed_since).items()))

    @cached_property
    def unmigrated(self) -> list[str]:
        """The segments that are still in format 2."""
        return sorted(self.segments.measured(measures.is_format_2))

    @cached_property
    def shots_set_aside(self) -> int:
        return sum(map(measures.shots_kept, self.set_aside.values()))

    @cached_property
    def newest_micros(self) -> int:
        aside = map(measures.newest_micros, self.set_aside.values())
        return max([0, *self.segments.measured(measures.newest_micros).values(), *aside])

    @cached_property
    def layers(self) -> set[str]:
        """The names of the layers that any manifest lists."""
        return set[str]().union(*set(self.segments.measured(measures.layer_names).values()))

    @cached_property
    def shots_by_text(self) -> Counter[str]:
        """How many shots have each layer of text. Those of format 2 are not counted."""
        names = [*TEXT_LAYERS.values()]
        counts = {**self.segments.measured(measures.text_counts)}
        for name in counts.keys() & self.marked:
            counts[name] = tuple(map(self.segments[name].count_kept, names))
        return Counter(dict(zip(names, map(sum, zip(*counts.values(), strict=True)), strict=False)))

    def stored_after(self, micros: int) -> list[str]:
        times = (
            self.segments.measured(measures.newest_micros) if self.newest_micros > micros else {}
        )
        return sorted(name for name, newest in times.items() if newest > micros)
