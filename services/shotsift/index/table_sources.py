"""The sources of a table of shots, in row order: a few in memory, or many in a mapped file."""

from collections.abc import Iterator, Mapping, Sequence, Set
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.keys import KeyIndex, hash_of, hashes_of, pack_keys
from shotsift.index.strings import Strings, pack_strings


def pack_table_sources(shots_by_source: Mapping[str, int]) -> ArrayDict:
    ids = [source_id.encode() for source_id in shots_by_source]
    return {
        "bounds": np.cumsum([0, *shots_by_source.values()], dtype=np.int64),
        **pack_strings("ids", ids),
        **pack_keys("id", hashes_of(ids)),
    }


class TableSources:
    """A source's *position* is its place in row order. Removed sources have one too."""

    def __init__(self, arrays: Arrays, count: int, shots: int) -> None:
        self.arrays, self.count, self.shots = arrays, count, shots

    @cached_property
    def index(self) -> KeyIndex:
        return KeyIndex(self.arrays, "id")

    @property
    def bounds(self) -> Rows:
        """Each source's first row, and then the count of rows."""
        return self.arrays["bounds"]

    @cached_property
    def ids(self) -> Sequence[str] | Mapping[int, str]:
        """By position."""
        return _Ids(Strings(self.arrays, "ids"))

    def every_id(self) -> Iterator[str]:
        return map(bytes.decode, map(Strings(self.arrays, "ids").get, range(self.count)))

    def position(self, source_id: str, hashed: int | None = None) -> int | None:
        found = self.index.find(hash_of(source_id.encode()) if hashed is None else hashed)
        return next((at for at in found if self.ids[at] == source_id), None) if found else None

    def rows(self, position: int) -> range:
        return range(*in_blocks(self.arrays, "bounds").rows(position, position + 2).tolist())

    def shots_at(self, positions: Rows) -> Rows:
        shots: Rows = self.bounds[positions + 1] - self.bounds[positions]
        return shots

    def kept_rows(self, removed: Set[int]) -> Mapping[str, range]:
        return _RowsBySource(self, removed)


class FewSources(TableSources):
    """Those of the tail, or of a manifest that lists them."""

    def __init__(self, shots_by_source: Mapping[str, int]) -> None:
        self._shots = shots_by_source
        self.count, self.shots = len(shots_by_source), sum(shots_by_source.values())

    @cached_property
    def arrays(self) -> Arrays:  # type: ignore[override]
        return pack_table_sources(self._shots)

    @cached_property
    def ids(self) -> Sequence[str]:
        return list(self._shots)

    def every_id(self) -> Iterator[str]:
        return iter(self._shots)

    def kept_rows(self, removed: Set[int]) -> Mapping[str, range]:
        rows, start = {}, 0
        for position, (source_id, shots) in enumerate(self._shots.items()):
            if position not in removed:
                rows[source_id] = range(start, start + shots)
            start += shots
        return rows


class _Ids(dict[int, str]):
    def __init__(self, strings: Strings) -> None:
        self._strings = strings

    def __missing__(self, position: int) -> str:
        source_id = self[position] = self._strings.get(position).decode()
        return source_id


class _RowsBySource(Mapping[str, range]):
    def __init__(self, sources: TableSources, removed: Set[int]) -> None:
        self._sources, self._removed = sources, removed
        self._found: dict[str, range] = {}

    def __getitem__(self, source_id: str) -> range:
        if (rows := self._found.get(source_id)) is None:
            position = self._sources.position(source_id)
            if position is None or position in self._removed:
                raise KeyError(source_id)
            rows = self._found[source_id] = self._sources.rows(position)
        return rows

    def __iter__(self) -> Iterator[str]:
        return (i for at, i in enumerate(self._sources.every_id()) if at not in self._removed)

    def __len__(self) -> int:
        return self._sources.count - len(self._removed)
