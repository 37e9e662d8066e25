"""Embeds pictures, whole and patch by patch."""

import torch
from torch import Tensor
from torch.nn import functional

from shotsift.models.checkpoint import Checkpoint
from shotsift.models.layers import Arithmetic, Weights, attend

_PATCH_SIDE = 16


class ImageTower:
    def __init__(self, checkpoint: Checkpoint, arithmetic: Arithmetic) -> None:
        weights = Weights(checkpoint.weights, "vision_model", arithmetic)
        self._place = arithmetic.place
        kernel, bias = weights.pair("embeddings.patch_embedding")
        self._kernel = self._place(kernel.flatten(1))
        self._positions = self._place(weights.tensor("embeddings.position_embedding.weight") + bias)
        self._encoder = weights.encoder()
        self._norm = weights.norm("post_layernorm")

        query, key, value = zip(
            weights.tensor("head.attention.in_proj_weight").chunk(3),
            weights.tensor("head.attention.in_proj_bias").chunk(3),
            strict=True,
        )
        self._probe = self._place(functional.linear(weights.tensor("head.probe"), *query))
        self._keys, self._values = arithmetic.linear(*key), arithmetic.linear(*value)
        self._merge = weights.linear("head.attention.out_proj")
        self._mlp = weights.residual_mlp("head.layernorm", "head.mlp")

    def embed(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """From uint8 RGB (n, 3, 224, 224) to unit vectors: (n, width) and (n, 196, width).

        A patch's vector is what the pooling head would give if that patch had all its attention.
        """
        pixels = self._place(pictures / 127.5 - 1)
        squares = pixels.unfold(2, _PATCH_SIDE, _PATCH_SIDE).unfold(3, _PATCH_SIDE, _PATCH_SIDE)
        patches = squares.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
        tokens = self._norm(
            self._encoder(functional.linear(patches, self._kernel).add_(self._positions))
        )
        values = self._values(tokens)
        pooled = attend(self._probe.expand(len(tokens), -1, -1), self._keys(tokens), values)
        vectors = self._mlp(self._merge(torch.cat([pooled, values], dim=1)))
        vectors = functional.normalize(vectors.float(), dim=-1)
        # A view would keep every patch in memory for as long as the frame's vector.
        return vectors[:, 0].clone(), vectors[:, 1:]
