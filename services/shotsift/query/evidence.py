"""What a keyword's scores are read from. A raw score that is unknown is NaN."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Floats
from shotsift.index.layers import EVERY, Places, Test, normalize
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.nearest import NearShots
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
    # For a vector: finds its likely best shots without reading them all.
    near: NearShots | None = None
    # Which shots of a segment pass a test, or None if that takes as long as reading them.
    where: Callable[[Segment, Test], Bools | None] = lambda segment, test: None

    def scaled(self, raw: Doubles) -> Doubles:
        return normalize(raw, self.minimum, self.maximum)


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

    def where(self, segment: Segment, test: Test) -> Bools:
        passes = np.zeros(segment.table.size, np.bool_)
        for bank, position in self.positions.items():
            for layer in segment.scores.get(bank, ()):
                passes[segment.find(layer, EVERY)[0]] = layer.where(position, test)
        return passes

    def column(self, snapshot: Snapshot) -> Column:
        ranges = [(snapshot.ranges[bank], at) for bank, at in self.positions.items()]
        return Column(
            lambda segment, rows: self.read(snapshot, segment, rows),
            min(float(running.minimum[at]) for running, at in ranges),
            max(float(running.maximum[at]) for running, at in ranges),
            sum(running.total[at] for running, at in ranges) / sum(r.shots for r, _ in ranges),
            where=self.where,
        )


@dataclass(frozen=True, eq=False)
class VectorEvidence(_Calibrated):
    """A shot scores its best frame's product with the vector."""

    vector: Floats

    def read(self, snapshot: Snapshot, segment: Segment, rows: Places) -> Doubles:
        scores: Doubles = segment.similarities(self.vector[None], rows)[0]
        return scores
