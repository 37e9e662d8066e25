"""The compiled loops of the 8-bit layers, against plain versions."""

from contextlib import contextmanager
from functools import reduce
from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shotsift.models import avx2, avx2_attention, avx2_int16, cpu_paths, int8, sharing
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.quantizing import Limits, quantize

needs_avx2 = pytest.mark.skipif(not cpu_paths.may_use_avx2(), reason="needs AVX2")
few = settings(max_examples=25, deadline=None, derandomize=True)


def rounded(x, limits):
    """Gives the values that the codes stand for."""
    zeros = np.zeros(x.shape[1] + -x.shape[1] % 256, np.float32)
    codes, steps, grades = quantize(x.numpy(), zeros, zeros + 1, limits)
    grades = grades.reshape(len(x), -1, 1, 16).repeat(16, 2).reshape(codes.shape)
    return (codes - np.uint8(limits.zero)).view(np.int8) * (steps[:, None].astype(float) * grades)


@contextmanager
def on_threads(count):
    with (
        patch.object(sharing, "_PRODUCTS_A_THREAD", 1),
        patch("torch.get_num_threads", lambda: count),
    ):
        yield


def test_rows_are_rotated_by_hadamards_matrix():
    x = torch.randn(3, 512, generator=torch.Generator().manual_seed(0))
    exact = (x.numpy().reshape(-1, 256) @ reduce(np.kron, [[[1, 1], [1, -1]]] * 8)).reshape(3, -1)
    steps = np.abs(exact).max(1, keepdims=True) / 127
    assert (np.abs(rounded(x, Limits(128, 127)) - exact) < 0.501 * steps).all()


def test_a_large_chunk_leaves_the_others_their_bits():
    x = torch.randn(9, 1024, generator=torch.Generator().manual_seed(0))
    x[:, :256] *= 10
    exact = (x.numpy().reshape(-1, 256) @ reduce(np.kron, [[[1, 1], [1, -1]]] * 8)).reshape(9, -1)
    errors = rounded(x, avx2.MULTIPLIER.inputs) - exact
    assert errors[:, 256:].std() < 0.012 * exact[:, 256:].std()


def test_rows_of_another_width_are_refused():
    layer = cpu_paths.onnx_linear(torch.ones(4, 256), torch.ones(4), False)
    with pytest.raises(ValueError, match="512 channels"):
        layer(torch.ones(1, 512))


@needs_avx2
@few
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 40), st.sampled_from([256, 640, 1024])),
    spike=st.sampled_from([0, 10, 1e4]),
    threads=st.integers(1, 3),
)
@example(shape=(3, 3, 12288), spike=1e4, threads=1)
@example(shape=(80, 20, 3072), spike=0, threads=2)  # Its rows pass in two bands.
def test_sums_in_16_bits_never_overflow(shape, spike, threads):
    rows, columns, width = shape
    random = torch.Generator().manual_seed(rows)
    x, weight = (torch.randn(count, width, generator=random) for count in (rows, columns))
    # The worst cases: parallel rows whose rotated codes are all large, or just one pair of them.
    weight[:, 0] += spike
    weight[-1, :256:2] += spike
    weight[columns // 2, ::256] += spike  # Every group has the top grade.
    x[rows // 2], x[0], x[-1] = weight[columns // 2], -weight[0], weight[-1]
    bias = torch.randn(columns, generator=random)
    exact = rounded(x, avx2.MULTIPLIER.inputs) @ rounded(weight, avx2.MULTIPLIER.weights).T / 256
    with on_threads(threads):
        found = cpu_paths.avx2_linear(weight, bias, False)(x)
    np.testing.assert_allclose(found, exact + bias.numpy(), rtol=1e-5, atol=1e-4)


def test_onnx_runtime_gives_the_same_on_several_threads():
    x, layer = torch.randn(7, 256), cpu_paths.onnx_linear(torch.randn(5, 256), torch.ones(5), False)
    alone = layer(x)
    with on_threads(3):
        assert torch.equal(layer(x), alone)


def test_a_balance_keeps_the_result_and_shrinks_its_error():
    torch.manual_seed(0)
    balance = torch.stack([torch.randn(300) * 20, torch.randn(300).mul(2).exp()])
    x = torch.randn(9, 300) * balance[1] + balance[0]
    layer = torch.randn(40, 300) / balance[1], torch.randn(40), False
    exact = cpu_paths.plain_linear(*layer)(x)
    plain, balanced = (
        (cpu_paths.onnx_linear(*layer, some)(x) - exact).norm() for some in (None, balance)
    )
    assert balanced < 0.02 * (exact - exact.mean(0)).norm() < plain / 10


@needs_avx2
@few
@given(tokens=st.integers(1, 40), size=st.sampled_from([0, 0.01, 1, 4]), threads=st.integers(1, 3))
@example(tokens=196, size=2, threads=1)
def test_attention_in_16_bits_equals_torchs(tokens, size, threads):
    random = torch.Generator().manual_seed(tokens)
    projected = torch.randn(2, tokens, 3 * 768, generator=random) * size
    # The largest sums: one head's queries, keys and values are all alike.
    projected.view(2, tokens, 3, 768)[..., :64] = size
    with on_threads(threads):
        found = avx2_attention.attend(projected)
    exact = Arithmetic("cpu", "fp32").attend(projected)
    assert (found - exact).norm() <= 0.003 * exact.norm()
    assert found[..., :64] == pytest.approx(exact[..., :64], rel=0.003)


@needs_avx2
@few
@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 40), st.integers(1, 999)),
    spike=st.sampled_from([0, 1e4]),
    gelu=st.booleans(),
    threads=st.integers(1, 3),
)
def test_products_in_16_bits_equal_torchs(shape, spike, gelu, threads):
    rows, columns, width = shape
    random = torch.Generator().manual_seed(width)
    x, weight = (torch.randn(count, width, generator=random) for count in (rows, columns))
    weight[0, 0] += spike
    x[0], x[-1] = 0, weight[0]  # The largest sum, and with a spike the largest code.
    layer = weight, torch.randn(columns, generator=random), gelu
    with on_threads(threads):
        errors = avx2_int16.linear(*layer)(x[None])[0] - cpu_paths.plain_linear(*layer)(x)
    assert (errors.abs() <= 1e-4 * x.norm(dim=1)[:, None] * weight.norm(dim=1) + 1e-6).all()


@pytest.mark.parametrize("path", [pytest.param("avx2", marks=needs_avx2), "onnx"])
def test_the_compiled_gelu_equals_torchs(path):
    values = torch.cat([torch.linspace(-12, 12, 201), torch.tensor([-1e9, -300, 300, 1e9])])
    layer = getattr(cpu_paths, f"{path}_linear")(torch.zeros(len(values), 256), values, True)
    exact = torch.nn.functional.gelu(values, approximate="tanh")
    assert layer(torch.ones(256)) == pytest.approx(exact, rel=1e-4, abs=1e-4)


def test_the_compiled_norm_equals_torchs():
    torch.manual_seed(0)
    x, other, (gain, bias) = torch.randn(2, 5, 70) + 50, torch.randn(2, 5, 70), torch.randn(2, 70)
    x[0, 0] = other[0, 0] = 0
    total = x + other
    with on_threads(3):
        found = int8.add_and_norm(x, other, gain, bias, 1e-6)
    assert torch.equal(x, total)
    assert found == pytest.approx(torch.layer_norm(total, [70], gain, bias, 1e-6), abs=1e-4)


@few
@given(patches=st.integers(2, 9), concepts=st.integers(1, 40))
def test_the_compiled_pooling_averages_the_best_two(patches, concepts):
    random = torch.Generator().manual_seed(patches)
    products, bars = (
        torch.randint(9, (2, patches, width), generator=random).float() for width in (concepts, 1)
    )
    assert torch.equal(int8.pool_patches(products, bars), (products - bars).topk(2, 1)[0].mean(1))
