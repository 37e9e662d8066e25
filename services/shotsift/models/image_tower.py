"""Embeds pictures, whole and patch by patch."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Bytes, Floats
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.layers import TowerWeights
from shotsift.models.model_files import ModelFiles
from shotsift.models.spec import DEPTH, HEADS, LONE_VALUE_SCALE, PATCH_SIDE

# benchmarks/fit_balances.py makes it.
BALANCES_FILE = Path(__file__).with_name("image_balances.safetensors")


class ImageTower:
    def __init__(self, model_files: ModelFiles, arithmetic: Arithmetic) -> None:
        balances = load_file(BALANCES_FILE) if arithmetic.precision == "int8" else {}
        weights = TowerWeights(model_files.weights, "vision_model", arithmetic, balances)
        self._place = arithmetic.place
        kernel, bias = weights.pair("embeddings.patch_embedding")
        # 8 bits would drown the fine detail of a patch in its mean colour.
        finer = arithmetic.without_int8()
        self._place_finer = finer.place
        self._project = finer.linear(kernel.flatten(1) * (128 / 127.5), bias)
        self._positions = self._place(weights.tensor("embeddings.position_embedding.weight"))
        self._encoder = weights.encoder(range(DEPTH - 1))
        self._last_block = weights.encoder(range(DEPTH - 1, DEPTH))
        self._norm = weights.norm("post_layernorm")

        query, key, value = zip(
            weights.tensor("head.attention.in_proj_weight").chunk(3),
            weights.tensor("head.attention.in_proj_bias").chunk(3),
            strict=True,
        )
        # The head's one query is fixed, so it folds into the keys, whose bias then cancels out.
        probe = functional.linear(weights.tensor("head.probe"), *query).view(HEADS, 1, -1)
        keys, values = (part[0].unflatten(0, (HEADS, -1)) for part in (key, value))
        self._probes = self._place((probe @ keys)[:, 0] * probe.shape[-1] ** -0.5)
        self._values, self._value_bias = self._place(values.mT), self._place(value[1])
        merge, merge_bias = weights.pair("head.attention.out_proj")
        self._merge = finer.linear(merge, merge_bias)
        # Nothing comes between a lone value and the merge, so they are one layer.
        lone, lone_bias = (LONE_VALUE_SCALE * merge @ part for part in value)
        self._merge_lone = weights.layer("head.values", lone, lone_bias + merge_bias)
        self._head_norm, self._mlp = weights.norm("head.layernorm"), weights.mlp("head.mlp")

    def embed(self, pictures: Tensor, *, with_patches: bool = True) -> tuple[Tensor, Tensor]:
        """Maps uint8 RGB (n, 3, 224, 224) to unit vectors: (n, width) and (n, 196, width).

        A patch's vector is what the pooling head would give if that patch had all its attention.
        It is taken from before and after the last block, which blurs where things are.
        """
        squares = pictures.unfold(2, PATCH_SIDE, PATCH_SIDE).unfold(3, PATCH_SIDE, PATCH_SIDE)
        pixels = squares.permute(0, 2, 3, 1, 4, 5).flatten(3).flatten(1, 2)
        # These steps are exact even in bf16. The kernel holds the rest of the scale.
        patches = self._place_finer(pixels).sub_(127.5).div_(128)
        earlier = self._encoder(self._place(self._project(patches)).add_(self._positions))
        final = self._last_block(earlier)
        tokens = self._norm(final)
        means = (self._probes @ tokens.mT).softmax(-1) @ tokens
        pooled = (means.transpose(0, 1) @ self._values).transpose(0, 1).flatten(1)
        merged = self._place(self._merge(self._place_finer(pooled + self._value_bias)))[:, None]
        if with_patches:
            merged = torch.cat([merged, self._merge_lone(self._norm(final, plus=earlier))], dim=1)
        vectors = self._mlp(self._head_norm(merged)).add_(merged)
        lengths = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True, dtype=torch.float32)
        return vectors[:, 0] / lengths[:, 0], vectors[:, 1:] / self._place(lengths[:, 1:])

    @torch.inference_mode()
    def embed_picture(self, picture: Bytes) -> Floats:
        """Returns the unit vector of one RGB picture (224, 224, 3)."""
        pictures = torch.tensor(picture).permute(2, 0, 1)[None]
        return self.embed(pictures, with_patches=False)[0][0].cpu().numpy()

    @torch.inference_mode()
    def embed_patches(self, picture: Bytes) -> Floats:
        """Returns the unit vectors (196, width) of one RGB picture's patches."""
        pictures = torch.tensor(picture).permute(2, 0, 1)[None]
        return self.embed(pictures)[1][0].float().cpu().numpy()
