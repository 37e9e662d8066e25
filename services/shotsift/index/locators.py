"""Files that say which segments have a source or a shot id, so that the others need not be asked.

A locator knows a segment by the name of its table, which never changes. So none is ever wrong: a
segment that no sound locator covers is asked in every look-up, until a later one does.
"""

from collections.abc import Container, Iterator, Mapping, Sequence
from functools import cached_property
from string import digits

import numpy as np

from shotsift.core.airings import shared_id
from shotsift.core.arrays import Rows
from shotsift.index.files import ArrayDict, MappedArrays
from shotsift.index.keys import KeyIndex, hash_of, pack_keys
from shotsift.index.strings import Strings
from shotsift.index.table import ShotTable
from shotsift.v1.storage_pb2 import SegmentManifest

_STEM_SEED = 4


def table_key(manifest: SegmentManifest) -> int:
    return hash_of(manifest.shots_file.encode())


def shot_key(shot_id: str) -> int:
    """A source's shot ids differ only in their last number, so one key serves them all."""
    return hash_of(_stem(shot_id).encode(), _STEM_SEED)


def keys_in(table: ShotTable) -> Rows:
    """Gives the hashes of its sources' ids, and the keys of its shots."""
    id_at = Strings(table.arrays, "ids").get
    alike = {
        _stem(shot_id): shot_id for shot_id in map(bytes.decode, map(id_at, range(table.size)))
    }
    return np.append(table.source_hashes, [*map(shot_key, alike.values())])


def pack_locator(parts: Sequence[tuple[Rows, Rows]]) -> ArrayDict:
    """Takes keys, with the `table_key` of each one's segment."""
    keys, tables = map(np.concatenate, zip(*parts, strict=True))
    distinct, rows = np.unique(tables, return_inverse=True)
    return {"tables": distinct, **pack_keys("key", keys, rows)}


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
        """Its rows are those of `tables`."""
        return KeyIndex(self.arrays, "key")

    def keys_of(self, tables: Rows) -> tuple[Rows, Rows]:
        """Gives what `pack_locator` took, of these segments alone."""
        own = self.arrays["tables"][self.arrays["key_rows"]]
        return self.arrays["key_hashes"][is_kept := np.isin(own, tables)], own[is_kept]


class Locators:
    """An index's locators, by their files' names. Snapshots share it until one changes."""

    def __init__(self, every: Mapping[str, Locator], damaged: Container[str] = ()) -> None:
        self.every = every
        self.sound = {name: each for name, each in every.items() if name not in damaged}

    @cached_property
    def covered(self) -> set[int]:
        return set[int]().union(*(each.tables for each in self.sound.values()))

    def find(self, key: int) -> list[int]:
        """Gives the `table_key` of each covered segment that has the key."""
        return [each.tables[row] for each in self.sound.values() for row in each.index.find(key)]

    def join(self, keys: Rows) -> Iterator[tuple[int, Rows]]:
        """Yields each such `table_key`, with the positions of the keys that the segment has."""
        for each in self.sound.values():
            found, rows = each.index.join_all(keys)
            found, rows = found[order := rows.argsort(kind="stable")], rows[order]
            starts = np.flatnonzero(np.diff(rows, prepend=-1)).tolist()
            for start, stop in zip(starts, [*starts[1:], len(rows)], strict=False):
                yield each.tables[rows[start]], found[start:stop]


def _stem(shot_id: str) -> str:
    return shared_id(shot_id).rstrip(digits)
