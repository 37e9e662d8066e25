"""A term for a crop, such as a logo, which may be small in a frame or fill it.

Its raw score is the log of the odds of either, so a shot without codes has one on the same scale.
"""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from shotsift.concepts.vectors import crop_matrix, patch_axes, unit
from shotsift.core.arrays import Doubles, Floats, Rows
from shotsift.core.memory import reserve
from shotsift.core.parallel import shared_map
from shotsift.index.layers import Places
from shotsift.index.masks import Mask, as_rows
from shotsift.index.patches import SignQueries
from shotsift.index.segment import Segment
from shotsift.models.spec import (
    CROP_ABSENT,
    CROP_CALIBRATION,
    CROP_LEAST_CONTRAST,
)
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader, calibrated
from shotsift.v1.records_pb2 import Calibration

_LOG_ODDS = Calibration(midpoint=0, spread=1)
# Threads take so many shots at a time, and check the deadline in between.
_SHOTS_AT_ONCE = 2048


def crop_direction(difference: Floats) -> Floats:
    """Takes how a crop's patches differ from their frame into the codes' space."""
    along = patch_axes()["patches"] @ difference
    # A crop whose patches stand out less, as a blurred one's do, scores lower where it shows.
    contrast = max(float(np.linalg.norm(along)), CROP_LEAST_CONTRAST)
    return unit(crop_matrix() @ along) / np.float32(contrast**0.5)


@dataclass(frozen=True, eq=False)
class CropTerm(Term):
    direction: Floats
    # For the examples as whole frames.
    vector: Floats
    calibration: Calibration

    @cached_property
    def queries(self) -> SignQueries:
        return SignQueries(self.direction[None])

    def reader(self, shard: Shard) -> TermReader:
        return _Reader(self, shard)

    def confidence(self, raw: Doubles) -> Doubles:
        return calibrated(raw, _LOG_ODDS)

    def log_odds(self, segment: Segment, rows: Rows) -> tuple[Doubles, Doubles]:
        """Gives those of its being a part of some frame, and of its being a whole one."""
        part = np.fmax.reduce(self.queries.frame_scores(segment, rows)[0], axis=1)
        # Otherwise every shot with codes would outrank those without, on mere chance likeness.
        part = np.nan_to_num(part.astype(np.float64), nan=CROP_ABSENT)
        whole = segment.similarities(self.vector[None], rows)[0]
        return _log_odds(part, CROP_CALIBRATION), _log_odds(whole, self.calibration)


class _Reader(TermReader):
    """Nothing can put a crop's candidates forward, so it scores every allowed shot, once."""

    def __init__(self, term: CropTerm, shard: Shard) -> None:
        self._term, self._allowed = term, shard.allowed
        shots = sum(segment.table.size for segment in shard.allowed)
        reserve(16 * shots, f"a crop's scores in {shots:,} shots", "filter by channel or time")

    def statistics(self) -> Statistics:
        return reduce(operator.or_, map(Statistics.of, self._scores.values()), Statistics())

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        return self._scores[segment][rows]

    def known(self, segment: Segment) -> Mask:
        return segment.mask_of(segment.embeddings)

    @cached_property
    def _scores(self) -> dict[Segment, Doubles]:
        scores = {segment: np.full(segment.table.size, np.nan) for segment in self._allowed}
        parts = []
        for segment, mask in self._allowed.items():
            rows = segment.listed(as_rows(mask))
            starts = range(0, len(rows), _SHOTS_AT_ONCE)
            parts += [(segment, rows[at : at + _SHOTS_AT_ONCE]) for at in starts]

        def score(part: tuple[Segment, Rows]) -> None:
            segment, rows = part
            with np.errstate(invalid="ignore"):  # A shot without embeddings stays NaN.
                scores[segment][rows] = np.logaddexp(*self._term.log_odds(segment, rows))

        shared_map(score, parts)
        return scores


def _log_odds(raw: Doubles, calibration: Calibration) -> Doubles:
    return (raw - calibration.midpoint) / calibration.spread
