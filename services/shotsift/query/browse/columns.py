"""Reads every concept's log-odds in some shots, across all banks."""

from collections.abc import Iterator, Sequence

import numpy as np

from shotsift.concepts.calibration import calibrations_of, gains_of
from shotsift.concepts.methods import KINDS, kind_of
from shotsift.core.arrays import Floats, Rows
from shotsift.core.deadline import check_time
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.view import IndexView
from shotsift.models.spec import GAIN_BY_FRAMES

# The most scores that are held at a time.
_BATCH_SCORES = 2**18
_NO_GAINS = np.zeros(max(GAIN_BY_FRAMES) + 2)


class Columns:
    """Has one for each concept of each bank."""

    def __init__(self, snapshot: IndexView) -> None:
        # Where banks share a name, the one that a search would take comes first.
        ordered = sorted(
            snapshot.banks.items(),
            key=lambda item: (KINDS.index(kind_of(item[1])), bool(item[1].file), item[0]),
        )
        self.banks = [bank for _, bank in ordered]
        self.concepts = [(bank, concept) for bank in self.banks for concept in bank.concepts]
        self._parts: dict[str, slice] = {}
        rows: list[list[float]] = []
        for key, bank in ordered:
            self._parts[key] = slice(len(rows), len(rows) + len(bank.concepts))
            for concept, curve in zip(bank.concepts, calibrations_of(bank), strict=True):
                gains = gains_of(bank, concept, curve)
                gains = _NO_GAINS if gains is None else gains
                rows.append([curve.spread, curve.midpoint, *gains])
        table = np.array(rows, np.float32).reshape(-1, 2 + len(_NO_GAINS)).T
        # The midpoints have a row for each number of frames.
        self._spreads, self._midpoints = table[0], table[1] - table[2:]
        firsts: dict[str, int] = {}
        # For each column, the first that has its name.
        self.firsts = np.array(
            [firsts.setdefault(c.name, at) for at, (_, c) in enumerate(self.concepts)], np.int64
        )

    def log_odds(
        self, places: Sequence[Place]
    ) -> Iterator[tuple[list[int], Segment, Rows, Floats]]:
        """Yields some places' positions, segment, rows and log-odds. What is unknown is NaN."""
        width = len(self.concepts)
        step = _BATCH_SCORES // max(width, 1) + 1
        namesakes = np.flatnonzero(self.firsts != np.arange(width))
        for segment, positions, every in by_segment(places):
            for first in range(0, len(every), step):
                check_time()
                rows = every[first : first + step]
                scores = np.full((len(rows), width), np.nan, np.float32)
                for key in self._parts.keys() & segment.scores.keys():
                    for layer in segment.scores[key]:
                        among, own = segment.find(layer, rows)
                        if values := layer.values(segment.listed(own)):
                            scores[among, self._parts[key]] = values
                is_replaced = ~np.isnan(scores[:, self.firsts[namesakes]])
                scores[:, namesakes] = np.where(is_replaced, np.nan, scores[:, namesakes])
                scores -= self._midpoints.take(segment.frame_counts[rows], axis=0, mode="clip")
                yield positions[first : first + step], segment, rows, scores / self._spreads
