"""Takes shots from several layers or tables, in a new order, as the arrays of one."""

from collections.abc import Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes, Rows
from shotsift.index.blocks import BlockArray
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.layers import (
    CODE_FRACTIONS,
    EVERY,
    Embeddings,
    SealedScores,
    between,
    codes_of,
    spans,
)
from shotsift.index.records import Range
from shotsift.index.streams import LazyArray

T = TypeVar("T")

_CONCEPTS_AT_ONCE = 16


class Picks(Generic[T]):
    """Takes each part with some places in it and the rows that those get. Gives them by row."""

    def __init__(self, shares: Sequence[tuple[T, Rows, Rows]]) -> None:
        self.parts = [part for part, _, _ in shares]
        self.places = [places for _, places, _ in shares]
        every = np.concatenate([rows for _, _, rows in shares])
        self.rows, self._order = np.unique(every, return_index=True)

    def take(self, columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """Takes a value for each shot of each part, and gives those of the picked shots."""
        picked = [column[places] for column, places in zip(columns, self.places, strict=True)]
        return np.concatenate(picked)[self._order]

    def stretches(self, arrays: Sequence[BlockArray], offsets: Sequence[Rows]) -> LazyArray:
        """Gives the picked shots' stretches of these arrays, each from its offset to the next."""
        starts, ends = self.take(offsets), self.take([some[1:] for some in offsets])
        parts = self.take([np.full(len(some), at) for at, some in enumerate(offsets)])
        is_apart = (np.diff(parts) != 0) | (starts[1:] != ends[:-1])
        firsts, lasts = np.append(True, is_apart), np.append(is_apart, True)
        runs = np.stack([parts[firsts], starts[firsts], ends[lasts]], axis=1)
        first = arrays[0].unchecked
        return LazyArray(
            first.dtype,
            (int((ends - starts).sum()), *first.shape[1:]),
            lambda: (arrays[part].rows(start, end) for part, start, end in runs.tolist()),
        )


def gather_strings(picks: Picks[Arrays], name: str, *, is_lazy: bool) -> ArrayDict:
    offsets = [arrays[f"{name}_offsets"] for arrays in picks.parts]
    content = picks.stretches([in_blocks(arrays, name) for arrays in picks.parts], offsets)
    sizes = picks.take([*map(np.diff, offsets)])
    return {
        name: content if is_lazy else np.concatenate([*content.pieces()]),
        f"{name}_offsets": np.append(0, sizes.cumsum()),
    }


def gather_embeddings(picks: Picks[Embeddings]) -> ArrayDict:
    layers = picks.parts
    offsets = [np.append(x.arrays["starts"], len(x.vectors.unchecked)) for x in layers]
    counts = picks.take([*map(np.diff, offsets)])
    before = np.cumsum([0, *(some[-1] for some in offsets[:-1])])
    firsts = picks.take([some + at for some, at in zip(offsets, before, strict=True)])
    lengths = np.concatenate([layer.arrays["lengths"] for layer in layers])
    return {
        "rows": picks.rows,
        "starts": counts.cumsum() - counts,
        "vectors": picks.stretches([layer.vectors for layer in layers], offsets),
        "lengths": lengths[spans(firsts, firsts + counts)],
    }


def gather_scores(picks: Picks[SealedScores]) -> ArrayDict:
    """One layer's codes stay as they are. Those of several are rounded to their joint range."""
    layers, joint = picks.parts, None
    for layer, places in zip(layers, picks.places, strict=True):
        joint = layer.range(EVERY if len(places) == layer.size else places) | joint
    assert isinstance(joint, Range)
    arrays: ArrayDict = {"minimum": joint.minimum, "maximum": joint.maximum}
    if len(layers) == 1:
        scale = {end: layers[0].arrays[end] for end in arrays}
        arrays = scale | {"least": joint.minimum, "greatest": joint.maximum}
    before = np.cumsum([0, *(layer.size for layer in layers[:-1])])
    order = picks.take([np.arange(x.size) + at for x, at in zip(layers, before, strict=True)])

    def recoded(layer: SealedScores, some: slice) -> Bytes:
        codes = in_blocks(layer.arrays, "codes").rows(some.start, some.stop)
        if len(layers) == 1:
            return codes
        low, high = (layer.arrays[end][some, None] for end in ("minimum", "maximum"))
        levels = between(low, high, CODE_FRACTIONS)
        tables = codes_of(levels, arrays["minimum"][some], arrays["maximum"][some])
        rows = (row.tobytes().translate(table) for row, table in zip(codes, tables, strict=True))
        return np.frombuffer(b"".join(rows), np.uint8).reshape(codes.shape)

    def pieces() -> Iterator[Bytes]:
        for start in range(0, len(joint.total), _CONCEPTS_AT_ONCE):
            some = slice(start, start + _CONCEPTS_AT_ONCE)
            yield np.hstack([recoded(layer, some) for layer in layers]).take(order, axis=1)

    codes = LazyArray(np.dtype(np.uint8), (len(joint.total), len(order)), pieces)
    return arrays | {"rows": picks.rows, "total": joint.total, "codes": codes}
