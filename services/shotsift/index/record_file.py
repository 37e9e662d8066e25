"""A mapped file of settled records of one kind, with indexes of their names and other keys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from shotsift.core.airings import shared_id
from shotsift.core.arrays import Bools, Rows
from shotsift.index.files import ArrayDict, MappedArrays
from shotsift.index.keys import KeyIndex, hash_of, hashes_of, pack_keys
from shotsift.index.strings import Strings, pack_strings
from shotsift.v1.storage_pb2 import SettledManifest

T = TypeVar("T")

_PARSED_A_FILE = 4096
# Keys of different sorts share one index, each with a seed of its own.
AIRING_SEED, FINGERPRINT_SEED, PATH_SEED = 1, 2, 3


@dataclass(frozen=True)
class Kind(Generic[T]):
    name: str
    parse: Callable[[bytes], T]
    # Gives a record's time, in microseconds since 1970.
    micros: Callable[[T], int]


class Stored(NamedTuple):
    name: str
    value: bytes
    # Of a source: how many of its shots are sealed.
    shots: int = 0


def pack_records(
    records: Sequence[Stored], micros: Sequence[int], keys: Sequence[tuple[int, int]] = ()
) -> ArrayDict:
    """`keys` has further hashes by which rows are found, each with its row."""
    names = [record.name.encode() for record in records]
    shared = ((shared_id(record.name), record.name, row) for row, record in enumerate(records))
    keys = [*keys, *((hash_of(i.encode(), AIRING_SEED), row) for i, own, row in shared if i != own)]
    return {
        "micros": np.array(micros, np.int64),
        **pack_strings("names", names),
        **pack_strings("values", [record.value for record in records]),
        **pack_keys("name", hashes_of(names)),
        **pack_keys("key", *np.array(keys, np.int64).reshape(-1, 2).T),
    }


class _Content(Generic[T]):
    """What stays the same while a file's rows go stale."""

    def __init__(self, arrays: MappedArrays, kind: Kind[T]) -> None:
        self.by_name, self.by_key = KeyIndex(arrays, "name"), KeyIndex(arrays, "key")
        self.names, self.values = Strings(arrays, "names"), (values := Strings(arrays, "values"))
        self.path_starts: dict[bytes, bool] = {}
        self.parsed = lru_cache(_PARSED_A_FILE)(lambda row: kind.parse(values.get(row)))


class RecordFile(Generic[T]):
    """It opens its file on first use."""

    def __init__(
        self,
        manifest: SettledManifest,
        arrays: MappedArrays,
        kind: Kind[T],
        before: "RecordFile[T] | None" = None,
    ) -> None:
        """It goes on with the mapping of `before`, which is the same file with fewer marks."""
        self.manifest, self.kind = manifest, kind
        self.arrays: MappedArrays = before.arrays if before else arrays
        self.stale = frozenset(manifest.stale)
        self.size = manifest.records - len(self.stale)
        # For what readers work out from it.
        self.derived: dict[object, Any] = {}
        if before and "content" in vars(before):
            self.content = before.content

    @cached_property
    def content(self) -> _Content[T]:
        return _Content(self.arrays, self.kind)

    @cached_property
    def kept(self) -> Bools:
        kept = np.ones(self.manifest.records, np.bool_)
        kept[[*self.stale]] = False
        return kept

    def name(self, row: int) -> str:
        return self.content.names.get(row).decode()

    def value(self, row: int) -> T:
        return self.content.parsed(row)

    def row_of(self, name: str, hashed: int) -> int | None:
        for row in self.content.by_name.find(hashed):
            if row not in self.stale and self.name(row) == name:
                return row
        return None

    def rows_with(self, key: int) -> list[int]:
        return [row for row in self.content.by_key.find(key) if row not in self.stale]

    def rows_between(self, after: float, before: float) -> Rows:
        """Gives the rows whose times are strictly between these microseconds."""
        if self.manifest.newest_micros <= after or self.manifest.oldest_micros >= before:
            return np.zeros(0, np.int64)
        micros = self.arrays["micros"]
        return np.flatnonzero((micros > after) & (micros < before) & self.kept)

    @cached_property
    def newest_micros(self) -> int:
        if not self.stale:
            return self.manifest.newest_micros
        return int(self.arrays["micros"].max(where=self.kept, initial=0))
