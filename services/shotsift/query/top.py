"""Keeps the best shots as segments are scored one after another."""

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows
from shotsift.index.layers import EVERY, Places


class TopShots:
    """Memory follows `limit`, not the index. Of equal scores, the one offered first wins."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._threshold = -np.inf
        self._parts: list[tuple[Doubles, Rows, Rows]] = []
        self._held = 0

    def offer(self, segment: int, scores: Doubles, allowed: Bools, rows: Places = EVERY) -> None:
        """The scores are of `rows`."""
        kept = np.flatnonzero(allowed & (scores > self._threshold))
        found = kept if isinstance(rows, slice) else rows[kept]
        self._parts.append((scores[kept], np.full(len(kept), segment), found))
        self._held += len(kept)
        if self._held >= 2 * self._limit:
            self._threshold = self._trim()[0][-1]

    def best(self) -> list[tuple[int, int]]:
        """Segment and row, best first."""
        if not self._held:
            return []
        _, segments, rows = self._trim()
        return list(zip(segments.tolist(), rows.tolist(), strict=True))

    def _trim(self) -> tuple[Doubles, Rows, Rows]:
        scores, segments, rows = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(-scores, kind="stable")[: self._limit]
        self._parts, self._held = [(scores[order], segments[order], rows[order])], len(order)
        return self._parts[0]
