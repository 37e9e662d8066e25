"""A table of shots, sorted by source and number."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Doubles, Rows
from shotsift.index.blocks import BLOCK_BYTES
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.records import EMBEDDINGS, ShotKey, ShotRecord
from shotsift.index.strings import Strings, pack_strings
from shotsift.v1.records_pb2 import Shot

_BLOCK_ROWS = BLOCK_BYTES // 8
_FACTS: dict[str, Literal["q", "d"]] = {"numbers": "q", "starts": "d", "ends": "d"}


def pack_table(records: Sequence[ShotRecord]) -> tuple[dict[str, int], ArrayDict]:
    """Takes records sorted by key. Gives each source's count of shots, and the table's arrays."""
    shots = [record.shot for record in records]
    return Counter(shot.source_id for shot in shots), {
        "numbers": np.array([shot.number for shot in shots], np.int64),
        "starts": np.array([shot.start_seconds for shot in shots], np.float64),
        "ends": np.array([shot.end_seconds for shot in shots], np.float64),
        "stored": np.array([shot.stored_micros for shot in shots], np.int64),
        "frames": np.array([len(r.layers.get(EMBEDDINGS, ())) for r in records], np.uint8),
        **pack_strings("ids", [shot.shot_id.encode() for shot in shots]),
        **pack_strings("thumbnails", [record.thumbnail for record in records]),
    }


def gather_table(
    parts: Sequence[tuple["ShotTable", Rows]], frame_counts: Bytes
) -> tuple[dict[str, int], ArrayDict, Rows]:
    """Packs rows of other tables as `pack_table` does, and also gives each one's new row."""
    sources = [source_id for table, rows in parts for source_id in table.source_ids(rows)]
    arrays: ArrayDict = {
        name: np.concatenate([table.arrays[name][rows] for table, rows in parts])
        for name in ("numbers", "starts", "ends", "stored")
    }
    arrays["frames"] = frame_counts
    order = np.lexsort((arrays["numbers"], np.unique(sources, return_inverse=True)[1]))
    arrays = {name: values[order] for name, values in arrays.items()}
    for name in ("ids", "thumbnails"):
        strings = [s for table, rows in parts for s in map(Strings(table.arrays, name).get, rows)]
        arrays |= pack_strings(name, [strings[at] for at in order.tolist()])
    return Counter(sources[at] for at in order.tolist()), arrays, np.argsort(order)


class ShotTable:
    """The rows of a `removed` source stay until a merge, but belong to no source and no search."""

    def __init__(
        self,
        shots_by_source: Mapping[str, int],
        arrays: Arrays,
        newest_micros: int = 0,
        removed: Container[str] = (),
    ) -> None:
        self.newest_micros = newest_micros
        self.arrays = arrays
        self.rows_by_source: dict[str, range] = {}
        # How many rows it has, and how many of them are not removed.
        self.size = self.shots = 0
        for source_id, shots in shots_by_source.items():
            if source_id not in removed:
                self.rows_by_source[source_id] = range(self.size, self.size + shots)
                self.shots += shots
            self.size += shots

    @cached_property
    def kept(self) -> Bools | None:
        """The rows that are not removed, or None if all are kept."""
        return None if self.shots == self.size else self.rows_of_sources(self.rows_by_source)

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
    def frame_counts(self) -> Bytes:
        """As they were when the table was written. `Segment.frame_counts` has later ones too."""
        return self.arrays["frames"] if "frames" in self.arrays else np.zeros(self.size, np.uint8)

    @cached_property
    def first_rows(self) -> Rows:
        """The row of each source's first shot."""
        return np.array([rows.start for rows in self.rows_by_source.values()], np.int64)

    def rows_of_sources(self, source_ids: Iterable[str]) -> Bools:
        chosen = np.zeros(self.size, np.bool_)
        for rows in filter(None, map(self.rows_by_source.get, source_ids)):
            chosen[rows.start : rows.stop] = True
        return chosen

    def kept_among(self, rows: Rows) -> Rows:
        return rows if self.kept is None else rows[self.kept[rows]]

    def row_of(self, key: ShotKey) -> int | None:
        rows = self.rows_by_source.get(key[0])
        if rows is None:
            return None
        row = rows.start + int(self.numbers[rows.start : rows.stop].searchsorted(key[1]))
        return row if row in rows and self.numbers[row] == key[1] else None

    def rows_with_id(self, shot_id: str) -> list[int]:
        if (wanted := shot_id.encode()) not in self.arrays["ids"].tobytes():
            return []
        id_at = Strings(self.arrays, "ids").get
        return [r for rows in self.rows_by_source.values() for r in rows if id_at(r) == wanted]

    def sources_at(self, rows: Rows) -> Rows:
        """Gives each row's source, as its position in `rows_by_source`."""
        return self.first_rows.searchsorted(rows, "right") - 1

    def source_ids(self, rows: Rows) -> list[str]:
        return [*map(self._source_ids.__getitem__, self.sources_at(rows).tolist())]

    def ids(self) -> dict[int, str]:
        """Gives each shot's id by its row."""
        rows = (row for some in self.rows_by_source.values() for row in some)
        return {row: self.facts(row)[0].decode() for row in rows}

    def facts(self, row: int) -> tuple[bytes, str, int, float, float]:
        """Gives a shot's id as bytes, its source's id, its number, and its start and end."""
        id_at, numbers, starts, ends, first_rows, is_checked = self._views
        if not is_checked[block := row // _BLOCK_ROWS]:
            for name in _FACTS:
                in_blocks(self.arrays, name).check(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
            is_checked[block] = 1
        source_id = self._source_ids[bisect_right(first_rows, row) - 1]
        return id_at(row), source_id, numbers[row], starts[row], ends[row]

    def shot(self, row: int) -> Shot:
        """Gives the shot without its text."""
        shot_id, source_id, number, start, end = self.facts(row)
        return Shot(
            shot_id=shot_id.decode(),
            source_id=source_id,
            number=number,
            start_seconds=start,
            end_seconds=end,
            stored_micros=int(self.stored_micros[row]),
        )

    def thumbnail(self, row: int) -> bytes:
        return Strings(self.arrays, "thumbnails").get(row)

    @cached_property
    def _source_ids(self) -> list[str]:
        return list(self.rows_by_source)

    @cached_property
    def _views(self) -> tuple[Any, ...]:
        """What `facts` reads. Single values come faster from these than from NumPy."""
        columns = (
            in_blocks(self.arrays, name).unchecked.view(np.uint8).data.cast(code)
            for name, code in _FACTS.items()
        )
        is_checked = bytearray(1 + self.size // _BLOCK_ROWS)
        return Strings(self.arrays, "ids").get, *columns, self.first_rows.tolist(), is_checked
