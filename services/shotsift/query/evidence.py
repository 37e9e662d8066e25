"""What a keyword's scores are read from. A raw score that is unknown is NaN."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import starmap
from typing import Protocol

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Floats
from shotsift.core.deadline import check_time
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
        scores = np.full(segment.count(rows), np.nan)
        for layer in segment.embeddings:
            among, places = segment.find(layer, rows)
            if isinstance(places, slice) or len(places):
                scores[among] = layer.similarities(self.vector[None], places)[0]
        return scores

    def column(self, snapshot: Snapshot) -> Column:
        """In a large index, the range is of the likeliest extremes, and the mean of a sample."""
        near = NearShots(self.vector, snapshot)
        scanned: dict[Segment, Doubles] = {}
        for segment in (segment for segment in snapshot.segments if segment not in near.segments):
            check_time()
            scanned[segment] = self.read(snapshot, segment, EVERY)

        def read(segment: Segment, rows: Places) -> Doubles:
            whole = scanned.get(segment)
            return self.read(snapshot, segment, rows) if whole is None else whole[rows]

        every = np.concatenate([np.zeros(0), *scanned.values()])
        known = every[~np.isnan(every)]
        ends = np.concatenate([known, *starmap(read, near.extremes().items())])
        if not len(ends):
            return Column(read, 0, 0, 0)
        sampled = [read(*some).mean() for some in near.sample()]
        skipped = sum(segment.table.size for segment in near.segments)
        mean = (known.sum() + skipped * np.mean(sampled or 0)) / (len(known) + skipped)
        return Column(read, ends.min(), ends.max(), mean, near)
