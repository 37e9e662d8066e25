"""Each way to multiply on the CPU, and the choice among them. Other processors are simulated."""

from functools import cache, partial
from types import SimpleNamespace

import pytest
import torch

from shotsift.core.errors import ShotsiftError
from shotsift.models import cpu_paths, int8
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.cpu_paths import avx2_linear, onednn_linear, onnx_linear, plain_linear
from shotsift.models.quantizing import Limits

needs_avx2 = pytest.mark.skipif(not cpu_paths.may_use_avx2(), reason="needs AVX2")
RACE = cpu_paths._race


@pytest.fixture(autouse=True)
def untimed_trial(monkeypatch):
    """Makes the trial start afresh, and find every path quick."""
    monkeypatch.setattr(cpu_paths, "_speed_up", cache(cpu_paths._speed_up.__wrapped__))
    monkeypatch.setattr(cpu_paths, "_race", lambda *_: 3)


def product_in(sums):
    """Stands in for oneDNN on a processor that adds pairs of products in this type."""

    def product(weights, scales):
        def multiply(codes):
            pairs = (codes[:, None].int() * weights).unflatten(-1, (-1, 2)).sum(-1)
            kept = pairs.clamp(torch.iinfo(sums).min, torch.iinfo(sums).max)
            return (kept.sum(-1) - int8.ZERO_CODE * weights.sum(-1)) * scales

        return multiply

    return product


@pytest.mark.parametrize("gelu", [False, True])
@pytest.mark.parametrize(
    ("path", "bound"),
    [
        pytest.param(onednn_linear, 0.06, marks=needs_avx2),
        pytest.param(avx2_linear, 0.1, marks=needs_avx2),
        (onnx_linear, 0.06),
    ],
)
def test_layers_bear_any_width_and_large_channels_and_tokens(monkeypatch, path, bound, gelu):
    if path is onednn_linear and not cpu_paths._is_right(path, torch.float32):
        narrow = int8.from_library(int8.onednn_product)._replace(weights=Limits(0, 63))  # No VNNI.
        path, bound = partial(int8.linear, narrow), 0.09
    torch.manual_seed(0)
    x, weight, bias = torch.randn(2, 5, 640), torch.randn(70, 640) / 28, torch.randn(70)
    x[..., 7] *= 60
    weight[:, 7] /= 60
    x[0, 0] *= 1000
    x[0, 1] = 0
    ours, exact = (linear(weight, bias, gelu)(x) for linear in (path, plain_linear))
    assert ((ours - exact).norm(dim=-1) / exact.norm(dim=-1)).max() < bound


@needs_avx2
@pytest.mark.parametrize(
    ("sums", "chosen"), [(torch.int32, onednn_linear), (torch.int16, avx2_linear)]
)
def test_onednn_is_chosen_only_if_its_sums_are_right(monkeypatch, sums, chosen):
    monkeypatch.setattr(int8, "onednn_product", product_in(sums))
    assert cpu_paths.int8_path() is chosen
    assert Arithmetic.choose("cpu").precision == "int8"


@pytest.mark.parametrize(
    ("machine", "chosen"),
    [pytest.param("x86_64", avx2_linear, marks=needs_avx2), ("arm64", onnx_linear)],
)
def test_torch_may_drop_its_private_operators(monkeypatch, machine, chosen):
    monkeypatch.setattr("platform.machine", lambda: machine)
    for library in ("onednn", "mkldnn"):
        monkeypatch.setattr(torch.ops, library, SimpleNamespace())
    assert cpu_paths.int8_path() is chosen
    assert Arithmetic("cpu", "int8").without_int8().precision != "bf16"
    layer = Arithmetic("cpu", "bf16").linear(torch.eye(4), torch.ones(4))
    assert layer(torch.ones(1, 4).bfloat16()).tolist() == [[2] * 4]


@pytest.mark.parametrize(("onednn", "torchs"), [("sse41", "AVX2"), ("ALL", "DEFAULT")])
def test_libraries_that_are_held_below_avx2_give_fp32(monkeypatch, onednn, torchs):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    monkeypatch.setattr(int8, "onednn_product", product_in(torch.int16))
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", onednn)
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: torchs)
    assert Arithmetic.choose("cpu").precision == "fp32"
    with pytest.raises(ShotsiftError, match="ONEDNN_MAX_CPU_ISA"):
        Arithmetic.choose("cpu", "int8")


def test_reference_code_gets_no_large_product_and_is_never_used(monkeypatch):
    sizes = set()
    monkeypatch.setattr(cpu_paths, "_race", lambda *given: sizes.add(given[2:]) or 0.001)
    assert cpu_paths.int8_path(however_slow=True) is None
    assert sizes == {(32, 64)}


def test_slow_int8_runs_only_when_asked_for(monkeypatch):
    monkeypatch.setattr(cpu_paths, "_race", lambda *_: 0.5)
    assert Arithmetic.choose("cpu").precision == "fp32"
    layer = Arithmetic.choose("cpu", "int8").linear(torch.eye(4), torch.ones(4))
    assert layer(torch.ones(1, 4)) == pytest.approx(torch.full((1, 4), 2), abs=0.05)


@pytest.mark.parametrize(("ours", "speed_up"), [((9, 1, 9), 3), ((6, 6, 6), 0.5)])
def test_a_path_is_judged_by_its_best_time(monkeypatch, ours, speed_up):
    times = iter(seconds for own in ours for seconds in (3, own))
    monkeypatch.setattr(cpu_paths, "_seconds", lambda _: next(times))
    threads = torch.get_num_threads()
    assert RACE(plain_linear, torch.float32, 2, 2) == speed_up
    assert torch.get_num_threads() == threads


def test_attention_in_bf16_stays_close(monkeypatch):
    projected = torch.randn(1, 20, 3 * 768, generator=torch.Generator().manual_seed(0))
    monkeypatch.setattr(cpu_paths, "has_quick_bf16", lambda: True)
    ours, exact = (Arithmetic("cpu", name).attend(projected) for name in ("int8", "fp32"))
    assert 0 < (ours - exact).norm() < 0.01 * exact.norm()


@pytest.mark.parametrize("ticks", [(0, 0), (0, 0.01)])
def test_a_coarse_cpu_clock_gives_way_to_the_walls(monkeypatch, ticks):
    clocks = {"thread_time": iter(ticks).__next__, "perf_counter": iter((0, 0.002)).__next__}
    monkeypatch.setattr(cpu_paths, "time", SimpleNamespace(**clocks))
    assert cpu_paths._seconds(lambda: None) == 0.002
