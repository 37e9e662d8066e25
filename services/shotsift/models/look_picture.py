"""SmolVLM2's image tower, which turns a picture into 64 tokens of the language model."""

from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from shotsift.core.arrays import Bytes
from shotsift.models import spec
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.graphs import Graphs, Outputs
from shotsift.models.layers import TowerWeights

_FILTER = Image.Resampling.LANCZOS


class PictureTokens:
    def __init__(self, path: Path, arithmetic: Arithmetic) -> None:
        self._arithmetic, self._finer = arithmetic, arithmetic.without_int8()
        tower = TowerWeights(path, "model.vision_model", arithmetic)
        kernel, bias = tower.pair("embeddings.patch_embedding")
        # 8 bits would drown the fine detail of a patch in its mean colour.
        self._project = self._finer.linear(*map(self._finer.keep, (kernel.flatten(1), bias)))
        self._positions = arithmetic.keep(tower.tensor("embeddings.position_embedding.weight"))
        self._encoder, self._norm = tower.encoder(), tower.norm("post_layernorm")
        connector = TowerWeights(path, "model.connector", arithmetic)
        self._connect = connector.unbiased("modality_projection.proj")
        self._graphs = Graphs(self._run, arithmetic.device)

    def __call__(self, picture: Bytes) -> Tensor:
        """Takes RGB of any size. The next call may overwrite the tokens."""
        if self._arithmetic.device == "cuda":
            return self._graphs(squared(torch.from_numpy(picture.copy()).to("cuda")))[0]
        square = Image.fromarray(picture).resize((spec.LOOK_SIDE, spec.LOOK_SIDE), _FILTER)
        return self._graphs(torch.from_numpy(np.array(square)))[0]

    def _run(self, pixels: Tensor) -> Outputs:
        across, group = spec.LOOK_SIDE // spec.PATCH_SIDE, spec.LOOK_PATCHES_A_SIDE
        squares = pixels.view(across, spec.PATCH_SIDE, across, spec.PATCH_SIDE, 3)
        patches = squares.permute(0, 2, 4, 1, 3).reshape(1, across**2, -1) / 127.5 - 1
        x = self._arithmetic.place(self._project(self._finer.place(patches))).add_(self._positions)
        grid = self._norm(self._encoder(x)).view(across // group, group, across // group, -1)
        return (self._connect(grid.transpose(1, 2).flatten(2).flatten(0, 1)).float(),)


def squared(pixels: Tensor) -> Tensor:
    """Resizes (height, width, 3) as Pillow does, which would take longer than a GPU's look."""
    x = pixels.permute(2, 0, 1).float()
    for side in pixels.shape[1::-1]:
        x = (x @ _resampling(side, x.device)).round_().clamp_(0, 255).mT
    return x.permute(1, 2, 0).contiguous()


@lru_cache(16)
def _resampling(side: int, device: torch.device) -> Tensor:
    """Gives each old pixel's share in each new one, as (side, LOOK_SIDE)."""
    shares = Image.fromarray(np.eye(side, dtype=np.float32)).resize((spec.LOOK_SIDE, side), _FILTER)
    return torch.tensor(np.asarray(shares), device=device)
