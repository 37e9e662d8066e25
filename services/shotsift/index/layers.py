"""Layers: one bank's scores, or the frame embeddings, for some rows of a shot table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.index.files import ArrayDict, Arrays
from shotsift.index.records import EMBEDDINGS, Range

_TOP_CODE = 255
CODE_FRACTIONS = np.arange(_TOP_CODE + 1) / _TOP_CODE

# Some of a table's or a layer's shots, or with EVERY all of them.
Places = Rows | slice
EVERY = slice(None)


def normalize(scores: Doubles, minimum: float, maximum: float) -> Doubles:
    """Min-max scaling. A concept that scores every shot alike says neither yes nor no."""
    if maximum <= minimum:
        return np.where(np.isnan(scores), np.nan, 0.5)
    return ((scores - minimum) / (maximum - minimum)).clip(0, 1)


def pack_layer(name: str, rows: Rows, values: Sequence[NDArray[Any]]) -> ArrayDict:
    if name == EMBEDDINGS:
        starts = np.cumsum([0, *map(len, values[:-1])], dtype=np.int64)
        return {"rows": rows, "starts": starts, "vectors": np.concatenate(values)}
    scores = np.stack(values)
    own = Range.of(scores)
    span = own.maximum.astype(np.float64) - own.minimum
    codes = np.rint(
        (scores - own.minimum.astype(np.float64)) * (_TOP_CODE / np.where(span, span, 1))
    )
    return {
        "rows": rows,
        "minimum": own.minimum,
        "maximum": own.maximum,
        "total": own.total,
        "codes": np.ascontiguousarray(codes.astype(np.uint8).T),
    }


class RawScores:
    """Scores in the tail, which wait to be sealed."""

    def __init__(self, rows: Rows, scores: Sequence[Floats]) -> None:
        self.rows = rows
        self._scores = scores
        self._columns: dict[int, Doubles] = {}

    def column(self, concept: int, places: Places) -> Doubles:
        if not isinstance(places, slice):
            return np.array([self._scores[at][concept] for at in places.tolist()], np.float64)
        if concept not in self._columns:
            self._columns[concept] = np.array([s[concept] for s in self._scores], np.float64)
        return self._columns[concept][places]

    def range(self) -> Range:
        return Range.of(np.stack(self._scores))

    def unpack(self) -> Sequence[Floats]:
        return self._scores


class _PackedLayer:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays

    @property
    def rows(self) -> Rows:
        return self.arrays["rows"]


class SealedScores(_PackedLayer):
    """A byte for each score, normalized to the layer's own range, so that it never goes stale."""

    def column(self, concept: int, places: Places) -> Doubles:
        low, high = self.arrays["minimum"][concept], self.arrays["maximum"][concept]
        column: Doubles = between(low, high, CODE_FRACTIONS)[self.arrays["codes"][concept][places]]
        return column

    def range(self) -> Range:
        arrays = self.arrays
        return Range(arrays["minimum"], arrays["maximum"], arrays["total"], len(self.rows))

    def unpack(self) -> Sequence[Floats]:
        own, fractions = self.range(), CODE_FRACTIONS[self.arrays["codes"].T]
        return list(between(own.minimum, own.maximum, fractions).astype(np.float32, order="C"))


def between(low: Floats, high: Floats, fractions: Doubles) -> Doubles:
    # In this form, both ends come back exactly.
    return low * (1 - fractions) + high * fractions


class Embeddings(_PackedLayer):
    def similarities(self, targets: Floats, places: Places = EVERY) -> Floats:
        """For vectors (targets, width), each shot's best product with a frame: (targets, shots)."""
        frames, starts = self.frames(places)
        return np.maximum.reduceat(targets @ frames.T, starts, 1)

    def frames(self, places: Places) -> tuple[Floats, Rows]:
        """The shots' unit vectors, and where each shot's start among them."""
        codes, starts = self.arrays["vectors"], self.arrays["starts"]
        if not isinstance(places, slice):
            following = starts[np.minimum(places + 1, len(starts) - 1)]
            counts = np.where(places + 1 < len(starts), following, len(codes)) - starts[places]
            firsts = np.cumsum(counts) - counts
            codes = codes[np.repeat(starts[places] - firsts, counts) + np.arange(counts.sum())]
            starts = firsts
        vectors = codes.astype(np.float32)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1)[:, None]
        return vectors, starts

    def unpack(self) -> Sequence[NDArray[np.int16]]:
        return np.split(self.arrays["vectors"], self.arrays["starts"][1:])
