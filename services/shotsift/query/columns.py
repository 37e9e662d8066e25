"""Reads one keyword's scores, normalized over the whole index. An unknown score is NaN."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Doubles, Floats
from shotsift.index.layers import normalize
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot


@dataclass(frozen=True)
class Column:
    read: Callable[[Segment], Doubles]
    mean: float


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

    total = sum(snapshot.ranges[bank].total[at] for bank, at in positions.items())
    shots = sum(snapshot.ranges[bank].shots for bank in positions)
    return Column(read, normalize(np.array([total / shots]), minimum, maximum).item())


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
        every = np.concatenate([values[phrase] for values in similarities.values()])
        known = every[~np.isnan(every)]
        if not len(known):
            return Column(lambda segment: np.full(segment.table.size, np.nan), 0.5)
        ends = float(known.min()), float(known.max())
        return Column(
            lambda segment: normalize(similarities[segment][phrase].astype(np.float64), *ends),
            normalize(known.mean(dtype=np.float64, keepdims=True), *ends).item(),
        )

    return [column(phrase) for phrase in range(len(phrases))]
