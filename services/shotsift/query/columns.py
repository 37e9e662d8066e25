"""Reads one keyword's scores, normalized over the whole index. An unknown score is NaN."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from shotsift.core.arrays import Doubles, Floats
from shotsift.index.layers import normalize
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot

Column = Callable[[Segment], Doubles]


def concept_column(snapshot: Snapshot, positions: Mapping[str, int]) -> Column:
    """`positions` gives the concept's place in each bank version that holds it."""
    minimum = min(float(snapshot.ranges[bank].minimum[at]) for bank, at in positions.items())
    maximum = max(float(snapshot.ranges[bank].maximum[at]) for bank, at in positions.items())

    def read(segment: Segment) -> Doubles:
        scores = np.full(segment.table.size, np.nan)
        for bank, position in positions.items():
            for layer in segment.scores.get(bank, ()):
                scores[layer.rows] = layer.column(position, minimum, maximum)
        return scores

    return read


def phrase_columns(
    segments: Sequence[Segment], phrases: Floats, check_time: Callable[[], None]
) -> list[Column]:
    """For unit vectors (phrases, width). Reads every embedding, as the range needs them all."""
    similarities: dict[Segment, Floats] = {}
    for segment in segments:
        check_time()
        similarities[segment] = np.full((len(phrases), segment.table.size), np.nan, np.float32)
        for layer in segment.embeddings:
            similarities[segment][:, layer.rows] = layer.similarities(phrases)

    def column(phrase: int) -> Column:
        parts = [values[phrase] for values in similarities.values()]
        minimum = float(np.fmin.reduce([np.fmin.reduce(part) for part in parts]))
        maximum = float(np.fmax.reduce([np.fmax.reduce(part) for part in parts]))
        return lambda segment: normalize(
            similarities[segment][phrase].astype(np.float64), minimum, maximum
        )

    return [column(phrase) for phrase in range(len(phrases))]
