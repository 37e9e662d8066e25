"""A table of shots, sorted by source and number."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.caption_index import has_caption_index, pack_captions
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.records import ShotKey, ShotRecord
from shotsift.v1.query_pb2 import Hit
from shotsift.v1.records_pb2 import Caption, Shot

# So many hits fill about a block, and are checked together.
_CHECKED_HITS = 128


def pack_table(records: Sequence[ShotRecord]) -> tuple[dict[str, int], ArrayDict]:
    """Takes records sorted by key. Gives each source's count of shots, and the table's arrays."""
    shots = [record.shot for record in records]
    return Counter(shot.source_id for shot in shots), {
        "numbers": np.array([shot.number for shot in shots], np.int64),
        "starts": np.array([shot.start_seconds for shot in shots], np.float64),
        "ends": np.array([shot.end_seconds for shot in shots], np.float64),
        "stored": np.array([shot.stored_micros for shot in shots], np.int64),
        **_pack_strings("ids", [shot.shot_id.encode() for shot in shots]),
        **_pack_strings("hits", [_as_hit(shot).SerializeToString() for shot in shots]),
        **_pack_strings("thumbnails", [record.thumbnail for record in records]),
    }


def _as_hit(shot: Shot) -> Hit:
    """A hit is stored ready to send, since describing hits takes longer than finding them."""
    return Hit(
        shot_id=shot.shot_id,
        shot_number=shot.number,
        start_seconds=shot.start_seconds,
        end_seconds=shot.end_seconds,
        captions=shot.captions,
    )


def gather_table(
    parts: Sequence[tuple["ShotTable", Rows]],
) -> tuple[dict[str, int], ArrayDict, Rows]:
    """Packs rows of other tables as `pack_table` does, and also gives each one's new row."""
    sources = [source_id for table, rows in parts for source_id in table.source_ids(rows)]
    arrays: ArrayDict = {
        name: np.concatenate([table.arrays[name][rows] for table, rows in parts])
        for name in ("numbers", "starts", "ends", "stored")
    }
    order = np.lexsort((arrays["numbers"], np.unique(sources, return_inverse=True)[1]))
    arrays = {name: values[order] for name, values in arrays.items()}
    for name in ("ids", "hits", "thumbnails"):
        strings = [string for table, rows in parts for string in table.strings(name, rows)]
        arrays |= _pack_strings(name, [strings[at] for at in order.tolist()])
    return Counter(sources[at] for at in order.tolist()), arrays, np.argsort(order)


def _pack_strings(name: str, strings: Sequence[bytes]) -> ArrayDict:
    return {
        name: np.frombuffer(b"".join(strings), np.uint8),
        f"{name}_offsets": np.cumsum([0, *map(len, strings)], dtype=np.int64),
    }


class ShotTable:
    def __init__(self, shots_by_source: Mapping[str, int], arrays: Arrays, newest: int) -> None:
        self.newest_micros = newest
        self.arrays = arrays
        self.rows_by_source: dict[str, range] = {}
        self.size = 0
        for source_id, shots in shots_by_source.items():
            self.rows_by_source[source_id] = range(self.size, self.size + shots)
            self.size += shots

    @property
    def numbers(self) -> Rows:
        return self.arrays["numbers"]

    @property
    def starts(self) -> Doubles:
        return self.arrays["starts"]

    @property
    def ends(self) -> Doubles:
        return self.arrays["ends"]

    @property
    def stored_micros(self) -> Rows:
        return self.arrays["stored"]

    @cached_property
    def first_rows(self) -> Rows:
        """The row of each source's first shot."""
        return np.array([rows.start for rows in self.rows_by_source.values()], np.int64)

    @cached_property
    def caption_index(self) -> Arrays:
        """The index of the captions' words. The tail's is built when a search first needs it."""
        return self.arrays if has_caption_index(self.arrays) else self.packed_captions()

    @cached_property
    def run_starts(self) -> Rows:
        """The rows whose shot does not come straight after that of the row before."""
        return np.union1d(self.first_rows, np.flatnonzero(np.diff(self.numbers) != 1) + 1)

    def packed_captions(self) -> ArrayDict:
        return pack_captions(map(self.captions, range(self.size)))

    def row_of(self, key: ShotKey) -> int | None:
        rows = self.rows_by_source.get(key[0])
        if rows is None:
            return None
        row = rows.start + int(self.numbers[rows.start : rows.stop].searchsorted(key[1]))
        return row if row in rows and self.numbers[row] == key[1] else None

    def rows_with_id(self, shot_id: str) -> list[int]:
        wanted = shot_id.encode()
        if wanted not in self.arrays["ids"].tobytes():
            return []
        ids = self.strings("ids", np.arange(self.size))
        return [row for row, found in enumerate(ids) if found == wanted]

    def sources_at(self, rows: Rows) -> Rows:
        """Gives each row's source, as its position in `rows_by_source`."""
        return self.first_rows.searchsorted(rows, "right") - 1

    def source_ids(self, rows: Rows) -> list[str]:
        return [*map(self._source_ids.__getitem__, self.sources_at(rows).tolist())]

    def strings(self, name: str, rows: Rows) -> list[bytes]:
        """Gives these rows' "ids", "thumbnails" or "hits". Stored hits lack sources and scores."""
        text, offsets = in_blocks(self.arrays, name), self.arrays[f"{name}_offsets"]
        spans = zip(offsets[rows].tolist(), offsets[rows + 1].tolist(), strict=True)
        return [text.rows(start, end).tobytes() for start, end in spans]

    def hit(self, row: int) -> tuple[memoryview, str, float]:
        """Gives the row's stored `Hit` as bytes, its source's id and its start in seconds."""
        text, offsets, starts, first_rows, is_checked = self._hit_views
        if not is_checked[part := row // _CHECKED_HITS]:
            start, stop = part * _CHECKED_HITS, min((part + 1) * _CHECKED_HITS, self.size)
            in_blocks(self.arrays, "hits_offsets").check(start, stop + 1)
            in_blocks(self.arrays, "hits").check(offsets[start], offsets[stop])
            in_blocks(self.arrays, "starts").check(start, stop)
            is_checked[part] = 1
        source_id = self._source_ids[bisect_right(first_rows, row) - 1]
        return text[offsets[row] : offsets[row + 1]], source_id, starts[row]

    def ids(self) -> list[str]:
        return [shot_id.decode() for shot_id in self.strings("ids", np.arange(self.size))]

    def captions(self, row: int) -> Sequence[Caption]:
        return Hit.FromString(self.hit(row)[0].tobytes()).captions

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
    def _source_ids(self) -> list[str]:
        return list(self.rows_by_source)

    @cached_property
    def _hit_views(
        self,
    ) -> tuple[memoryview, memoryview, "memoryview[float]", list[int], bytearray]:
        """A search takes a few rows from each of many tables, which NumPy is slow at."""
        text, offsets, starts = (
            in_blocks(self.arrays, name).unchecked.view(np.uint8).data
            for name in ("hits", "hits_offsets", "starts")
        )
        first_rows = self.first_rows.tolist()
        return (
            text,
            offsets.cast("q"),
            starts.cast("d"),
            first_rows,
            bytearray(1 + self.size // _CHECKED_HITS),
        )

    def _string(self, name: str, row: int) -> bytes:
        start, end = in_blocks(self.arrays, f"{name}_offsets").rows(row, row + 2).tolist()
        return in_blocks(self.arrays, name).rows(start, end).tobytes()
