"""Embeds pictures, whole and patch by patch."""

import torch
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Bytes, Floats
from shotsift.models.checkpoint import Checkpoint
from shotsift.models.layers import DEPTH, Arithmetic, Weights, attend

_PATCH_SIDE = 16
# The head was trained on averages of many values, which are shorter than a single one.
_LONE_VALUE_SCALE = 0.6


class ImageTower:
    def __init__(self, checkpoint: Checkpoint, arithmetic: Arithmetic) -> None:
        weights = Weights(checkpoint.weights, "vision_model", arithmetic)
        self._place = arithmetic.place
        kernel, bias = weights.pair("embeddings.patch_embedding")
        self._kernel = self._place(kernel.flatten(1))
        self._positions = self._place(weights.tensor("embeddings.position_embedding.weight") + bias)
        self._encoder = weights.encoder(range(DEPTH - 1))
        self._last_block = weights.encoder(range(DEPTH - 1, DEPTH))
        self._norm = weights.norm("post_layernorm")

        query, key, value = zip(
            weights.tensor("head.attention.in_proj_weight").chunk(3),
            weights.tensor("head.attention.in_proj_bias").chunk(3),
            strict=True,
        )
        self._probe = self._place(functional.linear(weights.tensor("head.probe"), *query))
        self._keys, self._values = arithmetic.linear(*key), arithmetic.linear(*value)
        self._lone_values = arithmetic.linear(*(part * _LONE_VALUE_SCALE for part in value))
        self._merge = weights.linear("head.attention.out_proj")
        self._mlp = weights.residual_mlp("head.layernorm", "head.mlp")

    def embed(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """From uint8 RGB (n, 3, 224, 224) to unit vectors: (n, width) and (n, 196, width).

        A patch's vector is what the pooling head would give if that patch had all its attention.
        It is taken from before and after the last block, which blurs where things are.
        """
        pixels = self._place(pictures / 127.5 - 1)
        squares = pixels.unfold(2, _PATCH_SIDE, _PATCH_SIDE).unfold(3, _PATCH_SIDE, _PATCH_SIDE)
        patches = squares.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
        earlier = self._encoder(functional.linear(patches, self._kernel).add_(self._positions))
        final = self._last_block(earlier)
        tokens = self._norm(final)
        probes = self._probe.expand(len(tokens), -1, -1)
        pooled = attend(probes, self._keys(tokens), self._values(tokens))
        alone = self._lone_values(self._norm(final + earlier))
        vectors = self._mlp(self._merge(torch.cat([pooled, alone], dim=1)))
        vectors = functional.normalize(vectors.float(), dim=-1)
        # A view would keep every patch in memory for as long as the frame's vector.
        return vectors[:, 0].clone(), vectors[:, 1:]

    @torch.inference_mode()
    def embed_picture(self, picture: Bytes) -> Floats:
        """From RGB (224, 224, 3) to its unit vector."""
        return self.embed(torch.tensor(picture).permute(2, 0, 1)[None])[0][0].cpu().numpy()
