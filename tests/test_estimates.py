"""The quick ways to choose shots give what the plain ways do."""

from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from shotsift.index.layers import EVERY, RawScores, SealedScores, pack_scores
from shotsift.index.segment import Segment
from shotsift.query.terms.estimates import KeptScores, extremes

SEEDS = st.integers(0, 2**32)


class HeldArrays(dict):
    fail = None


def segment_of(size):
    return Segment(SimpleNamespace(size=size))


@settings(max_examples=40)
@given(SEEDS, st.sampled_from([lambda x: x > 0.6, lambda x: x < 0.6, lambda x: x * 9 % 2 < 1]))
def test_gains_are_added_before_the_test(seed, test):
    random, rows = np.random.default_rng(seed), np.arange(300)
    scores = random.random((len(rows), 1), np.float32)
    gains, counts = random.uniform(-1, 1, 5), random.integers(0, 11, len(rows), np.uint8)
    for layer in RawScores(rows, scores), SealedScores(HeldArrays(pack_scores(rows, scores.T))):
        column = layer.column(0, EVERY)
        assert (layer.where(0, test) == test(column)).all()
        expected = test(column + gains[counts.clip(max=4)])
        assert (layer.where_with(gains, counts, 0, test) == expected).all()


@settings(max_examples=40)
@given(SEEDS, st.integers(1, 30), st.integers(0, 5))
def test_the_extremes_are_the_ends_of_the_sorted_scores(seed, best, worst):
    random = np.random.default_rng(seed)
    whole, part, empty = map(segment_of, (20, 40, 5))
    rows = {whole: EVERY, empty: np.arange(0), part: np.arange(0, 40, 2)}
    scores = np.split(np.where(random.random(40) < 0.2, np.nan, random.permutation(40)), [20, 20])
    known = sorted(
        (score, id(segment), row)
        for (segment, some), own in zip(rows.items(), scores, strict=True)
        for row, score in zip(segment.listed(some), own, strict=True)
        if not np.isnan(score)
    )
    chosen = extremes(rows, scores, best, worst)
    assert {(id(segment), row) for segment, some in chosen.items() for row in some} == {
        shot[1:] for shot in known[:worst] + known[-best:]
    }


def test_kept_scores_are_not_worked_out_again():
    segment, asked = segment_of(6), []

    def compute(segment, rows):
        asked.extend(rows := segment.listed(rows))
        return np.array([rows, -rows], np.float64)

    kept = KeptScores(compute)
    kept.keep({segment: EVERY})
    kept.keep({segment: np.array([1, 4])})
    assert kept.read(segment, np.array([5, 4, 0, 1])).tolist() == [[5, 4, 0, 1], [-5, -4, 0, -1]]
    assert asked == [*range(6), 5, 0]
