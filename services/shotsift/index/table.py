"""A table of shots, sorted by source and number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import pairwise

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.files import ArrayDict, Arrays
from shotsift.index.records import ShotKey, ShotRecord
from shotsift.v1.records_pb2 import Shot


def pack_table(records: Sequence[ShotRecord]) -> tuple[dict[str, int], ArrayDict]:
    """From records sorted by key: how many shots each source has, and the table's arrays."""
    shots = [record.shot for record in records]
    return Counter(shot.source_id for shot in shots), {
        "numbers": np.array([shot.number for shot in shots], np.int64),
        "starts": np.array([shot.start_seconds for shot in shots], np.float64),
        "ends": np.array([shot.end_seconds for shot in shots], np.float64),
        **_pack_strings("ids", [shot.shot_id.encode() for shot in shots]),
        **_pack_strings("captions", [Shot(captions=s.captions).SerializeToString() for s in shots]),
        **_pack_strings("thumbnails", [record.thumbnail for record in records]),
    }


def _pack_strings(name: str, strings: Sequence[bytes]) -> ArrayDict:
    return {
        name: np.frombuffer(b"".join(strings), np.uint8),
        f"{name}_offsets": np.cumsum([0, *map(len, strings)], dtype=np.int64),
    }


class ShotTable:
    def __init__(self, shots_by_source: Mapping[str, int], arrays: Arrays) -> None:
        self._arrays = arrays
        self.rows_by_source: dict[str, range] = {}
        self.size = 0
        for source_id, shots in shots_by_source.items():
            self.rows_by_source[source_id] = range(self.size, self.size + shots)
            self.size += shots

    @cached_property
    def numbers(self) -> Rows:
        return self._arrays.read("numbers")

    @cached_property
    def starts(self) -> Doubles:
        return self._arrays.read("starts")

    @cached_property
    def ends(self) -> Doubles:
        return self._arrays.read("ends")

    def row_of(self, key: ShotKey) -> int | None:
        rows = self.rows_by_source.get(key[0])
        if rows is None:
            return None
        row = rows.start + int(self.numbers[rows.start : rows.stop].searchsorted(key[1]))
        return row if row in rows and self.numbers[row] == key[1] else None

    def shot(self, row: int) -> Shot:
        return Shot(
            shot_id=self._string("ids", row).decode(),
            source_id=self._source_ids[row],
            number=int(self.numbers[row]),
            start_seconds=self.starts[row],
            end_seconds=self.ends[row],
            captions=Shot.FromString(self._string("captions", row)).captions,
        )

    def ids(self) -> list[str]:
        text, offsets = self._arrays.read("ids").tobytes(), self._arrays.read("ids_offsets")
        return [text[start:end].decode() for start, end in pairwise(offsets.tolist())]

    def thumbnail(self, row: int) -> bytes:
        return self._string("thumbnails", row)

    @cached_property
    def _source_ids(self) -> list[str]:
        return [source_id for source_id, rows in self.rows_by_source.items() for _ in rows]

    def _string(self, name: str, row: int) -> bytes:
        start, end = self._arrays.read(f"{name}_offsets", slice(row, row + 2)).tolist()
        return self._arrays.read(name, slice(start, end)).tobytes() if end > start else b""
