"""Attention for x86 without bf16. Its products are in 16 bits, which AVX2 does twice as fast."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy import float32
from numpy.typing import NDArray
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.compiling import compiled
from shotsift.models.avx2_tile import COLUMNS, ROWS, multiply_words
from shotsift.models.sharing import share_out
from shotsift.models.simd import LANES, ROUNDER, Vector, Vectors, largest, raise_to, vectorized

Words = NDArray[np.int16]

_HEAD_WIDTH = 64
# The largest code of a query, key or value. The sum of 64 products of two fits in 32 bits.
_TOP = 5700
# The largest code of a token's weight, and the most that a row of those may add up to.
_TOP_WEIGHT, _ALL_WEIGHTS = 32_000, 0.9 * 2**31 / _TOP
# Logits are scaled as the model does, and to powers of two.
_LOGIT_SCALE = np.log2(np.e) / _HEAD_WIDTH**0.5


def attend(projected: Tensor) -> Tensor:
    """Maps float32 (batch, tokens, queries then keys then values) to (batch, tokens, width)."""
    parts = projected.contiguous().unflatten(-1, (3, -1, _HEAD_WIDTH)).numpy()
    batch, tokens, _, heads, _ = parts.shape
    out = torch.empty(batch, tokens, heads, _HEAD_WIDTH)
    share_out(partial(_attend, parts, out.numpy()), batch * heads, 4 * tokens * out.numel())
    return out.flatten(2)


@compiled
def _attend(parts: Floats, out: Floats, first: int, end: int) -> None:
    """Fills `out` for these heads, which are numbered through the batch."""
    _, tokens, _, heads, width = parts.shape
    panels = -(-tokens // COLUMNS)
    padded, lines = panels * COLUMNS, (tokens + 3) // 4 * 2
    codes = np.zeros((3, padded + ROWS, width), np.int16)
    # A line of keys has two channels of each of 16 tokens, and one of values has the reverse.
    keys = np.empty((panels, width // 2, COLUMNS), np.int32)
    values = np.empty((width // COLUMNS, lines, COLUMNS), np.int32)
    logits, weights = np.empty((ROWS, padded), float32), np.empty((ROWS, padded), np.int16)
    mixed, shares = np.empty((ROWS, width), float32), np.empty(ROWS, float32)
    steps, lanes, pairs = np.empty(3, float32), np.empty(LANES, float32), codes.view(np.int32)
    for number in range(first, end):
        item, head = divmod(number, heads)
        for part in range(3):
            start = ((item * tokens * 3 + part) * heads + head) * width
            steps[part] = _quantize(parts, start, codes, part, lanes)
        for token in range(padded):
            for i in range(width // 2):
                keys[token // COLUMNS, i, token % COLUMNS] = pairs[1, token, i]
        for panel in range(len(values)):
            for line in range(lines):
                for i in range(COLUMNS):
                    channel = np.uintp(panel * COLUMNS + i)
                    even, odd = codes[2, 2 * line, channel], codes[2, 2 * line + 1, channel]
                    values[panel, line, i] = np.uint16(even) | np.int32(odd) << 16
        scale = steps[0] * steps[1] * float32(_LOGIT_SCALE)
        for top in range(0, tokens, ROWS):
            _multiply(np.intp(codes.ctypes.data) + 2 * top * width, 2 * width, keys, logits)
            for row in range(ROWS):
                shares[row] = steps[2] * _softmax(logits, row, tokens, scale, weights, lanes)
            _multiply(np.intp(weights.ctypes.data), 2 * padded, values, mixed)
            for row in range(min(ROWS, tokens - top)):
                share = shares[row]
                for i in range(width):
                    out[item, top + row, head, i] = mixed[row, i] * share


@compiled
def _multiply(rows: np.intp, row_bytes: int, panels: NDArray[np.int32], out: Floats) -> None:
    for panel in range(len(panels)):
        weights = np.intp(panels.ctypes.data) + panel * panels.strides[0]
        target = np.intp(out.ctypes.data) + 4 * panel * COLUMNS
        multiply_words(rows, weights, target, row_bytes, out.strides[0], panels.shape[1])


@compiled
def _quantize(parts: Floats, start: int, codes: Words, part: int, lanes: Floats) -> float32:
    """Rounds one head's queries, keys or values, and gives their step."""
    tokens, stride = parts.shape[1], parts.strides[1] // 4
    lanes[:] = 1e-12
    for token in range(tokens):
        _raise_to_magnitudes(lanes, parts, start + token * stride)
    step = largest(lanes) / float32(_TOP)
    for token in range(tokens):
        to = (part * codes.shape[1] + token) * _HEAD_WIDTH
        _round_head(parts, start + token * stride, float32(1) / step, codes, to)
    return step


@compiled
def _softmax(
    logits: Floats, row: int, tokens: int, scale: float32, weights: Words, lanes: Floats
) -> float32:
    """Writes the codes of a row's softmax, and gives their step."""
    start, padded = row * logits.shape[1], logits.shape[1]
    for token in range(tokens, padded):
        logits[row, token] = -1e30
    lanes[:] = -1e30
    for at in range(start, start + padded, LANES):
        raise_to(lanes, logits, at)
    peak, total = largest(lanes), float32(0)
    lanes[:] = 0
    for at in range(start, start + padded, LANES):
        _exponentiate(logits, at, peak, scale, lanes)
    for lane in range(LANES):
        total += lanes[lane]
    gain = min(float32(_TOP_WEIGHT), float32(_ALL_WEIGHTS) / total)
    for at in range(start, start + padded, LANES):
        _round(logits, at, gain, weights)
    return float32(1) / (gain * total)


@vectorized
def _raise_to_magnitudes(lanes: Vectors, source: Vectors, at: Any) -> None:
    a, b, c, d = (abs(source.after(at)[number]) for number in range(_HEAD_WIDTH // LANES))
    lanes[0] = lanes[0].maximum(a.maximum(b).maximum(c.maximum(d)))


@vectorized
def _round_head(source: Vectors, at: Any, scale: Vector, codes: Vectors, to: Any) -> None:
    for number in range(_HEAD_WIDTH // LANES):
        codes.after(to)[number] = source.after(at)[number] * scale + ROUNDER


@vectorized
def _round(source: Vectors, at: Any, scale: Vector, codes: Vectors) -> None:
    codes.after(at)[0] = source.after(at)[0] * scale + ROUNDER


@vectorized
def _exponentiate(logits: Vectors, at: Any, peak: Vector, scale: Vector, totals: Vectors) -> None:
    place = logits.after(at)
    place[0] = powers = ((place[0] - peak) * scale).maximum(-60).exp2()
    totals[0] = totals[0] + powers
