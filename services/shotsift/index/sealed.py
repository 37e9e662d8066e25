"""The sealed segments as of one moment, and which of them hold a source."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index import manifests as of
from shotsift.index.keys import hash_of, hashes_of
from shotsift.index.locators import Locators, Runs, shot_key, table_key
from shotsift.index.records import TEXT_LAYERS, ShotKey
from shotsift.index.segment_set import SegmentSet
from shotsift.index.table import ShotTable
from shotsift.v1.storage_pb2 import SegmentManifest

_MOST_REMEMBERED = 65_536
# So many sources are looked up faster together than one by one.
_MANY = 16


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
    _rows: dict[str, Mapping[str, range]] = field(default_factory=dict, compare=False, repr=False)

    @property
    def manifests(self) -> Mapping[str, SegmentManifest]:
        return self.segments.manifests

    @cached_property
    def files(self) -> set[str]:
        own = self.segments.measured(of.file_names).values()
        return of.files_named(self.set_aside.values()).union(self.locators.every, *own)

    @cached_property
    def shots(self) -> int:
        return sum(self.segments.measured(of.shots_kept).values())

    @cached_property
    def most_rows(self) -> int:
        return max(self.segments.measured(of.row_count).values(), default=0)

    @cached_property
    def largest_files(self) -> set[str]:
        """The files of a segment that has the most rows."""
        rows = self.segments.measured(of.row_count)
        name = max(rows, key=rows.__getitem__, default=None)
        return of.files_named([self.manifests[name]] if name else [])

    @cached_property
    def marked(self) -> Mapping[str, float]:
        """The segments that have rows of removed sources, each with the time of its first mark."""
        return dict(sorted(self.segments.measured(of.removed_since).items()))

    @cached_property
    def unmigrated(self) -> list[str]:
        """The segments that are still in format 2."""
        return sorted(self.segments.measured(of.is_format_2))

    @cached_property
    def shots_set_aside(self) -> int:
        return sum(map(of.shots_kept, self.set_aside.values()))

    @cached_property
    def newest_micros(self) -> int:
        aside = map(of.newest_micros, self.set_aside.values())
        return max([0, *self.segments.measured(of.newest_micros).values(), *aside])

    @cached_property
    def layers(self) -> set[str]:
        """The names of the layers that any manifest lists."""
        return set[str]().union(*set(self.segments.measured(of.layer_names).values()))

    @cached_property
    def shots_by_text(self) -> Counter[str]:
        """How many shots have each layer of text. Those of format 2 are not counted."""
        names = [*TEXT_LAYERS.values()]
        counts = {**self.segments.measured(of.text_counts)}
        for name in counts.keys() & self.marked:
            counts[name] = tuple(map(self.segments[name].count_kept, names))
        return Counter(dict(zip(names, map(sum, zip(*counts.values(), strict=True)), strict=False)))

    @cached_property
    def names_by_table(self) -> dict[int, str]:
        """By each segment's `table_key`."""
        keys = self.segments.measured(table_key)
        return dict(zip(keys.values(), keys, strict=True))

    @cached_property
    def uncovered(self) -> list[str]:
        """The segments that no locator covers, which every look-up must ask."""
        names = self.names_by_table
        return sorted(map(names.__getitem__, names.keys() - self.locators.covered))

    def stored_after(self, micros: int) -> list[str]:
        times = self.segments.measured(of.newest_micros) if self.newest_micros > micros else {}
        return sorted(name for name, newest in times.items() if newest > micros)

    def may_have(self, shot_id: str) -> list[str]:
        """Gives the segments to ask for a shot, oldest first."""
        return sorted({*self._find(shot_key(shot_id)), *self.uncovered})

    def located(self, hashes: Rows) -> dict[str, Runs]:
        """Gives the rows of these sources in the covered segments. It opens none of them."""
        names = self.names_by_table
        return {names[key]: runs for key, runs in self.locators.join(hashes) if key in names}

    def join(self, hashes: Rows) -> Iterator[tuple[str, Rows, Rows]]:
        """Yields each segment that holds any of the sources, with what its table's `join` gives."""
        asked = dict.fromkeys(self.uncovered, np.arange(len(hashes)))
        asked |= {name: runs.positions for name, runs in self.located(hashes).items()}
        for name, some in sorted(asked.items()) if len(hashes) else ():
            found, positions = self.segments[name].table.join(hashes[some])
            if len(found):
                yield name, some[found], positions

    def rows_of(self, source_id: str) -> Mapping[str, range]:
        """Gives the source's rows in each segment that holds it, oldest first.

        It opens only the locators, and the lists of the segments that are uncovered or marked.
        """
        if (found := self._rows.get(source_id)) is None:
            located = self._find(hashed := hash_of(source_id.encode()))
            marked = [name for name in located if of.removed_since(self.manifests[name])]
            for name in *marked, *self.uncovered:
                located[name] = self.segments[name].table.rows_of(source_id, hashed)
            found = {name: located[name] for name in sorted(located) if located[name]}
            self._remember({source_id: found})
        return found

    def look_up(self, source_ids: Iterable[str]) -> None:
        """Makes `rows_of` quick for these sources."""
        if len(ids := [i for i in set(source_ids) if i not in self._rows]) >= _MANY:
            found = {i: dict[str, range]() for i in ids}
            for name, some, positions in self.join(hashes_of(map(str.encode, ids))):
                rows = map(self.segments[name].table.sources.rows, positions.tolist())
                for at, own in zip(some.tolist(), rows, strict=True):
                    found[ids[at]][name] = own
            self._remember(found)

    def count_shots(self, hashes: Rows) -> Rows:
        """Gives the count of sealed shots of each source, which is known by its id's hash."""
        shots = np.zeros(len(hashes), np.int64)
        for name, found, positions in self.join(hashes):
            shots[found] += self.segments[name].table.sources.shots_at(positions)
        return shots

    def locate(self, key: ShotKey) -> tuple[str, int] | None:
        """Gives the shot's segment and row."""
        for name in reversed([*self.rows_of(key[0])]):
            row = self.segments[name].table.row_of(key)
            if row is not None:
                return name, row
        return None

    def _find(self, key: int) -> dict[str, range]:
        names = self.names_by_table
        return {names[table]: rows for table, rows in self.locators.find(key) if table in names}

    def _remember(self, found: Mapping[str, Mapping[str, range]]) -> None:
        if len(self._rows) > _MOST_REMEMBERED:
            self._rows.clear()
        self._rows.update(found)


def count_shots(tables: Iterable[ShotTable], hashes: Rows) -> Rows:
    shots = np.zeros(len(hashes), np.int64)
    for table in tables if len(hashes) else ():
        found, positions = table.join(hashes)
        shots[found] += table.sources.shots_at(positions)
    return shots
