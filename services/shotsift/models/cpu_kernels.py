"""Compiled loops for the steps around 8-bit products, which torch would do in many passes.

They are written so that LLVM vectorizes them: float32 throughout, and no calls into libm.
"""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled


@compiled
def rescale(products: Floats, steps: Floats, bias: Floats, gelu: bool) -> None:
    """Turns the products of quantized rows into a layer's output, in place."""
    for number in range(len(products)):
        row, step = products[number], steps[number]
        if gelu:
            for i in range(len(row)):
                x = row[i] * step + bias[i]
                # The tanh form, as x times a sigmoid.
                row[i] = x / (
                    float32(1) + _exp(x * (float32(-1.5957691) - float32(0.07135482) * x * x))
                )
        else:
            for i in range(len(row)):
                row[i] = row[i] * step + bias[i]


@compiled
def softmax(rows: NDArray[np.uint16]) -> None:
    """Applies softmax in place to rows of bf16 bits, which are the upper half of a float32's."""
    width = rows.shape[1]
    # Padded to whole SIMD vectors: a scalar tail would take as long as all the rest.
    padded = -(-width // 32) * 32
    values = np.empty(padded, float32)
    bits = values.view(np.int32)
    for number in range(len(rows)):
        row = rows[number]
        for i in range(width):
            bits[i] = np.int32(row[i]) << 16
        peak = np.int32(-(1 << 31))
        for i in range(width):
            peak = max(peak, _in_order(bits[i]))
        top, total = np.int32(_in_order(peak)).view(float32), float32(0)
        values[width:] = -1e30
        for i in range(padded):
            values[i] = _exp(values[i] - top)
            total += values[i]
        scale = float32(1) / total
        for i in range(width):
            row[i] = (float32(values[i] * scale).view(np.int32) + 0x8000) >> 16


@compiled
def _in_order(bits: np.int32) -> np.int32:
    """Maps a float's bits to an integer that sorts as the float does, and back."""
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))


@compiled
def _exp(x: float32) -> float32:
    """Approximates exp by a series for its 32nd root, squared five times. It clamps x to ±20."""
    limit = float32(20)
    t = (limit if x > limit else -limit if x < -limit else x) * float32(1 / 32)
    y = float32(1 / 24) + t * float32(1 / 120)
    y = float32(1) + t * (float32(1) + t * (float32(1 / 2) + t * (float32(1 / 6) + t * y)))
    for _ in range(5):
        y *= y
    return y
