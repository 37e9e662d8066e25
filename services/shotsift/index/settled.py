"""Records that have left the catalog for mapped files, so that no process holds them all.

A record is either in the catalog or in just one file. To change or delete a settled one, a writer
marks its row as stale in the file's manifest.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Generic, TypeVar

import numpy as np

from shotsift.core.airings import shared_id
from shotsift.index.keys import hash_of
from shotsift.index.record_file import AIRING_SEED, Kind, RecordFile
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import ExpiredFile, TextArrivals

T = TypeVar("T")

SOURCES = Kind("source", Source.FromString, lambda source: source.seen_micros)
REMOVED: Kind[int] = Kind("removed", int, int)
EXPIRED = Kind("expired", ExpiredFile.FromString, lambda file: int(file.removed_seconds * 1e6))
ARRIVALS = Kind("arrivals", TextArrivals.FromString, lambda some: some.arrivals[-1].micros)

_MOST_REMEMBERED = 16_384


class Settled(Generic[T]):
    """The files of one kind, by name. Snapshots share it until one changes."""

    def __init__(self, files: Mapping[str, RecordFile[T]]) -> None:
        self.files = files
        self.size = sum(file.size for file in files.values())
        self.names = {name for file in files.values() for name in file.manifest.files}
        # For what readers work out from the files alone.
        self.derived: dict[object, Any] = {}
        self.find = lru_cache(_MOST_REMEMBERED)(lambda name: _find(files, name))


def _find(files: Mapping[str, RecordFile[Any]], name: str) -> tuple[str, int] | None:
    """Gives the record's file and row."""
    hashed = hash_of(name.encode(errors="replace"))
    for key, file in files.items():
        if (row := file.row_of(name, hashed)) is not None:
            return key, row
    return None


class Records(Mapping[str, T]):
    """All the records of one kind, by name. To iterate over them reads every file."""

    def __init__(
        self, kind: Kind[T], recent: Mapping[str, T], settled: Settled[T] | None = None
    ) -> None:
        self.kind, self.recent = kind, recent
        self.settled = settled or Settled[T]({})

    def __getitem__(self, name: str) -> T:
        if (value := self.recent.get(name)) is not None:
            return value
        if not (self.settled.files and (found := self.settled.find(name))):
            raise KeyError(name)
        return self.settled.files[found[0]].value(found[1])

    def __iter__(self) -> Iterator[str]:
        for file in self.settled.files.values():
            yield from map(file.name, np.flatnonzero(file.kept).tolist())
        yield from self.recent

    def __len__(self) -> int:
        return len(self.recent) + self.settled.size

    @cached_property
    def newest(self) -> int:
        """The greatest time of any record in microseconds, or 0."""
        settled = (file.newest_micros for file in self.settled.files.values())
        return max([0, *settled, *map(self.kind.micros, self.recent.values())])

    def since(self, micros: float) -> list[tuple[str, T]]:
        """Gives the records that are later than this, with their names."""
        return self._between(micros, np.inf)

    def before(self, micros: float) -> list[tuple[str, T]]:
        return self._between(-np.inf, micros)

    def airings(self, shared: str) -> list[T]:
        """Gives the records of every source whose `shared_id` is this."""
        key = hash_of(shared.encode(), AIRING_SEED)
        return [
            *([self[shared]] if shared in self else ()),
            *(f.value(row) for f in self.settled.files.values() for row in f.rows_with(key)),
            *map(self.recent.__getitem__, self._recent_airings.get(shared, ())),
        ]

    @cached_property
    def _recent_airings(self) -> Mapping[str, Sequence[str]]:
        names: dict[str, list[str]] = {}
        for name in self.recent:
            if (shared := shared_id(name)) != name:
                names.setdefault(shared, []).append(name)
        return names

    def _between(self, after: float, before: float) -> list[tuple[str, T]]:
        files, micros = self.settled.files.values(), self.kind.micros
        rows = ((file, row) for file in files for row in file.rows_between(after, before).tolist())
        recent = (item for item in self.recent.items() if after < micros(item[1]) < before)
        return [*((file.name(row), file.value(row)) for file, row in rows), *recent]
