"""8-bit layers for x86 without VNNI, which add their products in 16 bits.

oneDNN widens every pair of products to 32 bits, which doubles the multiplications. Here 32
products are added first. Rounding keeps each such group of codes short enough that, by the
Cauchy-Schwarz inequality, no sum can overflow. After `cpu_kernels.rotate`, few groups are longer.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled
from shotsift.models.avx2_tile import BLOCK, COLUMNS, PREFETCHED_BYTES, ROW_BYTES, ROWS, add_block
from shotsift.models.cpu_kernels import ROTATED_CHANNELS, ROTATION_GAIN, rescale, rotate

Codes = NDArray[np.int8]

# The largest code, and the greatest length of a group. The lengths' product is below 2**15.
INPUT_LIMITS, WEIGHT_LIMITS = (127, 240), (63, 136)
# Rounding lengthens a group by at most half the root of 32.
_ROUNDING = 3
# One factor must be unsigned. Sums start from minus what this adds, and may wrap on their way.
_WEIGHT_ZERO = 64
# Another thread pays off once it has so many weights to pass through a tile.
_BYTES_A_THREAD = 4 << 20
_THREADS = ThreadPoolExecutor(os.cpu_count(), "avx2")


def linear(weight: Tensor, bias: Tensor, gelu: bool) -> Callable[[Tensor], Tensor]:
    """Takes and gives float32."""
    codes, weight_steps = quantize(weight, COLUMNS, *WEIGHT_LIMITS)
    # Four channels of one column lie beside the same four of the next.
    fours = codes.view(np.int32)[..., : BLOCK // 4].swapaxes(2, 3)
    panels = torch.empty(fours.shape, dtype=torch.int32).numpy()  # torch aligns it to cache lines.
    panels[:] = fours
    panels.view(np.int8)[:] += _WEIGHT_ZERO
    width, padding = len(bias), (0, -len(bias) % COLUMNS)
    scales = np.pad(weight_steps, padding).reshape(-1, COLUMNS)
    scales /= ROTATION_GAIN**2
    biases = np.pad(bias.numpy(), padding)

    def apply(x: Tensor) -> Tensor:
        tiles, steps = quantize(x, ROWS, *INPUT_LIMITS)
        out = torch.empty(len(tiles), ROWS, len(panels), COLUMNS).numpy()
        count = min(torch.get_num_threads(), 1 + len(tiles) * panels.nbytes // _BYTES_A_THREAD)
        ends = [len(panels) * share // count for share in range(count + 1)]
        multiply = partial(_multiply, tiles, panels, scales, out)
        others = [_THREADS.submit(multiply, *share) for share in pairwise(ends[1:])]
        multiply(0, ends[1])
        for other in others:
            other.result()
        products = out.reshape(-1, len(biases))[: len(steps)]
        rescale(products, steps, biases, gelu)
        return torch.from_numpy(products[:, :width]).view(*x.shape[:-1], -1)

    return apply


def quantize(x: Tensor, height: int, top: int, length: int) -> tuple[Codes, Floats]:
    """Gives rotated rows' codes as (tiles, blocks, height, ROW_BYTES), and each row's step."""
    rows = x.flatten(0, -2).contiguous().numpy()
    if padding := -rows.shape[1] % ROTATED_CHANNELS:
        rows = np.pad(rows, ((0, 0), (0, padding)))
    codes = np.zeros((-(-len(rows) // height), rows.shape[1] // BLOCK, height, ROW_BYTES), np.int8)
    steps = np.empty(len(rows), float32)
    _quantize(rows, codes, steps, top, length - _ROUNDING)
    return codes, steps


@compiled
def _quantize(rows: Floats, codes: Codes, steps: Floats, top: int, length: int) -> None:
    """A block has two groups, which take its channels in turns, two at a time."""
    _, blocks, height, _ = codes.shape
    spare, row = np.empty(rows.shape[1], float32), np.empty(rows.shape[1], float32)
    in_second = ((np.arange(BLOCK) >> 1) & 1).astype(float32)
    starts, size = codes.view(np.int16), len(in_second)
    for number in range(len(rows)):
        peak, longest = rotate(rows[number], row, spare), float32(0)
        for block in range(blocks):
            values, both, second = row[block * BLOCK :], float32(0), float32(0)
            for i in range(size):
                both += values[i] * values[i]
                second += values[i] * values[i] * in_second[i]
            longest = max(longest, second, both - second)
        step = max(peak / float32(top), np.sqrt(longest) / float32(length)) + float32(1e-20)
        steps[number], scale = step, float32(1) / step
        tile, place = divmod(number, height)
        for block in range(blocks):
            values, both, second = row[block * BLOCK :], float32(0), float32(0)
            out = codes[tile, block, place]
            for i in range(size):
                code = np.rint(values[i] * scale)
                out[i] = np.int32(code)
                both += code
                second += code * in_second[i]
            starts[tile, block, place, BLOCK // 2] = -_WEIGHT_ZERO * np.int32(both - second)
            starts[tile, block, place, BLOCK // 2 + 1] = -_WEIGHT_ZERO * np.int32(second)


@compiled
def _multiply(
    tiles: Codes, panels: NDArray[np.int32], scales: Floats, out: Floats, first: int, end: int
) -> None:
    """Fills `out`, which is (tiles, ROWS, panels, COLUMNS), for these panels of weights."""
    totals = np.zeros((ROWS, COLUMNS), np.int32)
    sums = np.intp(totals.ctypes.data)
    for panel in range(first, end):
        for tile in range(len(tiles)):
            codes = np.intp(tiles.ctypes.data) + tile * tiles.strides[0]
            weights = np.intp(panels.ctypes.data) + panel * panels.strides[0]
            # Each tile fetches a part of the next panel, so that memory works while the core does.
            ahead = panels.strides[0] + tile * PREFETCHED_BYTES % (BLOCK * COLUMNS)
            for _ in range(tiles.shape[1]):
                add_block(codes, weights, sums, weights + ahead)  # type: ignore[call-arg]
                codes, weights = codes + ROWS * ROW_BYTES, weights + BLOCK * COLUMNS
            for row in range(ROWS):
                # Not the constant, which LLVM would unroll instead of vectorizing.
                for column in range(out.shape[3]):
                    out[tile, row, panel, column] = (
                        float32(totals[row, column]) * scales[panel, column]
                    )
                    totals[row, column] = 0
