"""Compiled loops for the steps around 8-bit products, which torch would do in many passes.

They are written so that LLVM vectorizes them: float32 throughout, and no calls into libm.
"""

from typing import Any

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled
from shotsift.models.simd import LANES, Vector, Vectors, vectorized


@compiled
def rescale(
    products: Floats, steps: Floats, biases: Floats, gelu: bool, first: int, end: int
) -> None:
    """Turns these rows of products into a layer's output, in place. They are whole vectors."""
    width = products.shape[1]
    for row in range(first, end):
        for column in range(0, width, LANES):
            _rescale(products, row * width + column, steps[row], biases, column)
            if gelu:
                apply_gelu(products, row * width + column)


@vectorized
def _rescale(products: Vectors, at: Any, step: Vector, biases: Vectors, column: Any) -> None:
    products.after(at)[0] = products.after(at)[0] * step + biases.after(column)[0]


@vectorized
def apply_gelu(values: Vectors, at: Any) -> None:
    """Changes one vector in place. This is the tanh form, as x times a sigmoid."""
    x = values.after(at)[0]
    powers = x * (x * x * -0.10294324 - 2.3022082)
    values.after(at)[0] = x / (powers.maximum(-60).minimum(60).exp2() + 1)


@compiled
def add_and_norm(
    x: Floats, other: Floats, gains: Floats, biases: Floats, epsilon: float32, out: Floats,
    first: int, end: int,
) -> None:  # fmt: skip
    """Adds these rows of `other` to `x`, and writes the layer norm of the sums."""
    width = x.shape[1]
    for number in range(first, end):
        row, more, normed = x[number], other[number], out[number]
        total = squares = float32(0)
        for i in range(width):
            row[i] += more[i]
            total += row[i]
        mean = total / float32(width)
        for i in range(width):
            squares += (row[i] - mean) * (row[i] - mean)
        scale = float32(1) / np.sqrt(squares / float32(width) + epsilon)
        for i in range(width):
            normed[i] = (row[i] - mean) * scale * gains[i] + biases[i]


@compiled
def mean_of_best_two(products: Floats, bars: Floats, out: Floats) -> None:
    best, second = np.full(len(out), float32(-1e30)), np.full(len(out), float32(-1e30))
    for patch in range(len(products)):
        row, bar = products[patch], bars[patch]
        for i in range(len(out)):
            score = row[i] - bar
            best[i], second[i] = max(best[i], score), max(second[i], min(best[i], score))
    for i in range(len(out)):
        out[i] = (best[i] + second[i]) / float32(2)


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
