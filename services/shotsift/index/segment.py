"""A segment: a table of shots with its layers. The tail is read as one more segment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Self, cast
from weakref import proxy

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bools, Bytes, Doubles, Floats, Rows
from shotsift.index.files import Arrays, MappedArrays
from shotsift.index.layers import (
    EVERY,
    Embeddings,
    MessageLayer,
    Places,
    RawScores,
    SealedScores,
    pack_layer,
)
from shotsift.index.manifests import sources_of
from shotsift.index.records import CAPTIONS, EMBEDDINGS, TEXT_LAYERS, Range, ShotRecord, is_bank
from shotsift.index.table import ShotTable, pack_table
from shotsift.index.word_index import has_word_index, pack_words
from shotsift.storage.file_store import FileStore
from shotsift.v1.storage_pb2 import SegmentManifest

Layer = RawScores | SealedScores | Embeddings | MessageLayer
RecordsByRow = Mapping[int, ShotRecord]


def split_layers(records: RecordsByRow) -> Iterator[tuple[str, Rows, list[NDArray[Any]]]]:
    """Gives each layer's name, the rows that have it in rising order, and their values."""
    rows_by_layer = defaultdict(list)
    for row in sorted(records):
        for name in records[row].layers:
            rows_by_layer[name].append(row)
    for name, rows in rows_by_layer.items():
        yield name, np.array(rows, np.int64), [records[row].layers[name] for row in rows]


def count_frames(records: RecordsByRow) -> dict[int, int]:
    """Gives the number of frames in each row that has embeddings."""
    return {row: len(r.layers[EMBEDDINGS]) for row, r in records.items() if EMBEDDINGS in r.layers}


def _range_without(layer: RawScores | SealedScores, gone: Rows) -> Range:
    if not len(gone):
        return layer.range(EVERY)
    if isinstance(layer, SealedScores):
        return layer.range_without(gone)
    return layer.range(np.delete(np.arange(layer.size), gone))


class Segment:
    def __init__(self, table: ShotTable) -> None:
        self.table = table
        # How often its scores may have been rounded again.
        self.merges = 0
        self.scores: dict[str, list[RawScores | SealedScores]] = {}
        self.embeddings: list[Embeddings] = []
        self.files: list[MappedArrays] = []
        self._messages: dict[str, list[MessageLayer]] = {}
        self._word_indexes: dict[MessageLayer, Arrays] = {}
        self._late_frame_counts: Mapping[int, int] = {}

    @classmethod
    def sealed(cls, manifest: SegmentManifest, files: FileStore) -> Self:
        """Opens no file yet."""
        sources, shots = sources_of(manifest, files), MappedArrays(files, manifest.shots_file)
        segment = cls(ShotTable(sources, shots, manifest))
        segment.merges = manifest.merges
        segment.files.append(shots)
        if manifest.HasField("source_list"):
            segment.files.append(cast(MappedArrays, sources.arrays))
        segment._late_frame_counts = manifest.late_frame_counts
        for entry in manifest.layers:
            segment.files.append(arrays := MappedArrays(files, entry.file))
            if is_bank(entry.layer):
                segment.scores.setdefault(entry.layer, []).append(SealedScores(arrays))
            else:
                segment._add(entry.layer, arrays, entry.total or sum(entry.shots))
        return segment

    @classmethod
    def held(cls, records: Iterable[ShotRecord]) -> "Segment":
        ordered = sorted(records, key=lambda record: record.key)
        sources, arrays = pack_table(ordered)
        return cls(ShotTable(sources, arrays)).extended(dict(enumerate(ordered)))

    def extended(self, records: RecordsByRow) -> "Segment":
        """Gives the same shots, with the layers of `records` as well."""
        segment = Segment(self.table)
        segment.scores = {bank: list(layers) for bank, layers in self.scores.items()}
        segment.embeddings = list(self.embeddings)
        segment._messages = {name: list(layers) for name, layers in self.messages.items()}
        segment._word_indexes = dict(self._word_indexes)
        segment._late_frame_counts = {**self._late_frame_counts, **count_frames(records)}
        for name, rows, values in split_layers(records):
            if is_bank(name):
                segment.scores.setdefault(name, []).append(RawScores(rows, values))
            else:
                segment._add(name, pack_layer(name, rows, values), len(rows))
        return segment

    def _add(self, name: str, arrays: Arrays, size: int) -> None:
        if name == EMBEDDINGS:
            self.embeddings.append(Embeddings(arrays))
        else:
            self._messages.setdefault(name, []).append(MessageLayer(arrays, size))

    @property
    def messages(self) -> Mapping[str, Sequence[MessageLayer]]:
        """The layers of text and of further vectors."""
        return self._messages

    def message(self, name: str, row: int) -> bytes | None:
        """Gives the shot's serialized `Text` or `Vectors`, or None if it lacks that layer."""
        for layer in self.messages.get(name, ()):
            if layer.size == self.table.size:
                return layer.messages.get(row)
            if (at := int(layer.rows.searchsorted(row))) < layer.size and layer.rows[at] == row:
                return layer.messages.get(at)
        return None

    @cached_property
    def captions_at(self) -> Callable[[int], bytes]:
        """Gives a row's captions as a serialized `Text`."""
        return self._reader_of([CAPTIONS])

    @cached_property
    def extracted_at(self) -> Callable[[int], bytes]:
        """Gives a row's speech and screen text as one serialized `Text`."""
        names = (name for name in TEXT_LAYERS.values() if name != CAPTIONS)
        return self._reader_of([name for name in names if name in self._messages])

    def _reader_of(self, names: Sequence[str]) -> Callable[[int], bytes]:
        layers = [layer for name in names for layer in self.messages.get(name, ())]
        if [layer.size for layer in layers] == [self.table.size]:
            return layers[0].messages.get
        if not layers:
            return lambda row: b""
        segment = proxy(self)
        return lambda row: b"".join([segment.message(name, row) or b"" for name in names])

    def word_index(self, layer: MessageLayer) -> Arrays:
        """A layer of text that is not sealed gets its index when a search first needs it."""
        if layer not in self._word_indexes:
            is_stored = has_word_index(layer.arrays)
            self._word_indexes[layer] = (
                layer.arrays if is_stored else pack_words(layer.arrays, self.table)
            )
        return self._word_indexes[layer]

    @cached_property
    def ranges(self) -> Mapping[str, Range]:
        """Each bank's range over the shots that are not removed."""
        ranges: dict[str, Range] = {}
        removed = map(self.table.sources.rows, sorted(self.table.removed))
        gone = np.fromiter(chain.from_iterable(removed), np.int64)
        for bank, layers in self.scores.items():
            for layer in layers:
                places = self.find(layer, gone)[1] if len(gone) else gone
                assert not isinstance(places, slice)
                if len(places) < layer.size:
                    ranges[bank] = _range_without(layer, places) | ranges.get(bank)
        return ranges

    @cached_property
    def frame_counts(self) -> Bytes:
        """How many frames each shot has, or 0 if that is not known. It opens only the table."""
        if not (late := dict(self._late_frame_counts)):
            return self.table.frame_counts
        counts = self.table.frame_counts.copy()
        counts[[*late]] = [*late.values()]
        return counts

    def count_embeddings(self) -> Bytes:
        """Gives each shot's number of them. It opens their files."""
        counts = np.zeros(self.table.size, np.uint8)
        for layer in self.embeddings:
            starts = layer.arrays["starts"]
            counts[layer.rows] = np.diff(starts, append=len(layer.vectors.unchecked))
        return counts

    def count_with(self, name: str, rows: range) -> int:
        """Counts those of the rows that have a sealed layer of text."""
        return sum(
            len(rows)
            if layer.size == self.table.size
            else int(np.diff(layer.rows.searchsorted([rows.start, rows.stop]))[0])
            for layer in self._messages.get(name, ())
        )

    def count_kept(self, name: str) -> int:
        """Counts the shots that have a sealed layer of text, and are not removed."""
        removed = map(self.table.sources.rows, self.table.removed)
        every = sum(layer.size for layer in self._messages.get(name, ()))
        return every and every - sum(self.count_with(name, rows) for rows in removed)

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

    def similarities(
        self, targets: Floats, rows: Places, mean_shares: Floats | None = None
    ) -> Doubles:
        """Gives what `Embeddings.similarities` does, or NaN for a shot that has no frames."""
        scores = np.full((len(targets), self.count(rows)), np.nan)
        for layer in self.embeddings:
            among, places = self.find(layer, rows)
            if isinstance(places, slice) or len(places):
                scores[:, among] = layer.similarities(targets, places, mean_shares)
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

    def lacks_scores(self, bank: str) -> Bools:
        """Gives the shots that are not removed, and have no scores from the bank."""
        lacks = ~self.rows_in(self.scores.get(bank, ()))
        return lacks if self.table.kept is None else lacks & self.table.kept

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
        for name, layers in (*self.scores.items(), *self.messages.items()):
            yield from ((name, layer) for layer in layers)
