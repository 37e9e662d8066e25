"""The arithmetic around the speech models, against plain versions."""

from itertools import combinations_with_replacement, pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from shotsift.models.speech.alignment import best_split


@given(rows=st.integers(1, 4), columns=st.integers(1, 6), seed=st.integers(0, 99))
def test_tokens_get_the_best_split_of_the_frames(rows, columns, seed):
    scores = np.random.default_rng(seed).standard_normal((rows, columns), np.float32)

    def total(starts):
        spans = pairwise([*starts, columns])
        return sum(row[start:end].sum() for row, (start, end) in zip(scores, spans, strict=True))

    every = [[0, *rest] for rest in combinations_with_replacement(range(columns + 1), rows - 1)]
    assert best_split(scores) == max(every, key=total)
