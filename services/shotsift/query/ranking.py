"""Keeps the best shots as segments are scored one after another."""

import numpy as np

from shotsift.core.arrays import Bools, Doubles, Rows


class TopShots:
    """Memory follows `limit`, not the index. Of equal scores, the one offered first wins."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._threshold = -np.inf
        self._parts: list[tuple[Doubles, Rows, Rows]] = []
        self._held = 0

    def offer(self, segment: int, scores: Doubles, allowed: Bools) -> None:
        rows = np.flatnonzero(allowed & (scores > self._threshold))
        self._parts.append((scores[rows], np.full(len(rows), segment), rows))
        self._held += len(rows)
        if self._held >= 2 * self._limit:
            self._threshold = self._trim()[0][-1]

    def best(self) -> list[tuple[float, int, int]]:
        """Score, segment and row, best first."""
        if not self._held:
            return []
        scores, segments, rows = self._trim()
        return list(zip(scores.tolist(), segments.tolist(), rows.tolist(), strict=True))

    def _trim(self) -> tuple[Doubles, Rows, Rows]:
        scores, segments, rows = map(np.concatenate, zip(*self._parts, strict=True))
        order = np.argsort(-scores, kind="stable")[: self._limit]
        self._parts, self._held = [(scores[order], segments[order], rows[order])], len(order)
        return self._parts[0]
