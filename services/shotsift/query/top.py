"""Keeps the best shots as segments are scored one after another."""

import math

import numpy as np

from shotsift.core.arrays import Doubles, Rows
from shotsift.index.snapshot import NumberedPlaces


def best_first(scores: Doubles, limit: int, segments: Rows, rows: Rows) -> Rows:
    """The positions of the best. Of equal scores, the earlier segment and row win."""
    kept = np.arange(len(scores))
    if len(scores) > limit:
        kept = np.flatnonzero(scores >= np.partition(scores, -limit)[-limit])
    return kept[np.lexsort((rows[kept], segments[kept], -scores[kept]))[:limit]]


class TopShots:
    """Memory follows `limit`, not the index."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        # The score and the segment of the last place.
        self._last = -math.inf, 0
        self._parts: list[tuple[Doubles, Rows, Rows]] = []
        self._held = 0

    def least(self, segment: int) -> float:
        """A shot of this segment with a lower score cannot get in."""
        score, last = self._last
        return score if segment < last else math.nextafter(score, math.inf)

    def offer(self, segment: int, rows: Rows, scores: Doubles) -> None:
        """Once for each segment, in any order."""
        kept = (scores >= self.least(segment)).nonzero()[0]
        if len(kept):
            self._parts.append((scores[kept], np.full(len(kept), segment), rows[kept]))
            self._held += len(kept)
        if self._held >= 2 * self._limit:
            scores, segments, _ = self._trim()
            self._last = float(scores[-1]), int(segments[-1])

    def best(self) -> NumberedPlaces:
        """Best first."""
        return np.stack(self._trim()[1:], axis=1) if self._held else np.zeros((0, 2), np.int64)

    def _trim(self) -> tuple[Doubles, Rows, Rows]:
        scores, segments, rows = map(np.concatenate, zip(*self._parts, strict=True))
        order = best_first(scores, self._limit, segments, rows)
        self._parts, self._held = [(scores[order], segments[order], rows[order])], len(order)
        return self._parts[0]
