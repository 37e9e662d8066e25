"""Finds the sealed segments that hold a source or a shot."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.keys import hash_of, hashes_of
from shotsift.index.locators import Locators, Runs, shot_key, table_key
from shotsift.index.records import ShotKey
from shotsift.index.segment_measures import removed_since
from shotsift.index.segment_set import SegmentSet
from shotsift.index.table import ShotTable

_MOST_REMEMBERED = 65_536
# So many sources are looked up faster together than one by one.
_MANY = 16


class SegmentLookup:
    """It asks the locators, and the segments that they do not cover."""

    def __init__(self, segments: SegmentSet, locators: Locators) -> None:
        self._segments, self._locators = segments, locators
        self._rows: dict[str, Mapping[str, range]] = {}

    @cached_property
    def names_by_table(self) -> dict[int, str]:
        """By each segment's `table_key`."""
        keys = self._segments.measured(table_key)
        return dict(zip(keys.values(), keys, strict=True))

    @cached_property
    def uncovered(self) -> list[str]:
        """The segments that no locator covers, which every look-up must ask."""
        names = self.names_by_table
        return sorted(map(names.__getitem__, names.keys() - self._locators.covered))

    def may_have(self, shot_id: str) -> list[str]:
        """Gives the segments to ask for a shot, oldest first."""
        return sorted({*self._find(shot_key(shot_id)), *self.uncovered})

    def located(self, hashes: Rows) -> dict[str, Runs]:
        """Gives the rows of these sources in the covered segments. It opens none of them."""
        names = self.names_by_table
        return {names[key]: runs for key, runs in self._locators.join(hashes) if key in names}

    def join(self, hashes: Rows) -> Iterator[tuple[str, Rows, Rows]]:
        """Yields each segment that holds any of the sources, with what its table's `join` gives."""
        asked = dict.fromkeys(self.uncovered, np.arange(len(hashes)))
        asked |= {name: runs.positions for name, runs in self.located(hashes).items()}
        for name, some in sorted(asked.items()) if len(hashes) else ():
            found, positions = self._segments[name].table.join(hashes[some])
            if len(found):
                yield name, some[found], positions

    def rows_of(self, source_id: str) -> Mapping[str, range]:
        """Gives the source's rows in each segment that holds it, oldest first.

        It opens only the locators, and the lists of the segments that are uncovered or marked.
        """
        if (found := self._rows.get(source_id)) is None:
            located = self._find(hashed := hash_of(source_id.encode()))
            marked = [name for name in located if removed_since(self._segments.manifests[name])]
            for name in *marked, *self.uncovered:
                located[name] = self._segments[name].table.rows_of(source_id, hashed)
            found = {name: located[name] for name in sorted(located) if located[name]}
            self._remember({source_id: found})
        return found

    def look_up(self, source_ids: Iterable[str]) -> None:
        """Makes `rows_of` quick for these sources."""
        if len(ids := [i for i in set(source_ids) if i not in self._rows]) >= _MANY:
            found = {i: dict[str, range]() for i in ids}
            for name, some, positions in self.join(hashes_of(map(str.encode, ids))):
                rows = map(self._segments[name].table.sources.rows, positions.tolist())
                for at, own in zip(some.tolist(), rows, strict=True):
                    found[ids[at]][name] = own
            self._remember(found)

    def count_shots(self, hashes: Rows) -> Rows:
        """Gives the count of sealed shots of each source, which is known by its id's hash."""
        shots = np.zeros(len(hashes), np.int64)
        for name, found, positions in self.join(hashes):
            shots[found] += self._segments[name].table.sources.shots_at(positions)
        return shots

    def locate(self, key: ShotKey) -> tuple[str, int] | None:
        """Gives the shot's segment and row."""
        for name in reversed([*self.rows_of(key[0])]):
            row = self._segments[name].table.row_of(key)
            if row is not None:
                return name, row
        return None

    def _find(self, key: int) -> dict[str, range]:
        names = self.names_by_table
        return {names[table]: rows for table, rows in self._locators.find(key) if table in names}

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
