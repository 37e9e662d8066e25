"""The innermost loop of `avx2.py`, in the processor's own instructions.

It is assembly because it needs all sixteen vector registers, and a compiler would spill some.
"""

from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

# A tile of the product has so many rows and columns. It sums over one block of channels at a time.
ROWS, COLUMNS, BLOCK = 6, 16, 64
# A row's codes for a block are followed by the two 16-bit values from which its sums start.
ROW_BYTES = BLOCK + 4
_LINE_BYTES, PREFETCHED_BYTES = 64, 256


def _block_code() -> str:
    """$0 points at the rows' codes, $1 at the weights, $2 at the totals, and $3 at what to fetch.

    Registers 0 to 11 hold the sums, two for each row. Each has two 16-bit sums for eight columns.
    """
    sums = [(row, half, f"%ymm{2 * row + half}") for row in range(ROWS) for half in (0, 1)]
    code = [f"prefetcht1 {at}($3)" for at in range(0, PREFETCHED_BYTES, _LINE_BYTES)]
    code += [f"vpbroadcastd {row * ROW_BYTES + BLOCK}($0), {sum_}" for row, _, sum_ in sums]
    for channel in range(0, BLOCK, 4):
        code += [f"vmovdqu {channel * COLUMNS + 32 * half}($1), %ymm{12 + half}" for half in (0, 1)]
        for row, half, sum_ in sums:
            if not half:
                code.append(f"vpbroadcastd {row * ROW_BYTES + channel}($0), %ymm14")
            code += [
                f"vpmaddubsw %ymm14, %ymm{12 + half}, %ymm15",
                f"vpaddw %ymm15, {sum_}, {sum_}",
            ]
    code += ["vpcmpeqw %ymm15, %ymm15, %ymm15", "vpabsw %ymm15, %ymm15"]  # Ones.
    for number, (_, _, sum_) in enumerate(sums):
        total = f"{32 * number}($2)"
        code += [f"vpmaddwd %ymm15, {sum_}, {sum_}", f"vpaddd {total}, {sum_}, {sum_}"]
        code.append(f"vmovdqu {sum_}, {total}")
    return "\n".join(code)


@intrinsic
def add_block(typing: Any, codes: Any, weights: Any, totals: Any, ahead: Any) -> Any:
    """Adds one block's products to a tile's totals, which are int32. It takes four addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        binding.initialize_native_asmparser()
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 4)
        changed = [f"~{{ymm{number}}}" for number in range(16)]
        constraints = ",".join(["r"] * 4 + changed + ["~{memory}"])
        builder.asm(kind, _block_code(), constraints, arguments, side_effect=True)

    return types.void(*[types.intp] * 4), generate
