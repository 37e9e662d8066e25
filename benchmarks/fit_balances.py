"""Fits the balances of both towers' 8-bit layers, and overwrites the package's files of them.

Rounding adds noise to a layer's output in proportion to the lengths of its input and its weights.
A balance is the mean and spread of each input channel that make this least, where each token and
output counts by its squared gradient on the concepts' scores. The pictures are the demo's
photographs, and the texts are made of concepts' names. No benchmark of accuracy uses either.
"""

from collections.abc import Iterator
from unittest import mock

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from shotsift.concepts.vectors import read_vectors
from shotsift.extractor.scoring import registration_for
from shotsift.media.demo_video import PHOTOGRAPHS, photograph
from shotsift.models import image_tower, text_tower
from shotsift.models.arithmetic import Arithmetic
from shotsift.models.layers import TowerWeights
from shotsift.models.model_files import find_model
from shotsift.models.spec import FRAME_SHARE, PATCHES, PICTURE_SIDE

# So few pictures leave some channels silent. None counts as less than this share of the median.
FLOOR = 0.1
EXACT = Arithmetic("cpu", "fp32")
PROMPTS = (
    "a photo of {}",
    "{} with {}",
    "a {} next to a {}",
    "a man holding a {} in front of a {}",
    "two people are looking at the {} and some {} at night",
    "a woman in a red {} stands by the {}, while a large {} is on the {}.",
)


class WatchedLayer:
    def __init__(self, weight: Tensor, bias: Tensor, gelu: bool) -> None:
        self.weight, self.bias, self.gelu = weight, bias, gelu
        self.moments, self.columns = torch.zeros(2, weight.shape[1]), torch.zeros(len(weight))
        self.inputs = 0

    def __call__(self, x: Tensor) -> Tensor:
        rows, y = x.detach()[0].clone(), functional.linear(x, self.weight, self.bias)
        y.requires_grad_().register_hook(lambda gradient: self.count(rows, gradient[0] ** 2))
        return functional.gelu(y, approximate="tanh") if self.gelu else y.clone()

    def count(self, rows: Tensor, harm: Tensor) -> None:
        """Each picture or text has the same weight."""
        by_token, by_column = harm @ (self.weight**2).sum(1), (rows**2).sum(1) @ harm
        self.moments += by_token / by_token.sum() @ torch.stack([rows, rows**2])
        self.columns += by_column / by_column.sum()
        self.inputs += 1

    def balance(self) -> Tensor:
        mean, square = self.moments / self.inputs
        inputs, weights = (square - mean**2).clamp(min=0), self.columns @ self.weight**2
        inputs, weights = (power + FLOOR * power.median() for power in (inputs, weights))
        spread = (inputs / weights) ** 0.25
        return torch.stack([mean, spread / spread.median()]).half()


def pictures() -> Iterator[Image.Image]:
    size = PICTURE_SIDE, PICTURE_SIDE
    for number, name in enumerate(PHOTOGRAPHS):
        yield photograph(name).resize(size)
        if number < 4:  # Television has flat areas too.
            ground = ("black", "white", "navy", "grey")[number]
            yield ImageOps.pad(photograph(name).resize((224, 150)), size, color=ground)


def texts(names: list[str]) -> Iterator[str]:
    random = np.random.default_rng(0)
    for prompt in PROMPTS * 5:
        yield prompt.format(*random.choice(names, 4))


def picture_vectors() -> Iterator[Tensor]:
    tower = image_tower.ImageTower(find_model(), EXACT)
    for picture in pictures():
        frame, patches = tower.embed(torch.tensor(np.asarray(picture)).permute(2, 0, 1)[None])
        yield torch.cat([FRAME_SHARE * frame, (1 - FRAME_SHARE) * patches[0] / PATCHES**0.5])


def text_vectors(names: list[str]) -> Iterator[Tensor]:
    tower = text_tower.TextTower(find_model(), EXACT)
    for text in texts(names):
        yield tower.vectors([text])


def fit(outputs: Iterator[Tensor], concepts: Tensor) -> dict[str, Tensor]:
    """`outputs` builds a tower, and gives its vectors for one input at a time."""
    layers: dict[str, WatchedLayer] = {}

    def watched(_: object, name: str, weight: Tensor, bias: Tensor, *, gelu: bool = False):
        return layers.setdefault(name, WatchedLayer(weight, bias, gelu))

    def norm_of_a_copy(x: Tensor, *rest: object, norm=functional.layer_norm) -> Tensor:
        """The tower goes on to change `x`, which the gradient needs."""
        return norm(x.clone(), *rest)

    torch.manual_seed(0)
    with (
        mock.patch.object(TowerWeights, "layer", watched),
        mock.patch.object(functional, "layer_norm", norm_of_a_copy),
    ):
        for vectors in outputs:
            (vectors * (torch.randn(len(vectors), len(concepts)) @ concepts)).sum().backward()
    return {name: layer.balance() for name, layer in layers.items()}


if __name__ == "__main__":
    banks = registration_for((), ()).banks
    concepts = torch.tensor(np.concatenate([read_vectors(bank).vectors for bank in banks]))
    names = [concept.name for bank in banks for concept in bank.concepts]
    save_file(fit(text_vectors(names), concepts), text_tower.BALANCES_FILE)
    save_file(fit(picture_vectors(), concepts), image_tower.BALANCES_FILE)
