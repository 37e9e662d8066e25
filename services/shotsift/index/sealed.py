"""The sealed segments as of one moment, and which of them hold a source."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.keys import hash_of, hashes_of
from shotsift.index.manifests import files_named, removed_since, shots_kept
from shotsift.index.records import TEXT_LAYERS, ShotKey
from shotsift.index.segment import Segment
from shotsift.index.table import ShotTable
from shotsift.v1.storage_pb2 import SegmentManifest

_MOST_REMEMBERED = 65_536
# So many sources are looked up faster together than one by one.
_MANY = 16


@dataclass(frozen=True)
class SealedSegments:
    """Holds them by name, which sorts oldest first. Snapshots share it until one changes."""

    manifests: Mapping[str, SegmentManifest] = field(default_factory=dict)
    segments: Mapping[str, Segment] = field(default_factory=dict)
    # Those with a damaged file. They are in neither of the above, so nothing reads them.
    set_aside: Mapping[str, SegmentManifest] = field(default_factory=dict)
    # Of those, the tables whose sources are still known. Their shots may not be read.
    tables_aside: Mapping[str, ShotTable] = field(default_factory=dict)

    # For what readers work out from the segments alone.
    derived: dict[object, Any] = field(default_factory=dict)
    _names: dict[str, Sequence[str]] = field(default_factory=dict, compare=False, repr=False)

    @cached_property
    def files(self) -> set[str]:
        return files_named([*self.manifests.values(), *self.set_aside.values()])

    @cached_property
    def largest_files(self) -> set[str]:
        """The files of the segment that has the most shots."""
        names = sorted(self.segments, key=lambda name: self.segments[name].table.size)
        return files_named(self.manifests[name] for name in names[-1:])

    @cached_property
    def marked(self) -> Mapping[str, float]:
        """The segments that have rows of removed sources, each with the time of its first mark."""
        return {
            name: removed_since(self.manifests[name])
            for name, segment in self.segments.items()
            if segment.table.shots < segment.table.size
        }

    @cached_property
    def unmigrated(self) -> list[str]:
        """The segments that are still in format 2."""
        return [name for name, manifest in sorted(self.manifests.items()) if not manifest.format]

    @cached_property
    def shots_set_aside(self) -> int:
        return sum(map(shots_kept, self.set_aside.values()))

    @cached_property
    def newest_micros(self) -> int:
        manifests = *self.manifests.values(), *self.set_aside.values()
        return max((manifest.newest_micros for manifest in manifests), default=0)

    @cached_property
    def shots_by_text(self) -> Counter[str]:
        """How many shots have each layer of text. Those of format 2 are not counted."""
        counted = [self.segments[name] for name, each in self.manifests.items() if each.format]
        layers = TEXT_LAYERS.values()
        return Counter({n: sum(segment.count_kept(n) for segment in counted) for n in layers})

    def names_of(self, source_id: str) -> Sequence[str]:
        """Gives the segments that hold shots of the source, oldest first."""
        if (names := self._names.get(source_id)) is None:
            hashed = hash_of(source_id.encode())
            names = [name for name, table in self._tables if table.holds(source_id, hashed)]
            self._remember({source_id: names})
        return names

    def look_up(self, source_ids: Iterable[str]) -> None:
        """Makes `names_of` quick for these sources."""
        if len(ids := [i for i in set(source_ids) if i not in self._names]) >= _MANY:
            hashes, found = hashes_of(map(str.encode, ids)), {i: list[str]() for i in ids}
            for name, table in self._tables:
                for at in table.join(hashes)[0].tolist():
                    found[ids[at]].append(name)
            self._remember(found)

    def count_shots(self, hashes: Rows) -> Rows:
        """Gives the count of sealed shots of each source, which is known by its id's hash."""
        return count_shots([table for _, table in self._tables], hashes)

    def locate(self, key: ShotKey) -> tuple[str, int] | None:
        """Gives the shot's segment and row."""
        for name in reversed(self.names_of(key[0])):
            row = self.segments[name].table.row_of(key)
            if row is not None:
                return name, row
        return None

    @cached_property
    def _tables(self) -> list[tuple[str, ShotTable]]:
        return [(name, self.segments[name].table) for name in sorted(self.segments)]

    def _remember(self, found: Mapping[str, Sequence[str]]) -> None:
        if len(self._names) > _MOST_REMEMBERED:
            self._names.clear()
        self._names.update(found)


def count_shots(tables: Iterable[ShotTable], hashes: Rows) -> Rows:
    shots = np.zeros(len(hashes), np.int64)
    for table in tables if len(hashes) else ():
        found, positions = table.join(hashes)
        if len(found):
            shots[found] += table.sources.bounds[positions + 1] - table.sources.bounds[positions]
    return shots
