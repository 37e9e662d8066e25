"""A segment: a table of shots with its layers. The tail is read as one more segment."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bools, Doubles, Floats, Rows
from shotsift.index.files import MappedArrays
from shotsift.index.layers import EVERY, Embeddings, Places, RawScores, SealedScores, pack_layer
from shotsift.index.records import EMBEDDINGS, ShotRecord
from shotsift.index.table import ShotTable, pack_table
from shotsift.storage.file_store import FileStore
from shotsift.v1.storage_pb2 import SegmentManifest

Layer = RawScores | SealedScores | Embeddings
RecordsByRow = Mapping[int, ShotRecord]


def split_layers(records: RecordsByRow) -> Iterator[tuple[str, Rows, list[NDArray[Any]]]]:
    """Gives each layer's name, the rows that have it in rising order, and their values."""
    rows_by_layer = defaultdict(list)
    for row in sorted(records):
        for name in records[row].layers:
            rows_by_layer[name].append(row)
    for name, rows in rows_by_layer.items():
        yield name, np.array(rows, np.int64), [records[row].layers[name] for row in rows]


class Segment:
    def __init__(self, table: ShotTable) -> None:
        self.table = table
        self.scores: dict[str, list[RawScores | SealedScores]] = {}
        self.embeddings: list[Embeddings] = []
        self.files: list[MappedArrays] = []

    @classmethod
    def sealed(
        cls, manifest: SegmentManifest, files: FileStore, checksums: Mapping[str, str]
    ) -> "Segment":
        """Opens no file yet. `checksums` has those of the files that have none of their own."""

        def mapped(name: str) -> MappedArrays:
            made.append(MappedArrays(files, name, checksums.get(name, "")))
            return made[-1]

        made: list[MappedArrays] = []
        sources = {source.source_id: source.shots for source in manifest.sources}
        segment = cls(ShotTable(sources, mapped(manifest.shots_file), manifest.newest_micros))
        for entry in manifest.layers:
            arrays = mapped(entry.file)
            if entry.layer == EMBEDDINGS:
                segment.embeddings.append(Embeddings(arrays))
            else:
                segment.scores.setdefault(entry.layer, []).append(SealedScores(arrays))
        segment.files = made
        return segment

    @classmethod
    def held(cls, records: Iterable[ShotRecord]) -> "Segment":
        ordered = sorted(records, key=lambda record: record.key)
        sources, arrays = pack_table(ordered)
        return cls(ShotTable(sources, arrays, int(arrays["stored"].max()))).extended(
            dict(enumerate(ordered))
        )

    def extended(self, records: RecordsByRow) -> "Segment":
        """Gives the same shots, with the layers of `records` as well."""
        segment = Segment(self.table)
        segment.scores = {bank: list(layers) for bank, layers in self.scores.items()}
        segment.embeddings = list(self.embeddings)
        for name, rows, values in split_layers(records):
            if name == EMBEDDINGS:
                segment.embeddings.append(Embeddings(pack_layer(name, rows, values)))
            else:
                segment.scores.setdefault(name, []).append(RawScores(rows, values))
        return segment

    def layers_at(self, row: int) -> set[str]:
        return {
            name
            for name, layer in self.layers()
            if layer.size == self.table.size or row in layer.rows
        }

    def count(self, rows: Places) -> int:
        return self.table.size if isinstance(rows, slice) else len(rows)

    def listed(self, rows: Places) -> Rows:
        return np.arange(self.table.size) if isinstance(rows, slice) else rows

    def find(self, layer: Layer, rows: Places) -> tuple[Places, Places]:
        """Finds the `rows` that the layer has. Gives their positions in `rows` and in the layer."""
        if layer.size == self.table.size:
            return EVERY, rows
        own = layer.rows
        if isinstance(rows, slice):
            return own, EVERY
        places = own.searchsorted(rows).clip(max=len(own) - 1)
        found = np.flatnonzero(own[places] == rows)
        return found, places[found]

    def similarities(self, targets: Floats, rows: Places) -> Doubles:
        """Gives each target's best product with each shot's frames, or NaN if it has none."""
        scores = np.full((len(targets), self.count(rows)), np.nan)
        for layer in self.embeddings:
            among, places = self.find(layer, rows)
            if isinstance(places, slice) or len(places):
                scores[:, among] = layer.similarities(targets, places)
        return scores

    def pooled_embeddings(self, rows: Rows, width: int) -> Floats:
        """Gives each shot's mean frame as a unit vector, or zeros if it has no frames."""
        pooled = np.zeros((len(rows), width), np.float32)
        for layer in self.embeddings:
            among, places = self.find(layer, rows)
            frames, starts = layer.frames(places)
            if len(starts):
                pooled[among] = np.add.reduceat(frames, starts)
        pooled /= np.linalg.norm(pooled, axis=1, keepdims=True).clip(min=1e-12)
        return pooled

    def has_scores(self, bank: str) -> Bools:
        return self.rows_in(self.scores.get(bank, ()))

    def mask_of(self, layers: Sequence[Layer]) -> Bools | None:
        """Gives the shots that any of these layers has, or None if one has them all."""
        is_whole = any(layer.size == self.table.size for layer in layers)
        return None if is_whole else self.rows_in(layers)

    def rows_in(self, layers: Iterable[Layer]) -> Bools:
        has = np.zeros(self.table.size, np.bool_)
        for layer in layers:
            has[EVERY if layer.size == len(has) else layer.rows] = True
        return has

    def layers(self) -> Iterator[tuple[str, Layer]]:
        yield from ((EMBEDDINGS, layer) for layer in self.embeddings)
        yield from ((bank, layer) for bank, layers in self.scores.items() for layer in layers)
