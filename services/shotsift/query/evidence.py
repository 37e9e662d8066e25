"""What a keyword's scores are read from. A raw score that is unknown is NaN."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from shotsift.core.arrays import Doubles, Floats
from shotsift.core.deadline import check_time
from shotsift.index.layers import EVERY, Places, normalize
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.v1.records_pb2 import Calibration

Read = Callable[[Segment, Places], Doubles]

# Only captions are ever certain.
_SUREST_LOGIT = 20


@dataclass(frozen=True)
class Column:
    """Raw scores, with their least, greatest and mean over the whole index."""

    read: Read
    minimum: float
    maximum: float
    mean: float

    def scaled(self, raw: Doubles) -> Doubles:
        return normalize(raw, self.minimum, self.maximum)


class Evidence(Protocol):
    """It holds nothing of the index, so it serves for any number of snapshots."""

    def read(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Doubles: ...

    def confidence(self, raw: Doubles) -> Doubles: ...

    def column(self, snapshot: Snapshot) -> Column: ...


@dataclass(frozen=True, eq=False)
class _Calibrated:
    calibration: Calibration

    def confidence(self, raw: Doubles) -> Doubles:
        logits = (raw - self.calibration.midpoint) / self.calibration.spread
        sure: Doubles = 1 / (1 + np.exp(-logits.clip(-_SUREST_LOGIT, _SUREST_LOGIT)))
        return sure


@dataclass(frozen=True, eq=False)
class ConceptEvidence(_Calibrated):
    # The concept's place in each bank version that holds it.
    positions: Mapping[str, int]

    def read(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Doubles:
        scores = np.full(segment.count(rows), np.nan)
        for bank, position in self.positions.items():
            for layer in segment.scores.get(bank, ()):
                among, places = segment.find(layer, rows)
                scores[among] = layer.column(position, places)
        return scores

    def column(self, snapshot: Snapshot) -> Column:
        ranges = [(snapshot.ranges[bank], at) for bank, at in self.positions.items()]
        return Column(
            lambda segment, rows: self.read(snapshot, segment, rows),
            min(float(running.minimum[at]) for running, at in ranges),
            max(float(running.maximum[at]) for running, at in ranges),
            sum(running.total[at] for running, at in ranges) / sum(r.shots for r, _ in ranges),
        )


@dataclass(frozen=True, eq=False)
class VectorEvidence(_Calibrated):
    """A shot scores its best frame's product with the vector."""

    vector: Floats

    def read(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Doubles:
        return _similarities(self.vector[None], segment, rows).ravel().astype(np.float64)

    def column(self, snapshot: Snapshot) -> Column:
        return vector_columns([self], snapshot)[0]


def vector_columns(vectors: Sequence[VectorEvidence], snapshot: Snapshot) -> list[Column]:
    """In one pass over the embeddings, all of which the ranges need."""
    targets, found = np.stack([evidence.vector for evidence in vectors]), {}
    for segment in snapshot.segments:
        check_time()
        found[segment] = _similarities(targets, segment, EVERY)

    def column(number: int) -> Column:
        every = np.concatenate([values[number] for values in found.values()])
        known = every[~np.isnan(every)] if not np.isnan(every).all() else np.zeros(1)
        return Column(
            lambda segment, rows: found[segment][number][rows].astype(np.float64),
            float(known.min()),
            float(known.max()),
            float(known.mean(dtype=np.float64)),
        )

    return [column(number) for number in range(len(vectors))]


def _similarities(targets: Floats, segment: Segment, rows: Places) -> Floats:
    found = np.full((len(targets), segment.count(rows)), np.nan, np.float32)
    for layer in segment.embeddings:
        among, places = segment.find(layer, rows)
        if isinstance(places, slice) or len(places):
            found[:, among] = layer.similarities(targets, places)
    return found
