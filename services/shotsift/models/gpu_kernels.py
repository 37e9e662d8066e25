"""Triton kernels for the steps that torch would do in several passes over the GPU's memory."""

# Triton has no type hints, and comes only with torch's CUDA builds for Linux.
# mypy: disable-error-code="import-untyped, import-not-found, untyped-decorator"

import torch
import triton
import triton.language as tl
from torch import Tensor

_CONCEPTS_AT_ONCE = 128


def check(dtype: torch.dtype, patches: int, width: int, epsilon: float) -> None:
    """Compiles the kernels, or reads them from Triton's cache. Raises if they cannot run."""
    x = torch.zeros((1, patches, width), dtype=dtype, device="cuda")
    add_and_norm(x, x, x[0, 0], x[0, 0], epsilon)
    pool_patches(x, x[0], x[..., 0].float())


def add_and_norm(x: Tensor, other: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    """Adds `other` to `x` in place, and returns the layer norm of the sum."""
    normed, width = torch.empty_like(x), x.shape[-1]
    _add_and_norm[(x.numel() // width,)](
        x, other, weight, bias, normed, epsilon, width, triton.next_power_of_2(width), num_warps=2
    )
    return normed


def pool_patches(patches: Tensor, concepts: Tensor, bars: Tensor) -> Tensor:
    """Returns the mean of the best two of `patches @ concepts.T - bars`, never storing them all."""
    (frames, count, width), total = patches.shape, len(concepts)
    pooled = patches.new_empty((frames, total), dtype=torch.float32)
    _pool_patches[(triton.cdiv(total, _CONCEPTS_AT_ONCE), frames)](
        patches, concepts, bars, pooled, total, count, width, _CONCEPTS_AT_ONCE,
        triton.next_power_of_2(count), num_warps=8, num_stages=3,
    )  # fmt: skip
    return pooled


@triton.jit
def _add_and_norm(
    x: tl.tensor, other: tl.tensor, weight: tl.tensor, bias: tl.tensor, normed: tl.tensor,
    epsilon: tl.constexpr, width: tl.constexpr, padded: tl.constexpr,
) -> None:  # fmt: skip
    columns = tl.arange(0, padded)
    real, cells = columns < width, tl.program_id(0) * width + columns
    row = tl.load(x + cells, real, 0).to(tl.float32) + tl.load(other + cells, real, 0)
    tl.store(x + cells, row, real)
    row = tl.where(real, row - tl.sum(row) / width, 0)
    row *= tl.rsqrt(tl.sum(row * row) / width + epsilon)
    row = row * tl.load(weight + columns, real) + tl.load(bias + columns, real)
    tl.store(normed + cells, row, real)


@triton.jit(do_not_specialize=["total"])
def _pool_patches(
    patches: tl.tensor, concepts: tl.tensor, bars: tl.tensor, pooled: tl.tensor, total: tl.tensor,
    count: tl.constexpr, width: tl.constexpr, block: tl.constexpr, padded: tl.constexpr,
) -> None:  # fmt: skip
    frame, rows = tl.program_id(1), tl.program_id(0) * block + tl.arange(0, block)
    places, depths = tl.arange(0, padded), tl.arange(0, 32)
    # Padding repeats the last row, so that the loop needs no masks.
    patch_rows = frame * count + tl.minimum(places, count - 1)
    left = concepts + tl.minimum(rows, total - 1)[:, None] * width + depths[None, :]
    right = patches + patch_rows[None, :] * width + depths[:, None]
    scores = tl.zeros((block, padded), tl.float32)
    for depth in range(0, width, 32):
        scores = tl.dot(tl.load(left + depth), tl.load(right + depth), scores)
    scores -= tl.where(places < count, tl.load(bars + patch_rows), float("inf"))[None, :]
    best = tl.max(scores, 1)
    is_best = scores == best[:, None]
    lesser = tl.max(tl.where(is_best, -float("inf"), scores), 1)
    second = tl.where(tl.sum(is_best.to(tl.int32), 1) > 1, best, lesser)
    tl.store(pooled + frame * total + rows, (best + second) / 2, rows < total)
