"""Rounds the rows of a product's factors to 8-bit codes, with a step for each row.

A few channels are far larger than the rest and would take all the bits. A Hadamard rotation spreads
each over a chunk of 256, and cancels in the product of two rotated rows.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from shotsift.core.arrays import Bytes, Floats
from shotsift.core.compiling import compiled
from shotsift.models.sharing import PRODUCTS_A_VALUE, share_out
from shotsift.models.simd import LANES, ROUNDER, Vector, Vectors, vectorized

# The rotation lengthens every row by this factor.
ROTATION_GAIN = 16
CHUNK = ROTATION_GAIN**2
# Rounding lengthens a group by at most half the root of 32.
_ROUNDING = 3


class Limits(NamedTuple):
    """Codes lie within `top` of `zero`, and no group of them is longer than `length`.

    A chunk has 8 groups of 32 codes, which take its channels in turns, two at a time.
    """

    zero: int
    top: int
    length: int = 1 << 20


def quantize(rows: Floats, shift: Floats, scale: Floats, limits: Limits) -> tuple[Bytes, Floats]:
    """Gives the codes and steps of `(rows - shift) * scale`, in a width of whole chunks."""
    if padding := -rows.shape[1] % CHUNK:
        rows = np.pad(rows, ((0, 0), (0, padding)))
    if not rows.shape[1] == len(shift) == len(scale):
        raise ValueError(f"rows of {rows.shape[1]} channels do not fit a layer of {len(shift)}")
    codes, steps = np.empty(rows.shape, np.uint8), np.empty(len(rows), float32)
    work = partial(_quantize, np.ascontiguousarray(rows), shift, scale, codes, steps, *limits)
    share_out(work, len(rows), PRODUCTS_A_VALUE * rows.size)
    return codes, steps


@compiled
def _quantize(
    rows: Floats,
    shift: Floats,
    scale: Floats,
    codes: Bytes,
    steps: Floats,
    zero: int,
    top: int,
    length: int,
    first: int,
    end: int,
) -> None:
    width = rows.shape[1]
    row, peaks = np.empty(width, float32), np.empty((2, LANES), float32)
    for number in range(first, end):
        peaks[:] = 0
        for at in range(0, width, CHUNK):
            _rotate(rows, number * width + at, shift, scale, row, at, peaks)
        largest, longest = float32(0), float32(0)
        for lane in range(LANES):
            largest, longest = max(largest, peaks[0, lane]), max(longest, peaks[1, lane])
        step = max(largest / float32(top), np.sqrt(longest) / float32(length - _ROUNDING))
        steps[number] = step = step + float32(1e-20)
        for at in range(0, width, CHUNK):
            _round(row, at, float32(1) / step, float32(ROUNDER + zero), codes, number * width + at)


@vectorized
def _rotate(
    rows: Vectors, start: Any, shift: Vectors, scale: Vectors, row: Vectors, at: Any, peaks: Vectors
) -> None:
    """Rotates a chunk into `row`. `peaks` keeps the largest magnitudes and squared lengths."""
    source, shift, scale, target = (
        rows.after(start),
        shift.after(at),
        scale.after(at),
        row.after(at),
    )

    def mixed(first: int, count: int) -> list[Vector]:
        if count == 1:
            return [_mixed_lanes((source[first] - shift[first]) * scale[first])]
        pairs = [*zip(mixed(first, count // 2), mixed(first + count // 2, count // 2), strict=True)]
        return [a + b for a, b in pairs] + [a - b for a, b in pairs]

    values = mixed(0, CHUNK // LANES)
    largest, squares = peaks[0], values[0] * values[0]
    for number, value in enumerate(values):
        target[number], largest = value, largest.maximum(abs(value))
        squares = squares + value * value if number else squares
    peaks[0] = largest
    peaks[1] = peaks[1].maximum(squares + squares.permuted(lane ^ 1 for lane in range(LANES)))


def _mixed_lanes(value: Vector) -> Vector:
    for bit in (1, 2, 4, 8):
        signs = [-1.0 if lane & bit else 1.0 for lane in range(LANES)]
        value = value * signs + value.permuted(lane ^ bit for lane in range(LANES))
    return value


@vectorized
def _round(row: Vectors, at: Any, scale: Vector, zero: Vector, codes: Vectors, start: Any) -> None:
    source, target = row.after(at), codes.after(start)
    for number in range(CHUNK // LANES):
        target[number] = source[number] * scale + zero
