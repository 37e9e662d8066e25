"""Collects the first shots by score or by air time."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from shotsift.core.arrays import Doubles
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.execute.airings import airings_of
from shotsift.query.execute.scan import scan
from shotsift.query.execute.scored import ScoredShots
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.top import Ordering, TopK
from shotsift.v1.query_pb2 import ORDER_NEWEST, ORDER_OLDEST, ORDER_UNSPECIFIED

# Below the rank of any air time.
_UNDATED_RANK = -1e13


class ByTime(Ordering):
    """With a `sign` of 1 the newest come first. Shots with no air time come last either way."""

    is_by_score = False

    def __init__(self, snapshot: Snapshot, sign: int) -> None:
        super().__init__(snapshot)
        self._sign = sign
        self._bounds: dict[Segment, float] = {}

    def keys(self, batch: ScoredShots) -> Doubles:
        keys = np.empty((len(batch.scores), 3))
        for segment, at, rows in self.snapshot.split(batch.places[:, 0]):
            table, airings = segment.table, airings_of(segment.table, self.snapshot.sources)
            origins = np.where(airings.is_dated, self._sign * airings.origins, _UNDATED_RANK)
            sources = table.sources_at(rows)
            keys[at, 0] = origins[sources] + self._sign * table.starts[rows]
            keys[at, 1], keys[at, 2] = airings.source_keys[sources], table.numbers[rows]
        return keys

    def likeliest_first(self, segments: Iterable[Segment]) -> Iterable[Segment]:
        return sorted(segments, key=self._bound, reverse=True)

    def least_score(self, segment: Segment, last: Sequence[float]) -> float:
        return -math.inf if self._bound(segment) >= last[0] else math.inf

    def _bound(self, segment: Segment) -> float:
        """Gives a rank that no shot of the segment exceeds."""
        if segment not in self._bounds:
            first, last = airings_of(segment.table, self.snapshot.sources).span
            self._bounds[segment] = max(last if self._sign > 0 else -first, _UNDATED_RANK / 2)
        return self._bounds[segment]


ORDERS: dict[int, Callable[[Snapshot], Ordering]] = {
    ORDER_UNSPECIFIED: Ordering,
    ORDER_NEWEST: partial(ByTime, sign=1),
    ORDER_OLDEST: partial(ByTime, sign=-1),
}


class RankedCollector:
    def __init__(self, order: Ordering, limit: int) -> None:
        self._order, self._limit = order, limit

    def collect(self, source: Scorer, segments: Sequence[Segment]) -> ScoredShots:
        return scan(source, source.root, segments, TopK(self._order, self._limit)).best()

    def merge(self, partials: Sequence[ScoredShots]) -> ScoredShots:
        if len(partials) == 1:
            return partials[0]
        top = TopK(self._order, self._limit)
        top.add(ScoredShots.joined(partials))
        return top.best()
