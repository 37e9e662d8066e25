"""Keeps the first few shots in some order, and tells a scorer which others it can skip."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.files import in_blocks
from shotsift.index.mapping import is_cold
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Snapshot
from shotsift.query.execute.scored import ScoredShots

# Sorting again for every few shots would take longer than the higher bar saves.
_SPARE_SHARE = 0.25

N = TypeVar("N", int, Rows)


def place_number(segment: N, row: N) -> N:
    """Gives one number for a segment's number and a row."""
    return segment << 32 | row


class Ordering:
    """Puts the best score first. A subclass ranks by something else.

    Of equals, the shot that was stored first leads, which no merge or sharding changes.
    """

    # Whether a shot's rank is its score. Any other order lists only matches.
    is_by_score = True

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    def keys(self, batch: ScoredShots) -> Doubles:
        """Gives (shots, 3): the rank, of which the highest leads, and two that break ties."""
        firsts, keys = batch.places[:, 0], np.empty((len(batch.scores), 3))
        keys[:, 0], keys[:, 2] = batch.scores, place_number(firsts[:, 0], firsts[:, 1])
        parts = [
            (in_blocks(segment.table.arrays, "stored"), at, rows)
            for segment, at, rows in self.snapshot.split(firsts)
        ]
        for stored, _, rows in parts if is_cold() else ():
            stored.fetch(rows, rows + 1)
        for stored, at, rows in parts:
            keys[at, 1] = stored.take(rows)
        return keys

    def likeliest_first(self, segments: Iterable[Segment]) -> Iterable[Segment]:
        return segments

    def least_score(self, segment: Segment, last: Sequence[float]) -> float:
        """Gives the score that a shot of the segment needs to come before these keys, or inf."""
        first = place_number(self.snapshot.segment_numbers[segment], 0)
        wins_ties = (segment.table.oldest_micros, first) <= (last[1], last[2])
        return last[0] if wins_ties else math.nextafter(last[0], math.inf)


class TopK:
    """Its memory follows `limit`, not the index."""

    def __init__(self, order: Ordering, limit: int) -> None:
        self.order, self.limit = order, limit
        self._batches: list[ScoredShots] = []
        self._keys: list[Doubles] = [np.zeros((0, 3))]
        self._held = 0
        self._last: list[float] = []

    def least_score(self, segment: Segment) -> float:
        """Gives the score that a shot of this segment needs to get in, or inf if none can."""
        return self.order.least_score(segment, self._last) if self._last else -math.inf

    def add(self, batch: ScoredShots) -> None:
        self._batches.append(batch)
        self._keys.append(self.order.keys(batch))
        self._held += len(batch.scores)
        if self._held >= self.limit * (1 + _SPARE_SHARE * bool(self._last)):
            self.best()

    def best(self) -> ScoredShots:
        """Gives the first `limit` shots so far, in order."""
        if len(self._keys) > 1:
            keys = np.concatenate(self._keys)
            kept = first_in_order(keys, self.limit)
            self._keys = [keys[kept]]
            self._batches = [
                replace(ScoredShots.joined(self._batches).at(kept), keys=self._keys[0])
            ]
            self._held = len(kept)
            if self._held == self.limit:
                self._last = self._keys[0][-1].tolist()
        return self._batches[0] if self._batches else ScoredShots()


def first_in_order(keys: Doubles, limit: int) -> Rows:
    """Gives the positions of the first shots by the keys of an `Ordering`."""
    ranks, kept = keys[:, 0], np.arange(len(keys))
    if len(keys) > limit:
        kept = np.flatnonzero(ranks >= np.partition(ranks, -limit)[-limit])
    return kept[np.lexsort((keys[kept, 2], keys[kept, 1], -ranks[kept]))[:limit]]
