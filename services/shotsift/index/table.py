"""A table of shots, sorted by source and number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Bytes, Doubles, Rows
from shotsift.index.caption_index import pack_captions
from shotsift.index.files import ArrayDict, Arrays
from shotsift.index.records import ShotKey, ShotRecord
from shotsift.v1.records_pb2 import Caption, Shot


def pack_table(records: Sequence[ShotRecord]) -> tuple[dict[str, int], ArrayDict]:
    """From records sorted by key: how many shots each source has, and the table's arrays."""
    shots = [record.shot for record in records]
    return Counter(shot.source_id for shot in shots), {
        "numbers": np.array([shot.number for shot in shots], np.int64),
        "starts": np.array([shot.start_seconds for shot in shots], np.float64),
        "ends": np.array([shot.end_seconds for shot in shots], np.float64),
        "stored": np.array([shot.stored_micros for shot in shots], np.int64),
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
    def __init__(self, shots_by_source: Mapping[str, int], arrays: Arrays, newest: int) -> None:
        self.newest_micros = newest
        self._arrays = arrays
        self.rows_by_source: dict[str, range] = {}
        self.size = 0
        for source_id, shots in shots_by_source.items():
            self.rows_by_source[source_id] = range(self.size, self.size + shots)
            self.size += shots

    @property
    def numbers(self) -> Rows:
        return self._arrays["numbers"]

    @property
    def starts(self) -> Doubles:
        return self._arrays["starts"]

    @property
    def ends(self) -> Doubles:
        return self._arrays["ends"]

    @property
    def stored_micros(self) -> Rows:
        return self._arrays["stored"]

    @cached_property
    def caption_index(self) -> Bytes:
        """The tail's is made only when a search needs it."""
        if "caption_index" in self._arrays:
            return self._arrays["caption_index"]
        return pack_captions(map(self.captions, range(self.size)))

    def row_of(self, key: ShotKey) -> int | None:
        rows = self.rows_by_source.get(key[0])
        if rows is None:
            return None
        row = rows.start + int(self.numbers[rows.start : rows.stop].searchsorted(key[1]))
        return row if row in rows and self.numbers[row] == key[1] else None

    def rows_with_id(self, shot_id: str) -> list[int]:
        wanted = shot_id.encode()
        if wanted not in self._arrays["ids"].tobytes():
            return []
        ids = self.strings("ids", np.arange(self.size))
        return [row for row, found in enumerate(ids) if found == wanted]

    def source_ids(self, rows: Rows) -> list[str]:
        ids, starts = self._source_starts
        return [ids[at - 1] for at in starts.searchsorted(rows, "right").tolist()]

    def strings(self, name: str, rows: Rows) -> list[bytes]:
        """Of "ids", "captions" or "thumbnails"."""
        text, offsets = self._arrays[name].data, self._arrays[f"{name}_offsets"]
        spans = zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True)
        return [text[start:end].tobytes() for start, end in spans]

    def ids(self) -> list[str]:
        return [shot_id.decode() for shot_id in self.strings("ids", np.arange(self.size))]

    def captions(self, row: int) -> Sequence[Caption]:
        return Shot.FromString(self._string("captions", row)).captions

    def shot(self, row: int) -> Shot:
        return Shot(
            shot_id=self._string("ids", row).decode(),
            source_id=self.source_ids(np.array([row]))[0],
            number=int(self.numbers[row]),
            start_seconds=self.starts[row],
            end_seconds=self.ends[row],
            captions=self.captions(row),
            stored_micros=int(self.stored_micros[row]),
        )

    def thumbnail(self, row: int) -> bytes:
        return self._string("thumbnails", row)

    @cached_property
    def _source_starts(self) -> tuple[list[str], Rows]:
        starts = [rows.start for rows in self.rows_by_source.values()]
        return list(self.rows_by_source), np.array(starts, np.int64)

    def _string(self, name: str, row: int) -> bytes:
        start, end = self._arrays[f"{name}_offsets"][row : row + 2].tolist()
        return self._arrays[name][start:end].tobytes()
