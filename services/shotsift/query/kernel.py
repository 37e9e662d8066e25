"""The compiled loop that fuses columns of codes, straight from their mapped files."""

import heapq
from typing import Any

import numba
import numpy as np
from numba.extending import intrinsic
from numba.np.numpy_support import carray

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.compiling import compiled

_BLOCK_ROWS = 2048
_ROW_BITS = 32
# Covers the rounding of the bound, which is in single precision.
_SLACK = 1e-5
_TINY = 1e-300


def _type_pointer(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(address), generate


_pointer: Any = intrinsic(_type_pointer)


@compiled
def floats_at(addresses: Rows) -> Any:
    values = np.empty(addresses.shape, np.float32)
    for segment, term in np.ndindex(addresses.shape):
        values[segment, term] = carray(_pointer(addresses[segment, term]), 1, np.float32)[0]
    return values


@compiled
def best_rows(
    sizes: Rows,
    columns: Rows,
    masks: Rows,
    offsets: Doubles,
    slopes: Doubles,
    group_starts: Rows,
    weights: Doubles,
    additive: bool,
    count: int,
) -> Any:
    """The segments, rows and codes of the best `count` shots. Of equals, the earlier wins.

    `columns` (segments, terms) and `masks` hold addresses, and a mask of 0 allows every row. A term
    is its offset plus its slope times its code, and a group is its terms' maximum. The weights sum
    to 1, so the groups' weighted sum is at least their weighted product. That bound takes no
    logarithm and runs on whole vectors, and few rows pass it.
    """
    bound, highest = np.empty(_BLOCK_ROWS, np.float32), np.empty(_BLOCK_ROWS, np.float32)
    heap = [(-1.0, 1)]  # Scores, and minus the place, with the worst on top.
    least = np.float32(-1)
    for segment in range(len(sizes)):
        for start in range(0, sizes[segment], _BLOCK_ROWS):
            rows = min(_BLOCK_ROWS, sizes[segment] - start)
            bound[:] = 0
            for group in range(len(weights)):
                first, end = group_starts[group], group_starts[group + 1]
                for term in range(first, end):
                    codes = carray(_pointer(columns[segment, term] + start), rows, np.uint8)
                    offset = np.float32(weights[group] * offsets[segment, term])
                    slope = np.float32(weights[group] * slopes[segment, term])
                    if end - first == 1:
                        for row in range(rows):
                            bound[row] += offset + slope * np.float32(codes[row])
                        continue
                    if term == first:
                        highest[:] = 0
                    for row in range(rows):
                        highest[row] = max(highest[row], offset + slope * np.float32(codes[row]))
                if end - first > 1:
                    for row in range(rows):
                        bound[row] += highest[row]
            for chunk in range(0, rows, 64):
                some, passing = bound[chunk : chunk + 64], 0
                for row in range(len(some)):
                    passing += some[row] >= least
                for row in range(start + chunk, start + min(chunk + 64, rows) if passing else 0):
                    if bound[row - start] < least or (
                        masks[segment] and not _byte(masks[segment] + row)
                    ):
                        continue
                    total, is_zero = 0.0, False
                    for group in range(len(weights)):
                        value = 0.0
                        for term in range(group_starts[group], group_starts[group + 1]):
                            code = _byte(columns[segment, term] + row)
                            value = max(
                                value, offsets[segment, term] + slopes[segment, term] * code
                            )
                        is_zero |= value <= 0
                        total += weights[group] * (value if additive else np.log(max(value, _TINY)))
                    score = total if additive else 0.0 if is_zero else np.exp(total)
                    entry = score, -(segment << _ROW_BITS | row)
                    if len(heap) <= count:
                        heapq.heappush(heap, entry)
                    elif entry > heap[0]:
                        heapq.heapreplace(heap, entry)
                        least = np.float32(heap[0][0] - _SLACK)
    heapq.heappop(heap)
    places = np.array([-place for _, place in heap], np.int64)
    segments, found_rows = places >> _ROW_BITS, places & (1 << _ROW_BITS) - 1
    found = np.empty((len(places), columns.shape[1]), np.uint8)
    for at, term in np.ndindex(found.shape):
        found[at, term] = _byte(columns[segments[at], term] + found_rows[at])
    return segments, found_rows, found


@compiled
def _byte(address: int) -> Any:
    return carray(_pointer(address), 1, np.uint8)[0]
