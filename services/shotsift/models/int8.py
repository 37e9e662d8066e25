"""Layers whose products are in 8 bits, on the CPU. What goes in and comes out is float32."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from shotsift.models import cpu_kernels

_ZERO_CODE = 128


def linear(weight: Tensor, bias: Tensor, gelu: bool) -> Callable[[Tensor], Tensor]:
    weight_codes, weight_steps = _quantize(weight, 0)
    packed = torch.ops.onednn.qlinear_prepack(weight_codes.view(torch.int8), None)
    scales = weight_steps / cpu_kernels.ROTATION_GAIN**2
    weights = (packed, scales, torch.zeros(len(weight), dtype=torch.long), None)
    biases = bias.numpy().copy()

    def apply(x: Tensor) -> Tensor:
        codes, steps = _quantize(x, _ZERO_CODE)
        products: Tensor = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, _ZERO_CODE, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        cpu_kernels.rescale(products.numpy(), steps.numpy(), biases, gelu)
        return products.view(*x.shape[:-1], -1)

    return apply


def softmax(logits: Tensor) -> Tensor:
    """In place, over the last dimension of a contiguous bf16 tensor."""
    cpu_kernels.softmax(logits.view(torch.uint16).flatten(0, -2).numpy())
    return logits


def _quantize(x: Tensor, zero: int) -> tuple[Tensor, Tensor]:
    """Returns 8-bit codes and a step for each row, since a few tokens are far larger than most."""
    rows = x.flatten(0, -2).contiguous().numpy()
    codes, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), np.float32)
    cpu_kernels.quantize(rows, codes, steps, zero)
    return torch.from_numpy(codes), torch.from_numpy(steps)
