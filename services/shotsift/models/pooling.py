"""Scores concepts against a frame's vectors."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.records import ConceptVectors
from shotsift.models.arithmetic import Arithmetic, Transform
from shotsift.models.image_tower import ImageTower
from shotsift.models.model_files import ModelFiles
from shotsift.models.patch_encoder import PatchEncoder
from shotsift.models.spec import FRAME_SHARE, RIVAL_SHARPNESS

# The scores of this many concepts on a frame's patches fit a core's cache.
_CONCEPTS_AT_ONCE = 1024


class ZeroShotHead:
    """Scores concepts. On a patch, a concept counts by how far it beats the bar set by `rivals`.

    The rivals are broad families of things. Without them, any clear object would raise every
    concept.
    """

    def __init__(
        self,
        model_files: ModelFiles,
        concepts: ConceptVectors,
        rivals: Floats,
        axes: Floats,
        arithmetic: Arithmetic,
    ) -> None:
        def on_device(array: object) -> Tensor:
            return torch.as_tensor(array, device=arithmetic.device)

        shares = np.where(concepts.on_patches, FRAME_SHARE, 1).astype(np.float32)
        self._tower = ImageTower(model_files, arithmetic)
        self._frame_vectors = on_device(concepts.vectors.T * shares)
        self._biases = on_device(concepts.biases)
        self._on_patches = on_device(np.flatnonzero(concepts.on_patches))
        self._against_rivals = _products_with(torch.tensor(rivals), arithmetic)
        self._encode = PatchEncoder(axes, arithmetic)
        self._pool = _patch_pooling(torch.tensor(concepts.vectors[concepts.on_patches]), arithmetic)

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Returns float32 scores (n, concepts), unit embeddings (n, width) and patch codes."""
        frames, patches = self._tower.embed(pictures)
        scores = torch.addmm(self._biases, frames, self._frame_vectors)
        rivals = self._against_rivals(patches).float()
        bars = (rivals * RIVAL_SHARPNESS).logsumexp(-1, keepdim=True) / RIVAL_SHARPNESS
        if len(self._on_patches):
            scores.index_add_(1, self._on_patches, self._pool(patches, bars))
        return scores, frames, self._encode(patches, bars[..., 0])


def _products_with(vectors: Tensor, arithmetic: Arithmetic) -> Transform:
    return arithmetic.linear(vectors, torch.zeros(len(vectors)))


def _patch_pooling(vectors: Tensor, arithmetic: Arithmetic) -> Callable[[Tensor, Tensor], Tensor]:
    """Returns a function from patches and their bars to scores."""
    if arithmetic.has_gpu_kernels:
        from shotsift.models.gpu_kernels import pool_patches

        placed = arithmetic.place(vectors)
        return lambda patches, bars: pool_patches(patches, placed, bars)
    if arithmetic.precision == "int8" and len(vectors):
        from shotsift.models.int8 import pool_patches as pool_products

        products = _products_with(vectors, arithmetic)
        return lambda patches, bars: pool_products(products(patches), bars)
    blocks = [
        _products_with(vectors[start : start + _CONCEPTS_AT_ONCE], arithmetic)
        for start in range(0, len(vectors), _CONCEPTS_AT_ONCE)
    ]
    return lambda patches, bars: torch.cat(
        [mean_of_best_two(block(patches) - bars) for block in blocks], dim=1
    )


def mean_of_best_two(scores: Tensor) -> Tensor:
    """Averages the best two of (n, patches, concepts) over patches, whose number is even.

    It runs a tournament of sorted pairs, which is exact and, unlike `topk`, works on whole rows.
    """
    left, right = scores.chunk(2, dim=1)
    best, second = torch.maximum(left, right), torch.minimum(left, right)
    while (count := best.shape[1]) > 1:
        low, high = slice(count // 2), slice(count - count // 2, count)
        beaten = torch.minimum(best[:, low], best[:, high])
        second[:, low] = torch.maximum(beaten, torch.maximum(second[:, low], second[:, high]))
        best[:, low] = torch.maximum(best[:, low], best[:, high])
        best, second = best[:, : high.start], second[:, : high.start]
    return (best + second)[:, 0] / 2
