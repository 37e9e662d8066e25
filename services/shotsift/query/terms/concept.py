"""A term for a bank's concept, whose scores were stored when the shot was indexed."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce

import numpy as np

from shotsift.core.arrays import Bools, Doubles
from shotsift.core.errors import BadInputError
from shotsift.index.layers import EVERY, Places, RawScores, SealedScores, Test
from shotsift.index.masks import Mask
from shotsift.index.segment import Segment
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader, calibrated
from shotsift.v1.records_pb2 import Calibration


@dataclass(frozen=True)
class ConceptTerm(Term):
    # Each bank version that holds the concept, with its column there.
    columns: tuple[tuple[str, int], ...]
    calibration: Calibration = field(compare=False)
    gains: Doubles | None = field(default=None, compare=False)

    def reader(self, shard: Shard) -> TermReader:
        return _Reader(dict(self.columns), shard)

    def confidence(self, raw: Doubles) -> Doubles:
        return calibrated(raw, self.calibration)


class _Reader(TermReader):
    is_cheap = True

    def __init__(self, columns: Mapping[str, int], shard: Shard) -> None:
        snapshot = shard.snapshot
        # The plan is for all shards, and this one may have no scores of some bank.
        self.columns = columns = {
            bank: at for bank, at in columns.items() if bank in snapshot.ranges
        }
        # The compiled loop reads by address, and the plan may have come from anywhere.
        if any(at >= len(snapshot.ranges[bank].minimum) for bank, at in columns.items()):
            raise BadInputError("the plan names a concept that its bank does not have")
        self._ranges = snapshot.ranges
        # The ranges may still count the shots that are set aside.
        self.is_complete = not snapshot.sealed.set_aside and any(
            self._ranges[bank].shots == snapshot.shots for bank in columns
        )

    def statistics(self) -> Statistics:
        """The indexer keeps these for the whole index."""
        ranges = ((self._ranges[bank], at) for bank, at in self.columns.items())
        parts = (
            Statistics(float(r.minimum[at]), float(r.maximum[at]), float(r.total[at]), r.shots)
            for r, at in ranges
        )
        return reduce(operator.or_, parts, Statistics())

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        scores = np.full(segment.count(rows), np.nan)
        for layer, column in self._layers(segment):
            among, places = segment.find(layer, rows)
            scores[among] = layer.column(column, places)
        return scores

    def known(self, segment: Segment) -> Mask:
        return segment.mask_of([layer for layer, _ in self._layers(segment)])

    def where(self, segment: Segment, test: Test) -> Bools:
        passes = np.zeros(segment.table.size, np.bool_)
        for layer, column in self._layers(segment):
            passes[segment.find(layer, EVERY)[0]] = layer.where(column, test)
        return passes

    def where_with(self, gains: Doubles, segment: Segment, test: Test) -> Bools:
        passes = np.zeros(segment.table.size, np.bool_)
        for layer, column in self._layers(segment):
            rows = segment.find(layer, EVERY)[0]
            passes[rows] = layer.where_with(gains, segment.frame_counts[rows], column, test)
        return passes

    def _layers(self, segment: Segment) -> Iterator[tuple[RawScores | SealedScores, int]]:
        for bank, column in self.columns.items():
            for layer in segment.scores.get(bank, ()):
                yield layer, column
