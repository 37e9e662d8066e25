"""Chooses shots by their estimates, and keeps what was worked out for them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Generic, TypeVar

import numpy as np

from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.core.parallel import shared_map
from shotsift.index.layers import Places
from shotsift.index.segment import Segment

S = TypeVar("S", Floats, Doubles)
ChosenRows = Mapping[Segment, Rows]


class KeptScores(Generic[S]):
    """Gives values (..., rows) from `compute`, except for the rows whose values it has kept."""

    def __init__(self, compute: Callable[[Segment, Places], S]) -> None:
        self._compute: Callable[[Segment, Places], S] = compute
        self._rows: dict[Segment, Places] = {}
        self._values: dict[Segment, S] = {}

    def keep(self, rows: Mapping[Segment, Places]) -> list[S]:
        """Gives each segment's values, and from now on keeps only these. Rows must be rising."""
        found = shared_map(lambda segment: self.read(segment, rows[segment]), [*rows])
        self._rows, self._values = dict(rows), dict(zip(rows, found, strict=True))
        return found

    def read(self, segment: Segment, rows: Places) -> S:
        own = self._rows.get(segment)
        if own is None or not segment.count(own):
            return self._compute(segment, rows)
        if isinstance(own, slice):
            return self._values[segment][..., rows]
        rows = segment.listed(rows)
        places = own.searchsorted(rows).clip(max=len(own) - 1)
        values = self._values[segment][..., places]
        if (is_new := own[places] != rows).any():
            values[..., is_new] = self._compute(segment, rows[is_new])
        return values


def extremes(
    rows: Mapping[Segment, Places], scores: Sequence[S], best: int, worst: int
) -> ChosenRows:
    """Gives so many of the best and of the worst rows. One whose score is NaN is neither."""
    every = np.concatenate([np.zeros(0), *scores], dtype=np.float32)
    known = every[~np.isnan(every)]
    low, high = -np.inf, -np.inf
    if len(known) > best + worst:
        # With one place at a time, NumPy partitions five times as fast.
        known.partition(worst)
        low = known[worst]
        known.partition(-best)
        high = known[-best]
    ends = np.cumsum([len(some) for some in scores], dtype=np.int64)
    chosen = map(np.flatnonzero, np.split((every >= high) | (every < low), ends))
    return {
        segment: places if isinstance(some, slice) else some[places]
        for (segment, some), places in zip(rows.items(), chosen, strict=False)
        if len(places)
    }
