"""Scores concepts against a frame's vectors."""

import numpy as np
import torch
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.records import ConceptVectors
from shotsift.models.checkpoint import Checkpoint
from shotsift.models.image_tower import ImageTower
from shotsift.models.layers import Arithmetic

FRAME_SHARE = 0.3
RIVAL_SHARPNESS = 60.0


class ZeroShotHead:
    """On a patch, a concept counts by how far it beats the `rivals`, which span all things.

    Otherwise any clear object, whatever it is, would raise every concept.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        concepts: ConceptVectors,
        rivals: Floats,
        arithmetic: Arithmetic,
    ) -> None:
        def on_device(array: object) -> Tensor:
            return torch.as_tensor(array, device=arithmetic.device)

        shares = np.where(concepts.on_patches, FRAME_SHARE, 1).astype(np.float32)
        against = torch.from_numpy(np.concatenate([rivals, concepts.vectors[concepts.on_patches]]))
        self._tower = ImageTower(checkpoint, arithmetic)
        self._place = arithmetic.place
        self._frame_vectors = on_device(concepts.vectors.T * shares)
        self._biases = on_device(concepts.biases)
        self._on_patches = on_device(np.flatnonzero(concepts.on_patches))
        self._rival_count = len(rivals)
        self._against_patches = arithmetic.linear(against, torch.zeros(len(against)))

    def __call__(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """Float32 scores (n, concepts) and unit embeddings (n, width)."""
        frames, patches = self._tower.embed(pictures)
        products = self._against_patches(self._place(patches))
        rivals, own = products[..., : self._rival_count], products[..., self._rival_count :]
        bar = (rivals.float() * RIVAL_SHARPNESS).logsumexp(-1, keepdim=True) / RIVAL_SHARPNESS
        scores = torch.addmm(self._biases, frames, self._frame_vectors)
        return scores.index_add_(1, self._on_patches, mean_of_best_two(own - bar)), frames


def mean_of_best_two(scores: Tensor) -> Tensor:
    """Reduces (n, patches, concepts) over patches, whose number is even.

    A tournament of sorted pairs. It is exact, and works on whole rows at once, unlike `topk`.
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
