"""Layers: one bank's scores, or the frame embeddings, for some rows of a shot table."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.index.files import ArrayDict, Arrays
from shotsift.index.records import EMBEDDINGS, Range

_TOP_CODE = 255
_CODE_FRACTIONS = np.arange(_TOP_CODE + 1) / _TOP_CODE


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

    def column(self, concept: int, minimum: float, maximum: float) -> Doubles:
        raw = np.array([scores[concept] for scores in self._scores], np.float64)
        return normalize(raw, minimum, maximum)

    def range(self) -> Range:
        return Range.of(np.stack(self._scores))

    def unpack(self) -> Sequence[Floats]:
        return self._scores


class _PackedLayer:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays

    @cached_property
    def rows(self) -> Rows:
        return self._arrays.read("rows")


class SealedScores(_PackedLayer):
    """A byte for each score, normalized to the layer's own range, so that it never goes stale."""

    def column(self, concept: int, minimum: float, maximum: float) -> Doubles:
        """One concept's scores, normalized to the running range from `minimum` to `maximum`."""
        low, high, codes = (
            self._arrays.read(name, slice(concept, concept + 1))[0]
            for name in ("minimum", "maximum", "codes")
        )
        table = normalize(_between(low, high, _CODE_FRACTIONS), minimum, maximum)
        column: Doubles = table[codes]
        return column

    def range(self) -> Range:
        minimum, maximum, total = map(self._arrays.read, ("minimum", "maximum", "total"))
        return Range(minimum, maximum, total, len(self.rows))

    def unpack(self) -> Sequence[Floats]:
        own, fractions = self.range(), _CODE_FRACTIONS[self._arrays.read("codes").T]
        return list(_between(own.minimum, own.maximum, fractions).astype(np.float32, order="C"))


def _between(low: Floats, high: Floats, fractions: Doubles) -> Doubles:
    # In this form, both ends come back exactly.
    return low * (1 - fractions) + high * fractions


class Embeddings(_PackedLayer):
    def similarities(self, targets: Floats) -> Floats:
        """For vectors (targets, width), each shot's best product with a frame: (targets, rows)."""
        return np.maximum.reduceat(targets @ self._frames().T, self._arrays.read("starts"), 1)

    def unpack(self) -> Sequence[NDArray[np.int16]]:
        return np.split(self._arrays.read("vectors"), self._arrays.read("starts")[1:])

    def frames_at(self, place: int) -> Floats:
        """The unit vectors of the shot that is `place`-th in this layer."""
        start, *end = self._arrays.read("starts", slice(place, min(place + 2, len(self.rows))))
        return self._frames(slice(start, *end) if end else slice(start, None))

    def _frames(self, part: slice | None = None) -> Floats:
        vectors = self._arrays.read("vectors", part).astype(np.float32)
        vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1)[:, None]
        return vectors
