"""Layers whose products are in 16 bits, for x86 without bf16. They take and give float32.

They are for the few steps that 8 bits would harm. Beside fp32 they read half the bytes, and make
twice the products in an instruction.
"""

from functools import partial

import numpy as np
import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled
from shotsift.models.avx2_tile import COLUMNS, ROWS, multiply_words_and_prefetch
from shotsift.models.int8 import Transform
from shotsift.models.sharing import PRODUCTS_A_VALUE, share_out
from shotsift.models.simd import aligned

Pairs = NDArray[np.int32]

# Every row of codes has this length. So a code fits in 16 bits, and by the Cauchy-Schwarz
# inequality a sum of products fits in 32.
_LENGTH = 32_000


def linear(weight: Tensor, bias: Tensor, gelu: bool) -> Transform:
    columns, channels = weight.shape
    # The kernel takes two pairs of channels at a time.
    lines, count = -(-channels // 4) * 2, -(-columns // COLUMNS)
    panels, scales = aligned((count, lines, COLUMNS), np.int32), np.empty(count * COLUMNS, float32)
    work = partial(_lay_out, weight.contiguous().numpy(), panels, scales)
    share_out(work, count, PRODUCTS_A_VALUE * weight.numel())
    biases = np.pad(bias.numpy(), (0, len(scales) - columns))

    def apply(x: Tensor) -> Tensor:
        if x.shape[-1] != channels:
            raise ValueError(f"rows of {x.shape[-1]} channels do not fit a layer of {channels}")
        rows = x.contiguous().numpy().reshape(-1, channels)
        padded = len(rows) + -len(rows) % ROWS
        pairs, steps = np.empty((padded, lines), np.int32), np.empty(padded, float32)
        _round(rows, pairs, steps)
        out = aligned((padded, len(scales)), float32)
        work = partial(_multiply, pairs, steps, panels, scales, biases, out)
        share_out(work, count, 2 * padded * columns * channels)
        y = torch.from_numpy(out[: len(rows), :columns]).contiguous().view(*x.shape[:-1], columns)
        return functional.gelu(y, approximate="tanh") if gelu else y

    return apply


@compiled
def _round(rows: Floats, pairs: Pairs, steps: Floats) -> None:
    """Writes each row's codes and step. What `pairs` has beyond the rows becomes zero."""
    pairs[:], steps[:] = 0, 0
    codes = pairs.view(np.int16)
    for number in range(len(rows)):
        row, rounded, squares = rows[number], codes[number], float32(0)
        for i in range(len(row)):
            squares += row[i] * row[i]
        steps[number] = np.sqrt(squares) / float32(_LENGTH) + float32(1e-20)
        scale = float32(1) / steps[number]
        for i in range(len(row)):
            rounded[i] = np.int32(np.rint(row[i] * scale))


@compiled
def _lay_out(weight: Floats, panels: Pairs, scales: Floats, first: int, end: int) -> None:
    pairs = np.empty((COLUMNS, panels.shape[1]), np.int32)
    for panel in range(first, end):
        some = slice(panel * COLUMNS, (panel + 1) * COLUMNS)
        _round(weight[some], pairs, scales[some])
        for line in range(panels.shape[1]):
            for column in range(COLUMNS):
                panels[panel, line, column] = pairs[column, line]


@compiled
def _multiply(
    pairs: Pairs, steps: Floats, panels: Pairs, scales: Floats, biases: Floats, out: Floats,
    first: int, end: int,
) -> None:  # fmt: skip
    """Fills the columns of `out` that belong to these panels of weights."""
    row_bytes, panel_bytes, lines = pairs.strides[0], panels.strides[0], panels.shape[1]
    for panel in range(first, end):
        weights, left = np.intp(panels.ctypes.data) + panel * panel_bytes, panel * COLUMNS
        for tile, top in enumerate(range(0, len(pairs), ROWS)):
            codes = np.intp(pairs.ctypes.data) + top * row_bytes
            target = np.intp(out.ctypes.data) + top * out.strides[0] + 4 * left
            # Each tile fetches half of the next panel, so memory works while the core does.
            ahead = weights + panel_bytes + tile % 2 * panel_bytes // 2
            multiply_words_and_prefetch(
                codes, weights, target, row_bytes, out.strides[0], lines, ahead
            )
    some = slice(first * COLUMNS, end * COLUMNS)
    some_scales, some_biases = scales[some], biases[some]
    for number in range(len(out)):
        row, step = out[number][some], steps[number]
        for i in range(len(row)):
            row[i] = row[i] * step * some_scales[i] + some_biases[i]
