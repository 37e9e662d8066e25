"""The compiled loop that fuses columns of codes, straight from their mapped files."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.cpython.unsafe import numbers
from numba.extending import intrinsic
from numba.np.numpy_support import carray

from shotsift.core.arrays import Doubles, Rows
from shotsift.core.compiling import compiled
from shotsift.index.blocks import BLOCK_BYTES

_BLOCK_ROWS, _CHUNK_ROWS = 4096, 64
_ROW_BITS = 32
# Clears the bits of a row that tell it from the others whose times share a checksum.
_TIMES_BLOCK = -BLOCK_BYTES // 8
# Covers the rounding of the estimate, which is in single precision.
_SLACK = 1e-5
# What rounding may leave of 0, which a small weight would turn into a fair score.
_RESIDUE = 1e-12
# The most by which the quick logarithm is too low.
_LOG_SLACK = 0.087
# Stands for the logarithm of 0.
_ZERO_LOG = -1e6
# Stands for one that is not yet worked out.
_NO_LOG = 1.0


def _type_pointer(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.voidptr(address), generate


def _type_prefetch(typing: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))
        # For reading, into the second-level cache, as data.
        hints = [context.get_constant(numba.types.int32, hint) for hint in (0, 2, 1)]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in (pointer, *hints)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), [pointer, *hints]
        )

    return numba.types.void(address), generate


_trailing_zeros: Any = numbers.trailing_zeros
_pointer: Any = intrinsic(_type_pointer)
# A hint, which is harmless at any address.
_prefetch: Any = intrinsic(_type_prefetch)


def load() -> None:
    """Takes half a second from numba's cache, and up to ten to compile."""
    none, no_terms, no_values = np.zeros(0, np.int64), np.zeros((0, 0), np.int64), np.zeros((0, 0))
    floats_at(no_terms)
    best_rows(none, no_terms, none, none, no_values, no_values, none, np.zeros(0), False, 1)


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
    stored: Rows,
    offsets: Doubles,
    slopes: Doubles,
    group_starts: Rows,
    weights: Doubles,
    additive: bool,
    count: int,
) -> Any:
    """Gives the segments, rows and codes of the best `count` shots. Of equals, the older wins.

    `columns` (segments, terms), `masks` and the `stored` times are addresses, and a mask of 0
    allows every row. A term is its offset plus its slope times its code, and a group is its terms'
    maximum. Scores are sums of weighted values, or of their logarithms. Whole blocks get a quick
    estimate that is never too low, and only the few rows that pass it are scored exactly.

    Last come the segments and rows of the blocks of times that lost a tie, which must be checked.
    """
    estimates, values = np.empty(_BLOCK_ROWS, np.float32), np.empty(_BLOCK_ROWS, np.float32)
    scores, places = np.empty(2 * count, np.float64), np.empty(2 * count, np.int64)
    ahead = np.empty(columns.shape[1], np.int64)
    logs = np.empty((columns.shape[1], 256))
    held, least, newest = 0, 2 * _ZERO_LOG, 0
    lost, last_lost = [(-np.inf, 0)], -1
    for segment in range(len(sizes)):
        terms = columns[segment], offsets[segment], slopes[segment]
        logs[:] = _NO_LOG
        for start in range(0, sizes[segment], _BLOCK_ROWS):
            block = estimates[: min(_BLOCK_ROWS, sizes[segment] - start)]
            if masks[segment] and not _has_any(masks[segment] + start, len(block)):
                continue
            _estimate(block, values, terms, start, group_starts, weights, additive)
            is_last = start + _BLOCK_ROWS >= sizes[segment]
            for term in range(columns.shape[1]):
                following = columns[min(segment + 1, len(sizes) - 1), term]
                ahead[term] = following if is_last else columns[segment, term] + start + _BLOCK_ROWS
            bar = np.float32(least - (_SLACK if additive else _LOG_SLACK))
            estimates[len(block) :] = 4 * _ZERO_LOG
            for chunk in range(0, len(block), _CHUNK_ROWS):
                # Meanwhile the next block's codes can be on their way from memory.
                for term in range(columns.shape[1]):
                    _prefetch(ahead[term] + chunk)
                passing = False
                for at in range(_CHUNK_ROWS):
                    passing |= estimates[np.uint64(chunk + at)] >= bar
                bits = _passing_bits(estimates, chunk, bar) if passing else np.uint64(0)
                while bits:
                    row = start + chunk + int(np.int64(_trailing_zeros(bits)))
                    bits &= bits - np.uint64(1)
                    if masks[segment] and not _byte(masks[segment] + row):
                        continue
                    score = _score(terms, logs, row, group_starts, weights, additive)
                    place = segment << _ROW_BITS | row
                    if score > least or (score == least and _stored_at(stored, place) < newest):
                        scores[held], places[held] = score, place
                        held += 1
                        if held == len(scores):
                            least, newest = _keep_best(scores, places, stored, count, lost)
                            held, last_lost = count, -1
                    elif score == least and place & _TIMES_BLOCK != last_lost:
                        last_lost = place & _TIMES_BLOCK
                        lost.append((score, last_lost))
    if held > count:
        least, _ = _keep_best(scores[:held], places, stored, count, lost)
        held = count
    segments, rows = places[:held] >> _ROW_BITS, places[:held] & (1 << _ROW_BITS) - 1
    codes = np.empty((held, columns.shape[1]), np.uint8)
    for at, term in np.ndindex(codes.shape):
        codes[at, term] = _byte(columns[segments[at], term] + rows[at])
    tied = np.array([place for score, place in lost if score == least], np.int64)
    return segments, rows, codes, tied >> _ROW_BITS, tied & (1 << _ROW_BITS) - 1


@compiled
def _estimate(
    block: Any, values: Any, terms: Any, start: int, starts: Rows, weights: Doubles, additive: bool
) -> None:
    columns, offsets, slopes = terms
    block[:] = 0
    for group in range(len(weights)):
        weight, is_alone = np.float32(weights[group]), starts[group + 1] - starts[group] == 1
        for term in range(starts[group], starts[group + 1]):
            codes = carray(_pointer(columns[term] + start), len(block), np.uint8)
            offset, slope = np.float32(offsets[term] + _SLACK), np.float32(slopes[term])
            if is_alone:
                for row in range(len(block)):
                    block[row] += weight * _part(offset + slope * np.float32(codes[row]), additive)
            elif term == starts[group]:
                for row in range(len(block)):
                    values[row] = offset + slope * np.float32(codes[row])
            else:
                for row in range(len(block)):
                    values[row] = max(values[row], offset + slope * np.float32(codes[row]))
        for row in range(0 if is_alone else len(block)):
            block[row] += weight * _part(values[row], additive)


@compiled
def _has_any(address: int, size: int) -> bool:
    mask, found = carray(_pointer(address), size, np.uint8), np.uint8(0)
    for row in range(size):
        found = np.uint8(found | mask[row])  # Numba would widen it to 64 bits.
    return bool(found)


@compiled
def _passing_bits(estimates: Any, chunk: int, bar: np.float32) -> Any:
    """Gives a bit for each row of the chunk, since branches would often be mispredicted."""
    bits = np.uint64(0)
    for at in range(_CHUNK_ROWS):
        bits |= np.uint64(estimates[np.uint64(chunk + at)] >= bar) << np.uint64(at)
    return bits


@compiled
def _part(value: np.float32, additive: bool) -> Any:
    """A float's bits, read as an integer, are nearly its logarithm."""
    bits = np.float32(np.float32(value).view(np.int32))
    return value if additive else bits * np.float32(2.0**-23) - np.float32(127)


@compiled
def _score(
    terms: Any, logs: Doubles, row: int, starts: Rows, weights: Doubles, additive: bool
) -> float:
    """Keeps each logarithm in `logs` (terms, codes), as working them out takes most of the time."""
    columns, offsets, slopes = terms
    total = 0.0
    for group in range(len(weights)):
        value, best, best_code = 0.0, 0, 0
        for term in range(starts[group], starts[group + 1]):
            code = int(np.int64(_byte(columns[term] + row)))
            own = offsets[term] + slopes[term] * code
            if own > value:
                value, best, best_code = own, term, code
        if not additive:
            if value <= _RESIDUE:
                return _ZERO_LOG
            if logs[best, best_code] == _NO_LOG:
                logs[best, best_code] = np.log2(value)
            value = logs[best, best_code]
        total += weights[group] * value
    return total


@compiled
def _keep_best(scores: Doubles, places: Rows, stored: Rows, count: int, lost: Any) -> Any:
    """Moves them to the front, in the order that they had. Returns the last's score and time.

    It adds the score and place of each shot that loses a tie to `lost`.
    """
    least = np.partition(scores, len(scores) - count)[len(scores) - count]
    # Only ties need their times, which may have to come from the disk. No shot is stored before 0.
    times = np.full(len(scores), np.inf)
    for at in range(len(scores)):
        if scores[at] >= least:
            times[at] = -1 if scores[at] > least else _stored_at(stored, places[at])
    newest = np.partition(times, count - 1)[count - 1]
    kept, ties = 0, count - (times < newest).sum()
    for at in range(len(scores)):
        ties -= times[at] == newest
        if times[at] < newest or (times[at] == newest and ties >= 0):
            scores[kept], places[kept] = scores[at], places[at]
            kept += 1
        elif scores[at] == least:
            lost.append((least, places[at]))
    return least, int(newest)


@compiled
def _stored_at(stored: Rows, place: int) -> Any:
    address = stored[place >> _ROW_BITS] + 8 * (place & (1 << _ROW_BITS) - 1)
    return carray(_pointer(address), 1, np.int64)[0]


@compiled
def _byte(address: int) -> Any:
    return carray(_pointer(address), 1, np.uint8)[0]
