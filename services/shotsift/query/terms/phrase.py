"""A term for any text. It is scored as a concept is: on the best patches, and on the frame.

The patches' score comes from their codes, and from a guess at it by a sum of stored concepts. The
guess costs little, so it puts the candidates forward, and stands in where a shot has no codes.
"""

import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from shotsift.concepts.phrases import Phrase
from shotsift.concepts.sums import ConceptSum
from shotsift.concepts.vectors import patch_axes
from shotsift.core.arrays import Doubles, Rows
from shotsift.core.memory import memory_scope, reserve
from shotsift.core.parallel import shared_map
from shotsift.index.layers import Places
from shotsift.index.masks import Mask, Masks, as_rows, count_chosen, united
from shotsift.index.patches import PATCH_CODES, PatchQueries
from shotsift.index.segment import Segment
from shotsift.models import spec
from shotsift.query.terms.nearest import FEWER_PHRASES
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader, calibrated
from shotsift.query.terms.vector import LEAST_ESTIMATED_SHOTS, VectorTerm, sampled_rows

# The codes of this many shots are read for any search, or of all if there are no more.
USUAL_CANDIDATES = 3000
# A search that asks for only this many times as many makes do with those.
_NEARLY = 1.1
_LOWEST_SHOTS = 32
# An estimate, its row, and their copies while the best are chosen.
_ESTIMATE_BYTES = 24
_MILLION = 10**6

ChosenRows = Mapping[Segment, Rows]


@dataclass(frozen=True, eq=False)
class PhraseTerm(Term):
    phrase: Phrase
    concepts: ConceptSum

    def reader(self, shard: Shard) -> TermReader:
        return _Reader(self, shard)

    def confidence(self, raw: Doubles) -> Doubles:
        return calibrated(raw, self.phrase.calibration)

    @cached_property
    def patches(self) -> PatchQueries:
        return PatchQueries(self.phrase.vector[None], patch_axes()["queries"])

    def code_scores(self, segment: Segment, rows: Places) -> Doubles:
        if PATCH_CODES not in segment.messages:
            return np.full(segment.count(rows), np.nan)
        frames = self.patches.frame_scores(segment, rows)[0].astype(np.float64)
        counts = (~np.isnan(frames)).sum(axis=1).clip(min=1)
        best, mean = np.fmax.reduce(frames, axis=1), np.nansum(frames, axis=1) / counts
        pooled: Doubles = best + spec.MEAN_SHARE * (mean - best)
        return pooled

    def concept_scores(self, segment: Segment, rows: Places) -> Doubles:
        total = np.full(segment.count(rows), 0 if self.concepts.by_bank else np.nan, np.float64)
        for bank, (positions, weights) in self.concepts.by_bank.items():
            scores = np.full(len(total), np.nan, np.float32)
            for layer in segment.scores.get(bank, ()):
                among, places = segment.find(layer, rows)
                scores[among] = layer.weighted_sum(positions, weights, places)
            total += scores
        return total

    def guess(self, frames: Doubles, concepts: Doubles) -> Doubles:
        """Guesses the codes' score from those of the frames and of the sum of concepts."""
        length = np.clip(self.phrase.length, *spec.GUESS_LENGTHS)
        fixed = np.array([self.concepts.patch_weight, length, 1])
        full, plain = spec.GUESS, spec.GUESS_WITHOUT_CONCEPTS
        guess: Doubles = np.where(
            np.isnan(concepts),
            plain[1] * frames + fixed @ plain[2:],
            full[0] * concepts + full[1] * frames + fixed @ full[2:],
        )
        return guess


class _Reader(TermReader):
    """It is its own `Candidates`."""

    def __init__(self, term: PhraseTerm, shard: Shard) -> None:
        self._term, self._shard, self.segments = term, shard, shard.allowed.keys()
        frames = VectorTerm(term.phrase.vector, term.phrase.calibration, spec.MEAN_SHARE)
        self._frames, self._frame_share = frames.reader(shard), term.phrase.frame_share
        # In a small index the scale takes in every shot, so that no filter changes it.
        is_large = shard.snapshot.shots >= LEAST_ESTIMATED_SHOTS
        self._scope = shard.allowed if is_large else shard.snapshot.every_shot
        # The more shots there are, the more of them lie within the estimates' error of the best.
        self._usual = round(USUAL_CANDIDATES * math.sqrt(max(1, shard.shots / _MILLION)))
        # The rising rows that the statistics came from, and their scores.
        self._scored: dict[Segment, tuple[Rows, Doubles]] = {}

    def statistics(self) -> Statistics:
        """Past a few shots, the range is that of the candidates, and the mean a sample's."""
        rows = self._likeliest(self._scope, self._usual, _LOWEST_SHOTS)
        found = shared_map(lambda segment: self._score(segment, rows[segment]), [*rows])
        self._scored = {s: (rows[s], some) for s, some in zip(rows, found, strict=True)}
        ends = reduce(operator.or_, map(Statistics.of, found), Statistics())
        if self._shard.snapshot.shots <= self._usual:
            return ends
        sample = (
            self.read(s, r if s.table.kept is None else r[s.table.kept[r]], {})
            for s, r in sampled_rows(self._shard.snapshot).items()
        )
        start = Statistics(ends.minimum, ends.maximum)
        return reduce(operator.or_, map(Statistics.of, sample), start)

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        if segment not in self._scored:
            return self._score(segment, rows, memo)
        (own, known), rows = self._scored[segment], segment.listed(rows)
        places = own.searchsorted(rows).clip(max=len(own) - 1)
        scores: Doubles = known[places]
        if (is_new := own[places] != rows).any():
            scores[is_new] = self._score(segment, rows[is_new])
        return scores

    def known(self, segment: Segment) -> Mask:
        return self._frames.known(segment)

    def candidates(self) -> "_Reader | None":
        return self if self._shard.shots > self._usual else None

    def best(self, allowed: Masks, shots: int) -> ChosenRows:
        is_same = self._scored and self._scope is self._shard.allowed
        if not is_same or shots > _NEARLY * self._usual:
            return self._likeliest(allowed, max(shots, self._usual))
        found = {s: rows for s, (rows, _) in self._scored.items() if s in allowed}
        return {s: r if (mask := allowed[s]) is None else r[mask[r]] for s, r in found.items()}

    def _score(self, segment: Segment, rows: Places, memo: Memo | None = None) -> Doubles:
        frames, guess = self._frames_and_guess(segment, rows, memo)
        gain = np.nan_to_num(self._term.code_scores(segment, rows) - guess)
        scores: Doubles = self._frame_share * frames + guess + spec.CODES_SHARE * gain
        return scores

    def _estimate(self, segment: Segment, rows: Places) -> Doubles:
        frames, guess = self._frames_and_guess(segment, rows)
        return guess + self._frame_share * frames

    def _frames_and_guess(
        self, segment: Segment, rows: Places, memo: Memo | None = None
    ) -> tuple[Doubles, Doubles]:
        frames = self._frames.read(segment, rows, {} if memo is None else memo)
        return frames, self._term.guess(frames, self._term.concept_scores(segment, rows))

    @memory_scope()
    def _likeliest(self, allowed: Masks, count: int, lowest: int = 0) -> ChosenRows:
        """Gives the rows with the best estimates, and the `lowest` with the worst."""
        if count_chosen(allowed) <= count:
            return _listed({segment: as_rows(mask) for segment, mask in allowed.items()})
        near = self._frames.candidates()
        indexed = {s: mask for s, mask in allowed.items() if near and s in near.segments}
        pool = {s: as_rows(mask) for s, mask in allowed.items() if s not in indexed}
        if near and indexed:
            # Even the frames are too many to read, so each part puts its own best forward.
            every = {segment: as_rows(mask) for segment, mask in indexed.items()}
            by_concepts = _extremes(self._term.concept_scores, every, count, lowest)
            pool |= united([near.best(indexed, count), by_concepts])
        return _extremes(self._estimate, pool, count, lowest)


def _extremes(
    score: Callable[[Segment, Places], Doubles],
    rows: Mapping[Segment, Places],
    best: int,
    worst: int,
) -> ChosenRows:
    """Gives so many of the best and of the worst rows. One whose score is NaN is neither."""
    shots = sum(segment.count(some) for segment, some in rows.items())
    reserve(shots * _ESTIMATE_BYTES, f"estimates for {shots:,} shots", FEWER_PHRASES)
    scores = shared_map(lambda segment: score(segment, rows[segment]).astype(np.float32), [*rows])
    known = np.concatenate([np.zeros(0, np.float32), *scores])
    known = known[~np.isnan(known)]
    low, high = -np.inf, -np.inf
    if len(known) > best + worst:
        known.partition([worst, -best])
        low, high = known[worst], known[-best]
    return _listed(
        {
            segment: segment.listed(some)[(found >= high) | (found < low)]
            for (segment, some), found in zip(rows.items(), scores, strict=True)
        }
    )


def _listed(rows: Mapping[Segment, Places]) -> ChosenRows:
    return {s: s.listed(some) for s, some in rows.items() if s.count(some)}
