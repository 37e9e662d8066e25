"""What shows that two shots are airings of the same footage."""

from collections.abc import Sequence

import numpy as np

from shotsift.core.arrays import Doubles, Floats
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.view import IndexView

# Two shots of one studio look alike too, but are not as long.
SAME_SECONDS = 0.25
# At a time, since each shot may have ten frames.
_POOLED_SHOTS = 128


def looks_and_lengths(places: Sequence[Place], snapshot: IndexView) -> tuple[Floats, Doubles]:
    """Gives each shot's mean embedding as a unit vector, and its length in seconds."""
    looks = np.zeros((len(places), snapshot.embedding_width), np.float32)
    lengths = np.zeros(len(places))
    for segment, positions, rows in by_segment(places):
        for at in range(0, len(rows), _POOLED_SHOTS):
            some = slice(at, at + _POOLED_SHOTS)
            looks[positions[some]] = segment.pooled_embeddings(rows[some], snapshot.embedding_width)
        lengths[positions] = segment.table.ends[rows] - segment.table.starts[rows]
    return looks, lengths
