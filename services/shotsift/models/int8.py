"""Layers whose products are in 8 bits, on the CPU. What goes in and comes out is float32."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.models import cpu_kernels
from shotsift.models.quantizing import CHUNK, ROTATION_GAIN, Limits, Rounded, quantize
from shotsift.models.sharing import PRODUCTS_A_VALUE, share_out
from shotsift.models.simd import LANES

Transform = Callable[[Tensor], Tensor]
# Maps inputs (rows, channels) to a layer's output (rows, columns).
Multiply = Callable[[Rounded], Floats]

ZERO_CODE = 128


class Multiplier(NamedTuple):
    """A way to multiply codes, and the codes that it can take."""

    # Takes weights (columns, channels), their biases, and whether GELU follows. The columns are
    # whole vectors.
    prepare: Callable[[Rounded, Floats, bool], Multiply]
    inputs: Limits = Limits(ZERO_CODE, 127)
    weights: Limits = Limits(0, 127)


def linear(
    multiplier: Multiplier, weight: Tensor, bias: Tensor, gelu: bool, balance: Tensor | None = None
) -> Transform:
    """`balance` has the mean and the spread of each input channel, as (2, channels).

    Taking them out of the inputs and into the weights leaves the result as it is, but rounding
    harms it less (SmoothQuant: Xiao et al., 2023).
    """
    columns, channels = weight.shape
    zeros = np.zeros(channels + -channels % CHUNK, np.float32)
    mean, spread = zeros.copy(), zeros + 1
    if balance is not None:
        mean[:channels], spread[:channels] = balance.numpy()
        bias = torch.addmv(bias, weight, balance[0].float())
    codes, steps, grades = quantize(weight.numpy(), zeros, spread, multiplier.weights)
    scale, spare = np.reciprocal(spread), (0, -columns % LANES)
    if any(spare):
        codes, grades = (np.pad(part, (spare, (0, 0))) for part in (codes, grades))
    weights = Rounded(codes, np.pad(steps / ROTATION_GAIN**2, spare), grades)
    multiply = multiplier.prepare(weights, np.pad(bias.numpy(), spare), gelu)

    def apply(x: Tensor) -> Tensor:
        rows = x.numpy().reshape(-1, x.shape[-1])
        out = multiply(quantize(rows, mean, scale, multiplier.inputs))[:, :columns]
        return torch.from_numpy(np.ascontiguousarray(out).reshape(*x.shape[:-1], columns))

    return apply


def from_library(product: Callable[[Tensor, Tensor], Transform]) -> Multiplier:
    """`product` takes int8 weights and each column's scale, and maps codes to float32."""

    def prepare(weights: Rounded, biases: Floats, gelu: bool) -> Multiply:
        codes, scales = torch.from_numpy(weights.codes), torch.from_numpy(weights.steps)
        library = product(codes.view(torch.int8), scales)

        def multiply(inputs: Rounded) -> Floats:
            out: Floats = library(torch.from_numpy(inputs.codes)).contiguous().numpy()
            work = partial(cpu_kernels.rescale, out, inputs.steps, biases, gelu)
            share_out(work, len(out), PRODUCTS_A_VALUE * out.size)
            return out

        return multiply

    return Multiplier(prepare)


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


def add_and_norm(x: Tensor, other: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    """Adds `other` to `x` in place, and returns the layer norm of the sum."""
    normed = torch.empty_like(x)
    rows, more, out = (each.view(-1, len(weight)).numpy() for each in (x, other, normed))
    parameters = weight.numpy(), bias.numpy(), np.float32(epsilon)
    work = partial(cpu_kernels.add_and_norm, rows, more, *parameters, out)
    share_out(work, len(rows), PRODUCTS_A_VALUE * rows.size)
    return normed


def pool_patches(products: Tensor, bars: Tensor) -> Tensor:
    """Averages the best two over patches of `products - bars`, which is (n, patches, concepts)."""
    pooled = torch.empty(len(products), products.shape[2])
    for frame in zip(products.numpy(), bars.flatten(1).numpy(), pooled.numpy(), strict=True):
        cpu_kernels.mean_of_best_two(*frame)
    return pooled
