"""Finds how this processor multiplies best, by trying each way once in a process.

A processor's flags do not tell: the libraries may be held to older instructions, and torch may drop
the private operators that reach oneDNN. So a way must give the right sums, and then beat fp32.
"""

import logging
import math
import os
import platform
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Transform = Callable[[Tensor], Tensor]
# Makes a linear layer from its weight, its bias, and whether GELU follows. An 8-bit one also takes
# the balance of `int8.linear`.
Path = Callable[..., Transform]

# A path that works is at least twice as fast as fp32, and an emulated one is slower than fp32.
_LEAST_SPEED_UP = 1.25
# oneDNN's reference code is hundreds of times as slow as fp32, so a small product is timed first.
_HOPELESS_SPEED_UP = 0.01
_SMALL, _LARGE = (32, 64), (192, 1024)  # Rows and columns.
_CHANNELS, _TIMINGS = 768, 3
# As a share of a row of the product. Rounding comes to under half of it, and overflow to far more.
_MOST_ERROR = 0.1


def int8_path(*, however_slow: bool = False) -> Path | None:
    """Gives the most exact 8-bit path that is quick here. Its layers take and give float32."""
    slow = None
    for path in _int8_paths():
        speed_up = _speed_up(path, torch.float32)
        if speed_up >= _LEAST_SPEED_UP:
            return path
        if speed_up and however_slow:
            slow = slow or path
    return slow


def may_use_avx2() -> bool:
    """Returns whether the processor has AVX2, and neither torch nor oneDNN is held below it."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    is_held = limit.upper() in ("SSE41", "AVX")
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and not is_held


def stops_at_avx2() -> bool:
    """Returns whether torch's own loops use AVX2 and nothing wider."""
    return may_use_avx2() and torch.backends.cpu.get_cpu_capability() == "AVX2"


def has_quick_bf16() -> bool:
    return _speed_up(packed_linear, torch.bfloat16) >= _LEAST_SPEED_UP


def packed_linear(weight: Tensor, bias: Tensor, gelu: bool) -> Transform:
    """Lays the weights out once for oneDNN, which also folds the activation into the product."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
    activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, *activation)


def plain_linear(weight: Tensor, bias: Tensor, gelu: bool) -> Transform:
    product = partial(functional.linear, weight=weight, bias=bias)
    return (lambda x: functional.gelu(product(x), approximate="tanh")) if gelu else product


def onednn_linear(*layer: Any) -> Transform:
    from shotsift.models import int8  # numba takes half a second to start.

    return int8.linear(int8.from_library(int8.onednn_product), *layer)


def avx2_linear(*layer: Any) -> Transform:
    from shotsift.models import avx2, int8

    return int8.linear(avx2.MULTIPLIER, *layer)


def onnx_linear(*layer: Any) -> Transform:
    from shotsift.models import int8, onnx_product

    return int8.linear(int8.from_library(onnx_product.onnx_product), *layer)


def _int8_paths() -> Iterator[Path]:
    yield onednn_linear
    if platform.machine().lower() not in ("x86_64", "amd64"):
        yield onnx_linear
    elif may_use_avx2():
        yield avx2_linear


@cache
def _speed_up(path: Path, dtype: torch.dtype) -> float:
    """Gives how many times as fast as fp32 the path is, or 0 if it is of no use."""
    if not _is_right(path, dtype) or _race(path, dtype, *_SMALL) < _HOPELESS_SPEED_UP:
        return 0
    return _race(path, dtype, *_LARGE)


def _is_right(path: Path, dtype: torch.dtype) -> bool:
    x, weight = _factors(*_SMALL, dtype)
    # Rotated, these rows have the largest code in every channel, so sums overflow if they can.
    x[0] = weight[0] = torch.arange(_CHANNELS) % 256 == 0
    x[1], weight[1] = -x[0], -weight[0]
    try:
        found = path(weight, torch.zeros(len(weight), dtype=dtype), False)(x)
    except Exception as error:  # ONNX Runtime raises nothing narrower.
        logging.getLogger(__name__).debug("%s cannot run: %s", path.__name__, error)
        return False
    exact = x.float() @ weight.float().T
    return bool(((found - exact).norm(dim=1) < _MOST_ERROR * exact.norm(dim=1)).all())


def _race(path: Path, dtype: torch.dtype, rows: int, columns: int) -> float:
    """It compares one thread's CPU time, so that other work on the machine changes nothing."""
    x, weight = _factors(rows, columns, torch.float32)
    bias, threads = torch.zeros(columns), torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        ours = partial(path(weight.to(dtype), bias.to(dtype), False), x.to(dtype))
        exact = partial(plain_linear(weight, bias, False), x)
        times = torch.tensor([[_seconds(exact), _seconds(ours)] for _ in range(_TIMINGS)]).amin(0)
    finally:
        torch.set_num_threads(threads)
    return float(times[0] / times[1])


def _factors(rows: int, columns: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    values = torch.rand(rows + columns, _CHANNELS, generator=torch.Generator().manual_seed(0))
    values = values.sub_(0.5).to(dtype)
    return values[:rows], values[rows:]


def _seconds(work: Callable[[], object]) -> float:
    """Where CPU time moves in ticks, as under gVisor or Windows, the wall's time stands in."""
    started, cpu_started = time.perf_counter(), time.thread_time()
    work()
    return min(time.thread_time() - cpu_started or math.inf, time.perf_counter() - started)
