"""Layers whose products are in 8 bits, on the CPU. What goes in and comes out is float32."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shotsift.models import cpu_kernels
from shotsift.models.quantizing import CHUNK, ROTATION_GAIN, Limits, quantize

Transform = Callable[[Tensor], Tensor]

ZERO_CODE = 128


class Multiplier(NamedTuple):
    """A way to multiply codes, and the codes that it can take."""

    # Takes int8 weights (columns, channels) and each column's scale. What it gives maps uint8 codes
    # (rows, channels) to contiguous float32 (rows, columns).
    product: Callable[[Tensor, Tensor], Transform]
    inputs: Limits = Limits(ZERO_CODE, 127)
    weights: Limits = Limits(0, 127)


def linear(
    multiplier: Multiplier, weight: Tensor, bias: Tensor, gelu: bool, balance: Tensor | None = None
) -> Transform:
    """`balance` has the mean and the spread of each input channel, as (2, channels).

    Taking them out of the inputs and into the weights leaves the result as it is, but rounding
    harms it less (SmoothQuant: Xiao et al., 2023).
    """
    channels = weight.shape[1]
    zeros = np.zeros(channels + -channels % CHUNK, np.float32)
    mean, spread = zeros.copy(), zeros + 1
    if balance is not None:
        mean[:channels], spread[:channels] = balance.numpy()
        bias = torch.addmv(bias, weight, balance[0].float())
    weights, steps = quantize(weight.numpy(), zeros, spread, multiplier.weights)
    multiply = multiplier.product(
        torch.from_numpy(weights).view(torch.int8), torch.from_numpy(steps / ROTATION_GAIN**2)
    )
    biases, scale = bias.numpy().copy(), np.reciprocal(spread)

    def apply(x: Tensor) -> Tensor:
        codes, steps = quantize(x.flatten(0, -2).numpy(), mean, scale, multiplier.inputs)
        products = multiply(torch.from_numpy(codes))
        cpu_kernels.rescale(products.numpy(), steps, biases, gelu)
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
