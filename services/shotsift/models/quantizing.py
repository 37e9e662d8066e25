"""Rounds the rows of a product's factors to 8-bit codes, with a step for each row or group.

A few channels are far larger than the rest and would take all the bits. A Hadamard rotation spreads
each over a chunk of 256, and cancels in the product of two rotated rows.
"""

import math
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy import float32

from shotsift.core.arrays import Bytes, Floats
from shotsift.core.compiling import compiled
from shotsift.models.sharing import PRODUCTS_A_VALUE, share_out
from shotsift.models.simd import LANES, ROUNDER, Vector, Vectors, largest, raise_to, vectorized

# The rotation lengthens every row by this factor.
ROTATION_GAIN = 16
CHUNK = ROTATION_GAIN**2
_GROUP = 32
# Rounding lengthens a group by at most half the root of 32.
_ROUNDING = 3


class Limits(NamedTuple):
    """Codes lie within `top` of `zero`, and no group of them is longer than `length`.

    A chunk has 8 groups of 32 codes, which take its channels in turns, two at a time. A group's
    step is its row's step times a whole number, its grade. The squares of a row's grades add up to
    at most `grade_squares`. If that is 0, every grade is 1.
    """

    zero: int
    top: int
    length: int = 1 << 20
    grade_squares: int = 0


class Rounded(NamedTuple):
    codes: Bytes
    steps: Floats
    # As (rows, chunks * LANES): a chunk's groups in order, each of them twice.
    grades: Bytes


def quantize(rows: Floats, shift: Floats, scale: Floats, limits: Limits) -> Rounded:
    """Rounds `(rows - shift) * scale`, in a width of whole chunks."""
    if padding := -rows.shape[1] % CHUNK:
        rows = np.pad(rows, ((0, 0), (0, padding)))
    count, width = rows.shape
    if not width == len(shift) == len(scale):
        raise ValueError(f"rows of {width} channels do not fit a layer of {len(shift)}")
    grades = np.empty((count, width // CHUNK * LANES), np.uint8)
    out = Rounded(np.empty(rows.shape, np.uint8), np.empty(count, float32), grades)
    top_grade = max(1, math.isqrt(limits.grade_squares * _GROUP // width))
    zero, top, length = map(float32, (limits.zero, limits.top, limits.length - _ROUNDING))
    bounds = zero, top, length, float32(top_grade)
    work = partial(_quantize, np.ascontiguousarray(rows), shift, scale, *out, *bounds)
    share_out(work, count, PRODUCTS_A_VALUE * rows.size)
    return out


@compiled
def _quantize(
    rows: Floats, shift: Floats, scale: Floats, codes: Bytes, steps: Floats, grades: Bytes,
    zero: float32, top: float32, length: float32, top_grade: float32, first: int, end: int,
) -> None:  # fmt: skip
    width, chunks = rows.shape[1], rows.shape[1] // CHUNK
    row, least_steps = np.empty(width, float32), np.empty(chunks * LANES, float32)
    lanes, offset = np.empty(LANES, float32), zero + float32(ROUNDER)
    for number in range(first, end):
        lanes[:] = 1e-18
        for chunk in range(chunks):
            _rotate(rows, number * width + chunk * CHUNK, shift, scale, row, chunk * CHUNK)
            _measure(row, chunk * CHUNK, top, length, least_steps, chunk * LANES)
            raise_to(lanes, least_steps, chunk * LANES)
        steps[number] = step = largest(lanes) / top_grade
        for chunk in range(chunks):
            place = (number * chunks + chunk) * LANES
            _grade(least_steps, chunk * LANES, step, top_grade, grades, place)
            start = number * width + chunk * CHUNK
            _round(row, chunk * CHUNK, step, grades, place, offset, codes, start)


@vectorized
def _rotate(
    rows: Vectors, start: Any, shift: Vectors, scale: Vectors, row: Vectors, at: Any
) -> None:
    """Rotates a chunk into `row`."""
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

    for number, value in enumerate(mixed(0, CHUNK // LANES)):
        target[number] = value


def _mixed_lanes(value: Vector) -> Vector:
    for bit in (1, 2, 4, 8):
        signs = [-1.0 if lane & bit else 1.0 for lane in range(LANES)]
        value = value * signs + value.permuted(lane ^ bit for lane in range(LANES))
    return value


@vectorized
def _measure(row: Vectors, at: Any, top: Vector, length: Vector, steps: Vectors, to: Any) -> None:
    """Writes the least step that keeps each group of a chunk within the limits."""
    values = [row.after(at)[number] for number in range(CHUNK // LANES)]
    partners = [lane ^ 1 for lane in range(LANES)]
    peaks = reduce(Vector.maximum, map(abs, values))
    squares = reduce(Vector.__add__, (value * value for value in values))
    peaks, squares = peaks.maximum(peaks.permuted(partners)), squares + squares.permuted(partners)
    steps.after(to)[0] = (peaks / top).maximum(squares.sqrt() / length)


@vectorized
def _grade(steps: Vectors, at: Any, step: Vector, top: Vector, grades: Vectors, to: Any) -> None:
    grades.after(to)[0] = (steps.after(at)[0] / step + 0.5).minimum(top).maximum(1) + ROUNDER


@vectorized
def _round(
    row: Vectors, at: Any, step: Vector, grades: Vectors, place: Any, offset: Vector,
    codes: Vectors, start: Any,
) -> None:  # fmt: skip
    scale = row.constant(1) / (step * grades.after(place)[0])
    for number in range(CHUNK // LANES):
        codes.after(start)[number] = row.after(at)[number] * scale + offset
