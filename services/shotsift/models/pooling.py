"""Scores concepts against a frame's vectors."""

import torch
from torch import Tensor

from shotsift.core.records import ConceptVectors
from shotsift.models.layers import Arithmetic


class BankPooling:
    def __init__(self, concepts: ConceptVectors, arithmetic: Arithmetic) -> None:
        vectors = torch.from_numpy(concepts.vectors)
        self._frame_vectors = (vectors.T * concepts.frame_share).to(arithmetic.device)
        self._place = arithmetic.place
        self._against_patches = (
            arithmetic.linear(vectors, torch.zeros(len(vectors))) if concepts.on_patches else None
        )

    def score(self, frames: Tensor, patches: Tensor) -> Tensor:
        """From (n, width) and (n, patches, width) to float32 (n, concepts)."""
        scores = frames @ self._frame_vectors
        if self._against_patches is not None:
            scores += mean_of_best_four(self._against_patches(self._place(patches)))
        return scores


def mean_of_best_four(scores: Tensor) -> Tensor:
    """Reduces (n, patches, concepts) over patches, whose number is a multiple of four.

    A tournament of sorted fours. It is exact, and works on whole rows at once, unlike `topk`.
    """
    a, b, c, d = scores.chunk(4, dim=1)
    (a, b), (c, d) = _ordered(a, b), _ordered(c, d)
    # Rising then falling, as the loop expects.
    fours = [b, a, c, d]
    while True:
        (a, c), (b, d) = _ordered(fours[0], fours[2]), _ordered(fours[1], fours[3])
        fours = [*_ordered(a, b), *_ordered(c, d)]
        count = a.shape[1]
        if count == 1:
            return torch.cat(fours, dim=1).float().mean(dim=1)
        half = count // 2
        # The best four of two sorted fours are the maxima of one against the other reversed.
        fours = [
            torch.cat([torch.maximum(x[:, :half], y[:, half : 2 * half]), x[:, 2 * half :]], dim=1)
            for x, y in zip(fours, reversed(fours), strict=True)
        ]


def _ordered(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return torch.maximum(x, y), torch.minimum(x, y)
