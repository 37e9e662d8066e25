"""The compiled loops that score patch codes, straight from their mapped files."""

from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numpy import float32
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes, Floats, Rows
from shotsift.core.compiling import compiled
from shotsift.core.patch_codes import (
    AXES,
    BAR_STEP,
    BARS_AT,
    COARSE_BYTES,
    CODE_BYTES,
    FINE_BYTES,
    FIRST_PLANE_AT,
    MEAN_AT,
    PATCHES,
    WIDTH,
)

QUERY_BITS = 4
_WORDS = CODE_BYTES // 8

Words = NDArray[np.uint64]


def _type_popcount(typing: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return numba.types.int64(word), generate


_popcount: Any = intrinsic(_type_popcount)


@compiled
def score_frames(
    content: Bytes,
    starts: Rows,
    ends: Rows,
    vectors: Floats,
    bits: Words,
    steps: Floats,
    out: Floats,
) -> None:
    """Fills `out` (queries, shots, frames) with the mean of each coded frame's best two patches.

    Each shot is a serialized `Vectors` in `content`. Parsing those would copy every record.
    """
    patches = np.empty(PATCHES, float32)
    for shot in range(len(starts)):
        at, end = starts[shot], min(ends[shot], len(content))
        for frame in range(out.shape[2]):
            # A field is a byte of tag, its length in groups of 7 bits, and its bytes.
            at, size, shift = at + 1, 0, 0
            while at < end:
                size |= (int(content[at]) & 127) << shift
                at, shift = at + 1, shift + 7
                if content[at - 1] < 128:
                    break
            if size < 0 or size > end - at:
                break
            if size in (COARSE_BYTES, FINE_BYTES):
                for query in range(len(vectors)):
                    record = content[at : at + size]
                    score_patches(record, vectors[query], bits[query], steps[query], patches)
                    out[query, shot, frame] = _mean_of_best_two(patches)
            at += size


@compiled
def score_patches(record: Bytes, vector: Floats, bits: Words, step: float32, out: Floats) -> None:
    """Fills `out` with how far the query beats the rivals' bar on each of a frame's patches.

    With an empty `vector`, it gives only the product with each patch's signs.
    """
    _products(record[FIRST_PLANE_AT + PATCHES : COARSE_BYTES], bits, out)
    if not len(vector):
        out *= step
        return
    mean_step, scale_step = record[:MEAN_AT].view(float32)
    mean, base = record[MEAN_AT:BARS_AT].view(np.int8), float32(0)
    for i in range(WIDTH):
        base += float32(mean[i]) * vector[i]
    scales = record[FIRST_PLANE_AT:]
    if len(record) == FINE_BYTES:
        finer, scales = np.empty(PATCHES, float32), record[COARSE_BYTES:]
        _products(record[COARSE_BYTES + PATCHES :], bits, finer)
        for i in range(PATCHES):
            out[i] += finer[i] * float32(0.5)
    bars, base, step = record[BARS_AT:], base * mean_step, step * scale_step
    for i in range(PATCHES):
        out[i] = base + out[i] * step * float32(scales[i]) - float32(bars[i]) * float32(BAR_STEP)


@compiled
def _products(plane: Bytes, bits: Words, out: Floats) -> None:
    """Multiplies each patch's signs by the query, which is a sum of signs times 1, 2, 4 and 8."""
    codes = plane.view(np.uint64)
    for patch in range(PATCHES):
        differing = 0
        for word in range(_WORDS):
            code = codes[patch * _WORDS + word]
            for bit in range(QUERY_BITS):
                differing += _popcount(code ^ bits[bit * _WORDS + word]) << bit
        out[patch] = AXES * (2**QUERY_BITS - 1) - 2 * differing


@compiled
def _mean_of_best_two(scores: Floats) -> float32:
    best = second = float32(-1e30)
    for score in scores:
        if score > second:
            best, second = max(best, score), min(best, score)
    return (best + second) / float32(2)
