"""Layers whose 8-bit products a library makes, on the CPU. They take and give float32."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shotsift.models import cpu_kernels

Transform = Callable[[Tensor], Tensor]
# Takes int8 weights (columns, channels) and each column's scale. What it gives maps uint8 codes
# (rows, channels), which are centred on ZERO_CODE, to float32 (rows, columns).
Product = Callable[[Tensor, Tensor], Transform]

ZERO_CODE, _TOP_CODE = 128, 127


def linear(product: Product, weight: Tensor, bias: Tensor, gelu: bool) -> Transform:
    if padding := -weight.shape[1] % cpu_kernels.ROTATED_CHANNELS:
        wider = linear(product, functional.pad(weight, (0, padding)), bias, gelu)
        return lambda x: wider(functional.pad(x, (0, padding)))
    weight_codes, weight_steps = _quantize(weight, 0)
    multiply = product(weight_codes.view(torch.int8), weight_steps / cpu_kernels.ROTATION_GAIN**2)
    biases = bias.numpy().copy()

    def apply(x: Tensor) -> Tensor:
        codes, steps = _quantize(x, ZERO_CODE)
        products = multiply(codes)
        cpu_kernels.rescale(products.numpy(), steps.numpy(), biases, gelu)
        return products.view(*x.shape[:-1], -1)

    return apply


def onednn_product(weights: Tensor, scales: Tensor) -> Transform:
    """Its sums overflow on x86 without VNNI, which adds pairs of products in 16 bits."""
    packed = torch.ops.onednn.qlinear_prepack(weights, None)
    fixed = (packed, scales, torch.zeros(len(weights), dtype=torch.long), None)
    return lambda codes: torch.ops.onednn.qlinear_pointwise(
        codes, 1.0, ZERO_CODE, *fixed, 1.0, 0, torch.float32, "none", [], ""
    )


def softmax(logits: Tensor) -> Tensor:
    """In place, over the last dimension of a contiguous bf16 tensor."""
    cpu_kernels.softmax(logits.view(torch.uint16).flatten(0, -2).numpy())
    return logits


def _quantize(x: Tensor, zero: int) -> tuple[Tensor, Tensor]:
    """Returns 8-bit codes and a step for each row, since a few tokens are far larger than most."""
    rows = x.flatten(0, -2).contiguous().numpy()
    codes, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    cpu_kernels.quantize(rows, codes, steps, zero, _TOP_CODE)
    return torch.from_numpy(codes), torch.from_numpy(steps)
