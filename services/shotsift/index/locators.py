"""Files that say which segments have a source or a shot id, so that the others need not be asked.

A locator knows a segment by the name of its table, which never changes. So none is ever wrong: a
segment that no sound locator covers is asked in every look-up, until a later one does.
"""

from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from itertools import pairwise, starmap
from string import digits
from typing import NamedTuple

import numpy as np

from shotsift.core.airings import shared_id
from shotsift.core.arrays import Rows
from shotsift.index.files import ArrayDict, MappedArrays
from shotsift.index.keys import KeyIndex, hash_of, pack_keys
from shotsift.index.strings import Strings
from shotsift.index.table import ShotTable
from shotsift.v1.storage_pb2 import SegmentManifest

_STEM_SEED = 4


class Runs(NamedTuple):
    """The rows that a segment has of some sources, whether or not they are removed."""

    # Among the sources that were asked for.
    positions: Rows
    firsts: Rows
    ends: Rows


def runs_in(table: ShotTable, sources: KeyIndex) -> Runs:
    """Asks the table itself."""
    own, positions = table.sources.index.match(sources)
    return Runs(positions, table.sources.bounds[own], table.sources.bounds[own + 1])


def table_key(manifest: SegmentManifest) -> int:
    return hash_of(manifest.shots_file.encode())


def shot_key(shot_id: str) -> int:
    """A source's shot ids differ only in their last number, so one key serves them all."""
    return hash_of(_stem(shot_id).encode(), _STEM_SEED)


def entries_of(manifest: SegmentManifest, table: ShotTable) -> Rows:
    """Gives an entry for the hash of each source's id, and one without rows for each `shot_key`."""
    id_at = Strings(table.arrays, "ids").get
    # Format 2 has no checksums, and one garbled id must not stop every seal.
    ids = (id_at(row).decode(errors="replace") for row in range(table.size))
    alike = {_stem(shot_id): shot_id for shot_id in ids}
    keys = np.append(table.sources.index.by_row(), [*map(shot_key, alike.values())])
    bounds = table.sources.bounds
    rows = (np.pad(some, (0, len(alike))) for some in (bounds[:-1], bounds[1:]))
    return np.column_stack([keys, np.full_like(keys, table_key(manifest)), *rows])


def pack_locator(entries: Rows) -> ArrayDict:
    """An entry is a key, its segment's `table_key`, and its first and end row there."""
    tables, places = np.unique(entries[:, 1], return_inverse=True)
    found = np.column_stack([places, entries[:, 2:]])
    return {"tables": tables, **pack_keys("key", entries[:, 0], found)}


class Locator:
    """It opens its file on first use."""

    def __init__(self, arrays: MappedArrays) -> None:
        self.arrays = arrays

    @cached_property
    def tables(self) -> list[int]:
        """The `table_key` of each segment that it covers. Some may be gone."""
        tables: list[int] = self.arrays["tables"].tolist()
        return tables

    @cached_property
    def index(self) -> KeyIndex:
        """For a key it gives a place in `tables`, a first row and an end row."""
        return KeyIndex(self.arrays, "key")

    def check(self) -> None:
        """Checks all of it, the first time. Raises DamagedFileError."""
        for name in "tables", "key_hashes", "key_rows":
            self.arrays.in_blocks(name).whole()

    def entries(self, tables: Rows) -> Rows:
        """Gives what `pack_locator` took, of these segments alone."""
        found, own = self.arrays["key_rows"], self.arrays["tables"]
        entries = np.column_stack([self.index.hashes, own[found[:, 0]], found[:, 1:]])
        kept: Rows = entries[np.isin(own, tables)[found[:, 0]]]
        return kept


class Locators:
    """An index's locators, by their files' names. Snapshots share it until one changes."""

    def __init__(self, every: Mapping[str, Locator], damaged: Container[str] = ()) -> None:
        self.every = every
        self.sound = {name: each for name, each in every.items() if name not in damaged}

    @cached_property
    def covered(self) -> set[int]:
        return set[int]().union(*(each.tables for each in self.sound.values()))

    def find(self, key: int) -> Iterator[tuple[int, range]]:
        """Yields the `table_key` of each covered segment that has the key, with its rows."""
        for each in self.sound.values():
            for at, first, end in each.index.rows(key).tolist():
                yield each.tables[at], range(first, end)

    def join(self, keys: Rows) -> Iterator[tuple[int, Runs]]:
        """Yields each such `table_key`, with what its segment has of these sources."""
        for each in self.sound.values():
            positions, found = each.index.join_all(keys)
            order = found[:, 0].argsort(kind="stable")
            places, firsts, ends = found[order].T.astype(np.int64)
            positions, starts = positions[order], np.flatnonzero(np.diff(places, prepend=-1))
            for at, some in zip(
                places[starts].tolist(),
                starmap(slice, pairwise([*starts.tolist(), len(places)])),
                strict=True,
            ):
                yield each.tables[at], Runs(positions[some], firsts[some], ends[some])


def _stem(shot_id: str) -> str:
    return shared_id(shot_id).rstrip(digits)
