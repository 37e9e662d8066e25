"""Compiled loops for the steps around 8-bit products, which torch would do in many passes.

They are written so that LLVM vectorizes them: float32 throughout, and no calls into libm.
"""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes, Floats
from shotsift.core.compiling import compiled

# `quantize` lengthens every row by this factor.
ROTATION_GAIN = 16
ROTATED_CHANNELS = ROTATION_GAIN**2


@compiled
def quantize(rows: Floats, codes: Bytes, steps: Floats, zero: int, top: int) -> None:
    """Rotates each row, whose width is a multiple of 256, and rounds it to `zero` ± `top`.

    A few channels are far larger than the rest and would take all the bits. A Hadamard rotation
    spreads each over 256, and cancels in the product of two rotated rows. It needs no calibration.
    """
    width = rows.shape[1]
    spare, row = np.empty(width, float32), np.empty(width, float32)
    for number in range(len(rows)):
        step = rotate(rows[number], row, spare) / float32(top) + float32(1e-20)
        steps[number], scale, out = step, float32(1) / step, codes[number]
        for i in range(width):
            out[i] = np.int32(np.rint(row[i] * scale)) + zero


@compiled
def rotate(source: Floats, target: Floats, spare: Floats) -> float32:
    """Writes a row's rotation to `target`, and gives the largest magnitude there."""
    _mix_fours(source, spare)
    _mix_fours(spare, target)
    _mix_fours(target, spare)
    _mix_fours(spare, target)
    # Magnitudes sort as their bits do, and a maximum of integers vectorizes.
    bits, peak = target.view(np.int32), np.int32(1 << 23)
    for i in range(len(bits)):
        peak = max(peak, np.int32(bits[i] & 0x7FFFFFFF))
    return np.int32(peak).view(float32)


@compiled
def _mix_fours(source: Floats, target: Floats) -> None:
    """Does two stages of the fast Hadamard transform, in a form that is the same at every stage."""
    quarter = len(source) // 4
    first, second = target[:quarter], target[quarter:]
    third, fourth = target[2 * quarter :], target[3 * quarter :]
    for i in range(quarter):
        a, b, c, d = source[4 * i], source[4 * i + 1], source[4 * i + 2], source[4 * i + 3]
        first[i], second[i] = (a + b) + (c + d), (a - b) + (c - d)
        third[i], fourth[i] = (a + b) - (c + d), (a - b) - (c - d)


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
