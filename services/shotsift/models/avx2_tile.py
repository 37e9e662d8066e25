"""The innermost loops of the other `avx2` modules, in the processor's own instructions.

They are assembly because they need all sixteen vector registers, and a compiler would spill some.
Registers 0 to 11 hold the sums, two for each row of the tile.
"""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

# A tile of the product has so many rows and columns.
ROWS, COLUMNS = 6, 16
# A line has four bytes of each column. A block of weights is so many lines, one with their grades,
# and one with the 16-bit values from which its sums start.
LINE_BYTES, LINES = 4 * COLUMNS, 16
BLOCK_BYTES, PREFETCHED_BYTES = (LINES + 2) * LINE_BYTES, 192

_SUMS = [f"%ymm{number}" for number in range(2 * ROWS)]


def _load_line(line: int) -> list[str]:
    return [f"vmovdqu {line * LINE_BYTES + 32 * half}($1), %ymm{12 + half}" for half in (0, 1)]


def _add_line(multiply: str, add: str, rows: list[str], line: int, starts: list[str]) -> list[str]:
    """Adds the products of four bytes of each row, and this line of the weights at $1."""
    code = _load_line(line)
    for row, left in zip(rows, range(0, 2 * ROWS, 2), strict=True):
        code += [
            f"vbroadcastss {row}, %ymm14",
            f"{multiply} %ymm12, %ymm14, %ymm15",
            f"{multiply} %ymm13, %ymm14, %ymm14",
            f"{add} {starts[left]}, %ymm15, {_SUMS[left]}",
            f"{add} {starts[left + 1]}, %ymm14, {_SUMS[left + 1]}",
        ]
    return code


def _block_code() -> list[str]:
    """Adds a block's 8-bit products to a tile's int32 totals. Each column has two 16-bit sums.

    $0 points at the rows' codes, $1 at the weights, $2 at the totals, and $3 at what to fetch.
    """
    code = [f"prefetcht1 {at}($3)" for at in range(0, PREFETCHED_BYTES, 64)]
    starts = [f"{(LINES + 1) * LINE_BYTES + 32 * half}($1)" for half in (0, 1)] * ROWS
    for line in range(LINES):
        rows = [f"{4 * (line * ROWS + row)}($0)" for row in range(ROWS)]
        code += _add_line("vpmaddubsw", "vpaddw", rows, line, _SUMS if line else starts)
    code += _load_line(LINES)
    for number, sum_ in enumerate(_SUMS):
        (row, half), total = divmod(number, 2), f"{32 * number}($2)"
        code += [] if half else [f"vbroadcastss {4 * (LINES * ROWS + row)}($0), %ymm14"]
        code.append(f"vpmullw %ymm{12 + half}, %ymm14, %ymm15")  # The product of two grades.
        code += [f"vpmaddwd %ymm15, {sum_}, {sum_}", f"vpaddd {total}, {sum_}, {sum_}"]
        code.append(f"vmovdqu {sum_}, {total}")
    return code


def _words_code(*, prefetch: bool) -> list[str]:
    """Writes a tile of sums of 16-bit products, as float32.

    $0 points at the first row, $1 at the weights, and $2 at the results. $3 and $4 are the bytes
    from one row to the next in $0 and $2. $5 is the number of lines, which is even. With
    `prefetch`, half as many bytes as the weights have are fetched from $6 on.
    """
    code = [f"vpxor {sum_}, {sum_}, {sum_}" for sum_ in _SUMS]
    code += ["lea ($0,$3,2), %rax", "add $3, %rax", "2:"]
    places = [f"({base}{more})" for base in ("$0", "%rax") for more in ("", ",$3", ",$3,2")]
    for line in (0, 1):
        code += _add_line("vpmaddwd", "vpaddd", [f"{4 * line}{at}" for at in places], line, _SUMS)
    code += ["prefetcht1 ($6)", f"add $${LINE_BYTES}, $6"] * prefetch
    code += ["add $$8, $0", "add $$8, %rax", f"add $${2 * LINE_BYTES}, $1", "sub $$2, $5", "jg 2b"]
    for number, sum_ in enumerate(_SUMS):
        code += [f"vcvtdq2ps {sum_}, {sum_}", f"vmovups {sum_}, {32 * (number % 2)}($2)"]
        code += ["add $4, $2"] * (number % 2)
    return code


def _assembled(code: list[str]) -> Callable[..., None]:
    """Gives compiled code a function of integers and addresses, whose registers it may change."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        binding.initialize_native_asmparser()
        values = cgutils.unpack_tuple(builder, arguments[0])
        words = [value.type for value in values]
        changed = ["rax", "flags", "memory", *(f"ymm{number}" for number in range(16))]
        operands = ["=&r"] * len(words) + [*map(str, range(len(words)))]
        constraints = ",".join(operands + [f"~{{{name}}}" for name in changed])
        kind = ir.FunctionType(ir.LiteralStructType(words), words)
        builder.asm(kind, "\n".join(code), constraints, values, side_effect=True)

    def typed(typing: Any, *kinds: Any) -> Any:
        return types.void(types.StarArgTuple.from_types(kinds)), generate

    return cast(Callable[..., None], intrinsic(typed))


add_block = _assembled(_block_code())
# Takes the address of a tile of results, and the bytes from one of its rows to the next.
prefetch_results = _assembled(["prefetchw ($0)", "add $1, $0"] * ROWS)
multiply_words = _assembled(_words_code(prefetch=False))
multiply_words_and_prefetch = _assembled(_words_code(prefetch=True))
