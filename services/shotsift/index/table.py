"""A table of shots, sorted by source and number."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np

from shotsift.core.arrays import Bools, Bytes, Doubles, Rows
from shotsift.index.blocks import BLOCK_BYTES
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.keys import KeyIndex, hashes_of, pack_keys
from shotsift.index.manifests import removed_positions
from shotsift.index.records import EMBEDDINGS, ShotKey, ShotRecord
from shotsift.index.segment_measures import shots_kept
from shotsift.index.strings import Strings, pack_strings
from shotsift.index.table_sources import FewSources, TableSources
from shotsift.v1.records_pb2 import Shot
from shotsift.v1.storage_pb2 import SegmentManifest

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


def pack_shot_ids(table: ArrayDict) -> ArrayDict:
    """Gives the index by which a sealed table finds a shot by its id."""
    id_at = Strings(table, "ids").get
    return pack_keys("id", hashes_of(map(id_at, range(len(table["ids_offsets"]) - 1))))


class ShotTable:
    """The rows of a removed source stay until a merge, but belong to no source and no search."""

    def __init__(
        self,
        sources: Mapping[str, int] | TableSources,
        arrays: Arrays,
        manifest: SegmentManifest | None = None,
    ) -> None:
        """It takes each source's count of shots in row order. A sealed table has a `manifest`."""
        self.arrays, self._manifest = arrays, manifest
        self.sources = sources if isinstance(sources, TableSources) else FewSources(sources)
        self.removed = removed_positions(manifest) if manifest else frozenset()
        self.rows_by_source = self.sources.kept_rows(self.removed)
        # How many rows it has, and how many of them are not removed.
        self.size = self.sources.shots
        self.shots = shots_kept(manifest) if manifest else self.size

    @cached_property
    def newest_micros(self) -> int:
        return self._manifest.newest_micros if self._manifest else int(self.stored_micros.max())

    @cached_property
    def oldest_micros(self) -> int:
        if self._manifest and self._manifest.HasField("oldest_micros"):
            return self._manifest.oldest_micros
        return int(self.stored_micros.min())

    @cached_property
    def kept(self) -> Bools | None:
        """The rows that are not removed, or None if all are kept."""
        return np.repeat(self._is_kept, np.diff(self.sources.bounds)) if self.removed else None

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
        return self._of_kept(self.sources.bounds[:-1])

    @cached_property
    def end_rows(self) -> Rows:
        """The row after each source's last shot."""
        return self._of_kept(self.sources.bounds[1:])

    @cached_property
    def source_hashes(self) -> Rows:
        """The hash of each source's id."""
        return self._of_kept(self.sources.index.by_row())

    def source_id_at(self, position: int) -> str:
        """Takes a position in `rows_by_source`."""
        return self.sources.ids[int(self._kept_positions[position]) if self.removed else position]

    def rows_of(self, source_id: str, hashed: int) -> range:
        """Gives no rows if it lacks the source, or that is removed."""
        if isinstance(self.sources, FewSources):
            return self.rows_by_source.get(source_id, range(0))
        at = self.sources.position(source_id, hashed)
        return range(0) if at is None or at in self.removed else self.sources.rows(at)

    def join(self, hashes: Rows) -> tuple[Rows, Rows]:
        """Finds sources that are not removed. Gives positions in `hashes` and in `sources`."""
        found, positions = self.sources.index.join(hashes)
        if self.removed:
            return found[is_kept := self.keeps(positions)], positions[is_kept]
        return found, positions

    def keeps(self, positions: Rows) -> Bools:
        """Says which of these positions in `sources` are not removed."""
        return self._is_kept[positions]

    def among_kept(self, positions: Rows) -> Rows:
        """Turns positions in `sources` into those in `rows_by_source`."""
        return self._kept_positions.searchsorted(positions) if self.removed else positions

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

    def rows_with_id(self, shot_id: bytes, hashed: int) -> list[int]:
        if self._id_index is not None:
            rows: Sequence[int] = self._id_index.find(hashed)
        else:
            rows = range(self.size) if shot_id in self.arrays["ids"].tobytes() else ()
        if not rows:
            return []
        id_at = self._views[0]
        return [r for r in rows if id_at(r) == shot_id and (self.kept is None or self.kept[r])]

    def sources_at(self, rows: Rows) -> Rows:
        """Gives each row's source, as its position in `rows_by_source`."""
        return self.first_rows.searchsorted(rows, "right") - 1

    def source_ids(self, rows: Rows) -> list[str]:
        positions = self.sources.bounds.searchsorted(rows, "right") - 1
        return [*map(self.sources.ids.__getitem__, positions.tolist())]

    def ids(self) -> dict[int, str]:
        """Gives each shot's id by its row."""
        rows = (row for some in self.rows_by_source.values() for row in some)
        return {row: self.facts(row)[0].decode() for row in rows}

    def facts(self, row: int) -> tuple[bytes, str, int, float, float]:
        """Gives a shot's id as bytes, its source's id, its number, and its start and end."""
        id_at, numbers, starts, ends, bounds, source_ids, is_checked = self._views
        if not is_checked[block := row // _BLOCK_ROWS]:
            for name in _FACTS:
                in_blocks(self.arrays, name).check(block * _BLOCK_ROWS, (block + 1) * _BLOCK_ROWS)
            is_checked[block] = 1
        source_id = source_ids[bisect_right(bounds, row) - 1]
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

    def _of_kept(self, by_position: Rows) -> Rows:
        return by_position[self._is_kept] if self.removed else by_position

    @cached_property
    def _is_kept(self) -> Bools:
        is_kept = np.ones(self.sources.count, np.bool_)
        is_kept[[*self.removed]] = False
        return is_kept

    @cached_property
    def _kept_positions(self) -> Rows:
        return np.flatnonzero(self._is_kept)

    @cached_property
    def _id_index(self) -> KeyIndex | None:
        return KeyIndex(self.arrays, "id") if "id_hashes" in self.arrays else None

    @cached_property
    def _views(self) -> tuple[Any, ...]:
        """What `facts` reads. Single values come faster from these than from NumPy."""
        columns = (
            in_blocks(self.arrays, name).unchecked.view(np.uint8).data.cast(code)
            for name, code in _FACTS.items()
        )
        is_checked = bytearray(1 + self.size // _BLOCK_ROWS)
        bounds = self.sources.bounds.view(np.uint8).data.cast("q")
        return Strings(self.arrays, "ids").get, *columns, bounds, self.sources.ids, is_checked
