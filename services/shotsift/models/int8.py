"""Layers whose products are in 8 bits, on the CPU. What goes in and comes out is float32."""

from collections.abc import Callable
from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shotsift.models import cpu_kernels

_ZERO_CODE, _TOP_CODE = 128, 127


def linear(weight: Tensor, bias: Tensor, gelu: bool) -> Callable[[Tensor], Tensor]:
    if padding := -weight.shape[1] % cpu_kernels.ROTATED_CHANNELS:
        wider = linear(functional.pad(weight, (0, padding)), bias, gelu)
        return lambda x: wider(functional.pad(x, (0, padding)))
    weight_codes, weight_steps = _quantize(weight, 0, top_weight())
    multiply = _product(weight_codes.view(torch.int8), weight_steps / cpu_kernels.ROTATION_GAIN**2)
    biases = bias.numpy().copy()

    def apply(x: Tensor) -> Tensor:
        codes, steps = _quantize(x, _ZERO_CODE, _TOP_CODE)
        products = multiply(codes)
        cpu_kernels.rescale(products.numpy(), steps.numpy(), biases, gelu)
        return products.view(*x.shape[:-1], -1)

    return apply


def _product(weights: Tensor, scales: Tensor) -> Callable[[Tensor], Tensor]:
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    fixed = (packed, scales, torch.zeros(len(weights), dtype=torch.long), None)
    return lambda codes: torch.ops.onednn.qlinear_pointwise(
        codes, 1.0, _ZERO_CODE, *fixed, 1.0, 0, torch.float32, "none", [], ""
    )


@cache
def top_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits. Weights of 7 bits then fit."""
    side = 256
    multiply = _product(torch.full((side, side), _TOP_CODE, dtype=torch.int8), torch.ones(side))
    sums = multiply(torch.full((side, side), _ZERO_CODE + _TOP_CODE, dtype=torch.uint8))
    return _TOP_CODE if (sums == side * _TOP_CODE**2).all() else _TOP_CODE // 2


def softmax(logits: Tensor) -> Tensor:
    """In place, over the last dimension of a contiguous bf16 tensor."""
    cpu_kernels.softmax(logits.view(torch.uint16).flatten(0, -2).numpy())
    return logits


def _quantize(x: Tensor, zero: int, top: int) -> tuple[Tensor, Tensor]:
    """Returns 8-bit codes and a step for each row, since a few tokens are far larger than most."""
    rows = x.flatten(0, -2).contiguous().numpy()
    codes, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    cpu_kernels.quantize(rows, codes, steps, zero, top)
    return torch.from_numpy(codes), torch.from_numpy(steps)
