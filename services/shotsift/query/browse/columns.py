"""Finds the concepts that match some shots, across all banks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shotsift.concepts.calibration import calibrations_of, gains_of
from shotsift.concepts.methods import KINDS, kind_of
from shotsift.core.arrays import Floats, Rows
from shotsift.core.deadline import check_time
from shotsift.index.files import in_blocks
from shotsift.index.layers import CODE_FRACTIONS, TOP_CODE, RawScores, SealedScores, between
from shotsift.index.segment import Segment
from shotsift.index.snapshot import Place, by_segment
from shotsift.index.view import IndexView
from shotsift.models.spec import GAIN_BY_FRAMES

# The most scores that are held at a time.
_BATCH_SCORES = 2**20
_NO_GAINS = np.zeros(max(GAIN_BY_FRAMES) + 2)


class Matches(NamedTuple):
    # Of some shots: their positions among those asked for, and where they are stored.
    positions: list[int]
    segment: Segment
    rows: Rows
    # Of each match. A shot is given by its position in `rows`, and its columns come in order.
    shots: Rows
    columns: Rows
    log_odds: Floats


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
        self._lowest = self._midpoints.min(axis=0)
        self._bank_numbers = np.arange(len(ordered)).repeat([len(b.concepts) for b in self.banks])
        firsts: dict[str, int] = {}
        # For each column, the first that has its name.
        self.firsts = np.array(
            [firsts.setdefault(c.name, at) for at, (_, c) in enumerate(self.concepts)], np.int64
        )

    def matches(self, places: Sequence[Place]) -> Iterator[Matches]:
        """Yields the concepts that match some of the shots at a time."""
        step = _BATCH_SCORES // max(len(self.concepts), 1) + 1
        for segment, positions, rows in by_segment(places):
            for first in range(0, len(rows), step):
                check_time()
                some = slice(first, first + step)
                yield Matches(positions[some], segment, rows[some], *self._in(segment, rows[some]))

    def _in(self, segment: Segment, rows: Rows) -> tuple[Rows, Rows, Floats]:
        parts = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32))]
        is_known = np.zeros((len(self.banks), len(rows)), np.bool_)
        for number, (key, own) in enumerate(self._parts.items()):
            for layer in segment.scores.get(key, ()):
                among, found = segment.find(layer, rows)
                if len(shots := np.arange(len(rows))[among]):
                    is_known[number, shots] = True
                    at, concepts, scores = _from(self._lowest[own], layer, segment.listed(found))
                    parts.append((shots[at], concepts + own.start, scores))
        shots, columns, scores = map(np.concatenate, zip(*parts, strict=True))
        counts = segment.frame_counts[rows].clip(max=len(self._midpoints) - 1)
        log_odds = (scores - self._midpoints[counts[shots], columns]) / self._spreads[columns]
        firsts = self.firsts[columns]
        is_replaced = (firsts != columns) & is_known[self._bank_numbers[firsts], shots]
        kept = np.flatnonzero((log_odds >= 0) & ~is_replaced)
        return shots[kept], columns[kept], log_odds[kept]


def _from(bars: Floats, layer: RawScores | SealedScores, places: Rows) -> tuple[Rows, Rows, Floats]:
    """Gives the shots, concepts and scores that reach their concept's bar, and a few that do not.

    Comparing codes spares it working out the many that are far below.
    """
    if isinstance(layer, RawScores):
        scores = np.stack(layer.values(places))
        at, concepts = divmod(found := np.flatnonzero(scores >= bars), len(bars))
        return at, concepts, scores.take(found)
    low, high = layer.arrays["minimum"], layer.arrays["maximum"]
    least = TOP_CODE * (bars - low.astype(np.float64)) / np.maximum(high - low, 1e-30) - 1
    codes = in_blocks(layer.arrays, "codes").columns(places)
    is_near = codes >= least.clip(0, TOP_CODE).astype(np.uint8)[:, None]
    concepts, at = divmod(np.flatnonzero(is_near), len(places))
    exact = between(low[concepts], high[concepts], CODE_FRACTIONS[codes[concepts, at]])
    return at, concepts, exact.astype(np.float32)
