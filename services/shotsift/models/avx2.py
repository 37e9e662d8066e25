"""8-bit products for x86 without VNNI, which are added in 16 bits.

oneDNN widens every pair of products to 32 bits, which doubles the multiplications. Here 32
products are added first. `quantizing.py` keeps each such group of codes short enough that, by the
Cauchy-Schwarz inequality, no sum can overflow. After its rotation, few groups are longer.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes, Floats
from shotsift.core.compiling import compiled
from shotsift.models.avx2_tile import (
    BLOCK_BYTES,
    COLUMNS,
    LINES,
    PREFETCHED_BYTES,
    ROWS,
    add_block,
)
from shotsift.models.cpu_kernels import apply_gelu
from shotsift.models.int8 import Multiplier, Multiply
from shotsift.models.quantizing import CHUNK, Limits
from shotsift.models.sharing import share_out
from shotsift.models.simd import Vector, Vectors, aligned, vectorized

Fours = NDArray[np.int32]

# The lengths' product is below 2**15, and so is a pair of products with the inputs' zero in it.
# That zero makes inputs unsigned. Sums start from minus what it adds, and may wrap on their way.
_ZERO = 90
_INPUTS, _WEIGHTS = Limits(_ZERO, 90, 181), Limits(0, 91, 181)
_BLOCKS_A_CHUNK = CHUNK // (4 * LINES)
# So many bytes of inputs stay in a core's cache while the weights pass by.
_BAND_BYTES = 220_000


def _prepare(weights: Bytes, scales: Floats, biases: Floats, gelu: bool) -> Multiply:
    columns, channels = weights.shape
    shape = columns // COLUMNS, channels // (4 * LINES), LINES + 1, COLUMNS
    panels = aligned(shape, np.int32)
    _lay_out(weights.view(np.int32), panels)

    def multiply(codes: Bytes, steps: Floats) -> Floats:
        out = aligned((len(codes), columns), np.float32)
        work = partial(_multiply, codes.view(np.int32), steps, panels, scales, biases, gelu, out)
        share_out(work, len(panels), max(len(codes), ROWS) * columns * channels)
        return out

    return multiply


MULTIPLIER = Multiplier(_prepare, _INPUTS, _WEIGHTS)


@compiled
def _interleave(fours: Fours, first_row: int, tile: Fours) -> None:
    """Fills a tile (blocks, lines, rows) with codes, four to an item, in the order of their use."""
    for place in range(tile.shape[2]):
        row = fours[min(first_row + place, len(fours) - 1)]
        for block in range(len(tile)):
            first = block // _BLOCKS_A_CHUNK * (CHUNK // 4) + block % _BLOCKS_A_CHUNK
            for line in range(LINES):
                tile[block, line, place] = row[np.uintp(first + _BLOCKS_A_CHUNK * line)]


@compiled
def _lay_out(fours: Fours, panels: Fours) -> None:
    pairs = panels.view(np.int16)
    for panel in range(len(panels)):
        _interleave(fours, panel * COLUMNS, panels[panel])
        for block in range(panels.shape[1]):
            for i in range(2 * COLUMNS):
                total = np.int16(0)
                for line in range(LINES):
                    pair = pairs[panel, block, line, i]
                    total = np.int16(total + np.int8(pair) + (pair >> 8))
                pairs[panel, block, LINES, i] = -_ZERO * total


@compiled
def _multiply(
    fours: Fours, steps: Floats, panels: Fours, scales: Floats, biases: Floats, gelu: bool,
    out: Floats, first: int, end: int,
) -> None:  # fmt: skip
    """Fills the columns of `out` that belong to these panels of weights."""
    rows, blocks, bands = len(fours), panels.shape[1], 1 + fours.nbytes // _BAND_BYTES
    tiles = np.empty((1 + rows // (bands * ROWS), blocks, LINES, ROWS), np.int32)
    totals = np.zeros((ROWS, COLUMNS), np.int32)
    for band_top in range(0, rows, len(tiles) * ROWS):
        tops = range(band_top, min(band_top + len(tiles) * ROWS, rows), ROWS)
        for tile, top in enumerate(tops):
            _interleave(fours, top, tiles[tile])
        for panel in range(first, end):
            for tile, top in enumerate(tops):
                codes = np.intp(tiles.ctypes.data) + tile * tiles.strides[0]
                weights = np.intp(panels.ctypes.data) + panel * panels.strides[0]
                # Each tile fetches part of the next panel, so memory works while the core does.
                ahead = panels.strides[0] + tile * PREFETCHED_BYTES % BLOCK_BYTES
                for _ in range(blocks):
                    add_block(codes, weights, np.intp(totals.ctypes.data), weights + ahead)
                    codes, weights = codes + tiles.strides[1], weights + BLOCK_BYTES
                for row in range(min(ROWS, rows - top)):
                    column, step = panel * COLUMNS, steps[top + row]
                    to = (top + row) * out.shape[1] + column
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
