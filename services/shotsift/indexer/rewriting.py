"""Makes one segment from rows of others, array by array, to merge them or to leave shots out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Rows
from shotsift.index.files import ArrayDict
from shotsift.index.layers import CODE_FRACTIONS, SealedScores, between, pack_layer, pack_scores
from shotsift.index.records import is_bank
from shotsift.index.segment import Layer, Segment
from shotsift.index.table import gather_table
from shotsift.indexer.sealing import write_files
from shotsift.v1.storage_pb2 import SegmentManifest

L = TypeVar("L")
# A layer, some places in it, and the rows that those shots get.
Share = tuple[L, Rows, Rows]

_CONCEPTS_AT_ONCE = 64


@contextmanager
def kept_sound(files: Set[str], check: Callable[[str], object]) -> Iterator[None]:
    """Checks files before and after they are read. Copied damage would get a new checksum."""
    for file in files:
        check(file)
    yield
    for file in files:
        check(file)


def rewrite(
    parts: Sequence[tuple[Segment, Rows]], write: Callable[[ArrayDict], str]
) -> SegmentManifest:
    """Writes rows of sealed segments as a new one. Scores are rounded again, to its range."""
    # Format 2 has no counts, and a segment may have lost its embeddings to damage.
    counts = np.hstack([np.maximum(s.frame_counts, s.count_embeddings())[r] for s, r in parts])
    sources, table, new_rows = gather_table([(s.table, rows) for s, rows in parts], counts)
    shares: dict[str, list[Share[Any]]] = defaultdict(list)
    for segment, rows in parts:
        moved, new_rows = new_rows[: len(rows)], new_rows[len(rows) :]
        for name, layer in segment.layers():
            among, places = segment.find(layer, rows)
            assert not isinstance(places, slice)
            if len(places):
                shares[name].append((layer, places, moved[among]))
    layers = (
        (name, _joined_scores(some) if is_bank(name) else _joined(name, some))
        for name, some in shares.items()
    )
    return write_files(sources, table, layers, write)


def _joined(name: str, shares: Sequence[Share[Layer]]) -> ArrayDict:
    shots: dict[int, NDArray[Any]] = {}
    for layer, places, rows in shares:
        shots.update(zip(rows.tolist(), layer.values(places), strict=True))
    return pack_layer(name, np.array(sorted(shots)), [shots[row] for row in sorted(shots)])


def _joined_scores(shares: Sequence[Share[SealedScores]]) -> ArrayDict:
    rows, order = np.unique(np.concatenate([rows for _, _, rows in shares]), return_index=True)
    blocks = []
    for start in range(0, len(shares[0][0].arrays["codes"]), _CONCEPTS_AT_ONCE):
        some, scores = slice(start, start + _CONCEPTS_AT_ONCE), []
        for layer, places, _ in shares:
            low, high = (layer.arrays[end][some, None] for end in ("minimum", "maximum"))
            tables = between(low, high, CODE_FRACTIONS).astype(np.float32)
            codes = layer.arrays["codes"][some].take(places, axis=1)
            scores.append(tables.take(codes + 256 * np.arange(len(codes))[:, None]))
        blocks.append(pack_scores(rows, np.concatenate(scores, axis=1).take(order, axis=1)))
    return {name: np.concatenate([b[name] for b in blocks]) for name in blocks[0]} | {"rows": rows}
