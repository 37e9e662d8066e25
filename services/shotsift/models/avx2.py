"""8-bit products for x86 without VNNI, which are added in 16 bits.

oneDNN widens every pair of products to 32 bits, which doubles the multiplications. Here 32
products are added first. `quantizing.py` keeps each such group of codes short enough that, by the
Cauchy-Schwarz inequality, no sum can overflow. Each group has a step of its own, so that it
uses all of that length.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled
from shotsift.models.avx2_tile import (
    BLOCK_BYTES,
    COLUMNS,
    LINES,
    PREFETCHED_BYTES,
    ROWS,
    add_block,
    prefetch_results,
)
from shotsift.models.cpu_kernels import apply_gelu
from shotsift.models.int8 import Multiplier, Multiply
from shotsift.models.quantizing import CHUNK, Limits, Rounded
from shotsift.models.sharing import PRODUCTS_A_VALUE, share_out
from shotsift.models.simd import Vector, Vectors, aligned, vectorized

Fours = NDArray[np.int32]

# The lengths' product is below 2**15, and so is a pair of products with the inputs' zero in it.
# That zero makes inputs unsigned. Sums start from minus what it adds, and may wrap on their way.
_ZERO = 90
# A row's sums of 16 bits, each times two grades, add up in 32.
_INPUTS, _WEIGHTS = Limits(_ZERO, 90, 181, 2**16), Limits(0, 91, 181, 2**16)
_BLOCKS_A_CHUNK = CHUNK // (4 * LINES)
# So many bytes of inputs stay in a core's cache while the weights pass by.
_BAND_BYTES = 220_000


def _prepare(weights: Rounded, biases: Floats, gelu: bool) -> Multiply:
    (columns, channels), scales = weights.codes.shape, weights.steps
    panels = aligned((columns // COLUMNS, channels // (4 * LINES), LINES + 2, COLUMNS), np.int32)
    lay_out = partial(_lay_out, weights.codes.view(np.int32), weights.grades.view(np.int32), panels)
    share_out(lay_out, len(panels), PRODUCTS_A_VALUE * panels.size)

    def multiply(inputs: Rounded) -> Floats:
        out = aligned((len(inputs.codes), columns), np.float32)
        given = inputs.codes.view(np.int32), inputs.grades.view(np.int32), inputs.steps
        work = partial(_multiply, *given, panels, scales, biases, gelu, out)
        share_out(work, len(panels), max(len(out), ROWS) * columns * channels)
        return out

    return multiply


MULTIPLIER = Multiplier(_prepare, _INPUTS, _WEIGHTS)


@compiled
def _interleave(fours: Fours, grades: Fours, first_row: int, tile: Fours) -> None:
    """Fills a tile (blocks, lines, rows) with codes, four to an item, in the order of their use.

    The line after a block's codes has its two grades.
    """
    for place in range(tile.shape[2]):
        number = min(first_row + place, len(fours) - 1)
        row = fours[number]
        for block in range(len(tile)):
            first = block // _BLOCKS_A_CHUNK * (CHUNK // 4) + block % _BLOCKS_A_CHUNK
            for line in range(LINES):
                tile[block, line, place] = row[np.uintp(first + _BLOCKS_A_CHUNK * line)]
            tile[block, LINES, place] = grades[number, block] & 0x00FF00FF


@compiled
def _lay_out(fours: Fours, grades: Fours, panels: Fours, first: int, end: int) -> None:
    pairs = panels.view(np.int16)
    for panel in range(first, end):
        _interleave(fours, grades, panel * COLUMNS, panels[panel])
        for block in range(panels.shape[1]):
            for i in range(2 * COLUMNS):
                total = np.int16(0)
                for line in range(LINES):
                    pair = pairs[panel, block, line, i]
                    total = np.int16(total + np.int8(pair) + (pair >> 8))
                pairs[panel, block, LINES + 1, i] = -_ZERO * total


@compiled
def _multiply(
    fours: Fours, grades: Fours, steps: Floats, panels: Fours, scales: Floats, biases: Floats,
    gelu: bool, out: Floats, first: int, end: int,
) -> None:  # fmt: skip
    """Fills the columns of `out` that belong to these panels of weights."""
    rows, blocks, bands = len(fours), panels.shape[1], 1 + fours.nbytes // _BAND_BYTES
    tiles = np.empty((1 + rows // (bands * ROWS), blocks, LINES + 1, ROWS), np.int32)
    totals = np.zeros((ROWS, COLUMNS), np.int32)
    for band_top in range(0, rows, len(tiles) * ROWS):
        tops = range(band_top, min(band_top + len(tiles) * ROWS, rows), ROWS)
        for tile, top in enumerate(tops):
            _interleave(fours, grades, top, tiles[tile])
        for panel in range(first, end):
            for tile, top in enumerate(tops):
                codes = np.intp(tiles.ctypes.data) + tile * tiles.strides[0]
                weights = np.intp(panels.ctypes.data) + panel * panels.strides[0]
                # Each tile fetches part of the next panel, so memory works while the core does.
                ahead = panels.strides[0] + tile * PREFETCHED_BYTES % BLOCK_BYTES
                corner = top * out.shape[1] + panel * COLUMNS
                prefetch_results(np.intp(out.ctypes.data) + 4 * corner, out.strides[0])
                for _ in range(blocks):
                    add_block(codes, weights, np.intp(totals.ctypes.data), weights + ahead)
                    codes, weights = codes + tiles.strides[1], weights + BLOCK_BYTES
                for row in range(min(ROWS, rows - top)):
                    column, step = panel * COLUMNS, steps[top + row]
                    to = corner + row * out.shape[1]
                    _rescale(totals, row * COLUMNS, step, scales, biases, column, out, to)
                    if gelu:
                        apply_gelu(out, to)
                _clear(totals)


@vectorized
def _rescale(
    totals: Vectors, at: Any, step: Vector, scales: Vectors, biases: Vectors, column: Any,
    out: Vectors, to: Any,
) -> None:  # fmt: skip
    scale, bias = step * scales.after(column)[0], biases.after(column)[0]
    out.after(to)[0] = totals.after(at)[0] * scale + bias


@vectorized
def _clear(totals: Vectors) -> None:
    for row in range(ROWS):
        totals[row] = totals.constant(0)
