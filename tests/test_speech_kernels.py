"""The arithmetic around the speech models, against plain versions."""

from itertools import combinations_with_replacement, pairwise
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from shotsift.models import avx2
from shotsift.models.cpu_paths import may_use_avx2
from shotsift.models.speech.alignment import best_split

needs_avx2 = pytest.mark.skipif(not may_use_avx2(), reason="needs x86")


def rounded(x, limits):
    """Gives the values that the codes stand for, as (rows, channels)."""
    codes, steps = avx2.quantize(x, 1, *limits)
    return codes[..., : avx2.BLOCK].reshape(len(x), -1) * steps[:, None].astype(float)


@needs_avx2
@given(
    shape=st.tuples(st.integers(1, 14), st.integers(1, 40), st.sampled_from([256, 640, 1024])),
    spike=st.sampled_from([0, 10, 1e4]),
    threads=st.integers(1, 3),
)
def test_sums_in_16_bits_never_overflow(shape, spike, threads):
    rows, columns, width = shape
    random = torch.Generator().manual_seed(rows)
    x, weight = (torch.randn(count, width, generator=random) for count in (rows, columns))
    # The worst case: rows that are parallel, and whose codes are all large once rotated.
    weight[:, 0] += spike
    x[0], x[-1] = weight[0], -weight[-1]
    bias = torch.randn(columns, generator=random)
    exact = rounded(x, avx2.INPUT_LIMITS) @ rounded(weight, avx2.WEIGHT_LIMITS).T / 256
    with patch("torch.get_num_threads", lambda: threads), patch.object(avx2, "_BYTES_A_THREAD", 1):
        found = avx2.linear(weight, bias, False)(x)
    np.testing.assert_allclose(found, exact + bias.numpy(), rtol=1e-5, atol=1e-4)


@given(rows=st.integers(1, 4), columns=st.integers(1, 6), seed=st.integers(0, 99))
def test_tokens_get_the_best_split_of_the_frames(rows, columns, seed):
    scores = np.random.default_rng(seed).standard_normal((rows, columns), np.float32)

    def total(starts):
        spans = pairwise([*starts, columns])
        return sum(row[start:end].sum() for row, (start, end) in zip(scores, spans, strict=True))

    every = [[0, *rest] for rest in combinations_with_replacement(range(columns + 1), rows - 1)]
    assert best_split(scores) == max(every, key=total)
