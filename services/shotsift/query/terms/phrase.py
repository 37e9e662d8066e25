"""A term for any text. It is scored as a concept is: on the best patches, and on the frame.

The patches' score comes from their codes, and from a guess at it by a sum of stored concepts. The
guess costs little, so it puts the candidates forward, and stands in where a shot has no codes.
"""

import math
import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from shotsift.concepts.phrases import Phrase
from shotsift.concepts.sums import ConceptSum
from shotsift.concepts.vectors import patch_axes
from shotsift.core.arrays import Doubles, Floats
from shotsift.core.memory import memory_scope, reserve
from shotsift.index.layers import Places
from shotsift.index.masks import Mask, Masks, as_rows, count_chosen, united
from shotsift.index.patches import PATCH_CODES, PatchQueries
from shotsift.index.segment import Segment
from shotsift.models import spec
from shotsift.query.terms.estimates import ChosenRows, KeptScores, extremes
from shotsift.query.terms.nearest import FEWER_PHRASES
from shotsift.query.terms.protocol import Memo, Shard, Statistics, Term, TermReader, calibrated
from shotsift.query.terms.vector import LEAST_ESTIMATED_SHOTS, VectorTerm, sampled_rows

# The codes of this many shots are read for any search, or of all if there are no more.
USUAL_CANDIDATES = 3000
# A search that asks for only this many times as many makes do with those.
_NEARLY = 1.1
_LOWEST_SHOTS = 32
# A row, its sum of concepts, and copies of that while the best are chosen.
_SUM_BYTES = 24
# An estimate and its guess.
_ESTIMATE_BYTES = 16
_MILLION = 10**6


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

    def concept_scores(self, segment: Segment, rows: Places) -> Floats:
        total = np.full(segment.count(rows), 0 if self.concepts.by_bank else np.nan, np.float32)
        for bank, (positions, weights) in self.concepts.by_bank.items():
            scores = np.full(len(total), np.nan, np.float32)
            for layer in segment.scores.get(bank, ()):
                among, places = segment.find(layer, rows)
                scores[among] = layer.weighted_sum(positions, weights, places)
            total += scores
        return total

    def guess(self, frames: Doubles, concepts: Floats) -> Doubles:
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
        # Each stage reads again what the one before it worked out, for fewer rows.
        self._concepts = KeptScores(term.concept_scores)
        self._estimates = KeptScores(self._estimate)
        self._scores = KeptScores(self._score)
        # The rows that the statistics came from.
        self._scored: ChosenRows = {}

    def statistics(self) -> Statistics:
        """Past a few shots, the range is that of the candidates, and the mean a sample's."""
        self._scored = self._likeliest(self._scope, self._usual, _LOWEST_SHOTS)
        found = self._scores.keep(self._scored)
        ends = reduce(operator.or_, map(Statistics.of, found), Statistics())
        if self._shard.snapshot.shots <= self._usual:
            return ends
        sample = (
            self.read(s, s.table.kept_among(r), {})
            for s, r in sampled_rows(self._shard.snapshot).items()
        )
        start = Statistics(ends.minimum, ends.maximum)
        sampled = reduce(operator.or_, map(Statistics.of, sample), start)
        return sampled.standing_for(self._shard.snapshot.shots)

    def read(self, segment: Segment, rows: Places, memo: Memo) -> Doubles:
        return self._scores.read(segment, rows)

    def known(self, segment: Segment) -> Mask:
        return self._frames.known(segment)

    def candidates(self) -> "_Reader | None":
        return self if self._shard.shots > self._usual else None

    def best(self, allowed: Masks, shots: int) -> ChosenRows:
        is_same = self._scored and self._scope is self._shard.allowed
        if not is_same or shots > _NEARLY * self._usual:
            return self._likeliest(allowed, max(shots, self._usual))
        found = {s: rows for s, rows in self._scored.items() if s in allowed}
        return {s: r if (mask := allowed[s]) is None else r[mask[r]] for s, r in found.items()}

    def _score(self, segment: Segment, rows: Places) -> Doubles:
        estimate, guess = self._estimates.read(segment, rows)
        correction = np.nan_to_num(self._term.code_scores(segment, rows) - guess)
        scores: Doubles = estimate + spec.CODES_SHARE * correction
        return scores

    def _estimate(self, segment: Segment, rows: Places) -> Doubles:
        """Gives (2, rows): the score without the codes, and the guess that stands in for them."""
        frames = self._frames.read(segment, rows, {})
        guess = self._term.guess(frames, self._concepts.read(segment, rows))
        return np.array([guess + self._frame_share * frames, guess])

    @memory_scope()
    def _likeliest(self, allowed: Masks, count: int, lowest: int = 0) -> ChosenRows:
        """Gives the rows with the best estimates, and the `lowest` with the worst."""
        shots = count_chosen(allowed)
        rows = {segment: as_rows(mask) for segment, mask in allowed.items()}
        if shots <= count:
            return {s: s.listed(some) for s, some in rows.items() if s.count(some)}
        near = self._frames.candidates()
        indexed = {s: mask for s, mask in allowed.items() if near and s in near.segments}
        pool = {s: some for s, some in rows.items() if s not in indexed}
        size = shots * _SUM_BYTES + (shots - count_chosen(indexed)) * _ESTIMATE_BYTES
        reserve(size, f"estimates for {shots:,} shots", FEWER_PHRASES)
        if near and indexed:
            # Even the frames are too many to read, so each part puts its own best forward.
            every = {segment: rows[segment] for segment in indexed}
            by_concepts = extremes(every, self._concepts.keep(every), count, lowest)
            pool |= united([near.best(indexed, count), by_concepts])
        chosen = extremes(pool, [some[0] for some in self._estimates.keep(pool)], count, lowest)
        self._concepts.keep({})
        self._estimates.keep(chosen)
        return chosen
