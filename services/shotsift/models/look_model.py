"""Asks SmolVLM2 whether a picture shows something, in one pass and without generating text.

Like the towers, it runs straight from the stored tensors. A test holds it equal to transformers.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Bytes
from shotsift.core.errors import ShotsiftError
from shotsift.models import spec
from shotsift.models.layers import Arithmetic, TowerWeights, Transform
from shotsift.models.weight_files import read_tokenizer

# The chat template, around the picture's tokens and after the question.
_OPENING = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_PICTURE = "<fake_token_around_image>"
_CLOSING = "<end_of_utterance>\nAssistant:"
_ANSWERS = " Yes", " No"
_MAX_TEXT_CHARACTERS = 300
# Several standing queries often ask about one frame, and the picture is most of the work.
_REMEMBERED_PICTURES = 16

# Takes the tokens, their rotary turns, and which may attend to which.
_Attention = Callable[[Tensor, Tensor, Tensor], Tensor]


def look_arithmetic(device: str, *, is_exact: bool = False) -> Arithmetic:
    """Gives the quickest precision that is safe on the device, or fp32 if `is_exact`."""
    usual = Arithmetic.choose(device, "fp32" if is_exact else "auto")
    if usual.precision != "fp16":
        return usual if is_exact else Arithmetic.for_requests()
    # The model was trained in bf16, and its largest channels leave fp16 little room.
    has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    return Arithmetic(usual.device, "bf16" if has_bf16 else "fp32")


class LookModel:
    """For one thread at a time."""

    def __init__(self, folder: Path, arithmetic: Arithmetic, threads: int = 0) -> None:
        """The folder holds `spec.LOOK_FILES`. `threads` applies to the whole process."""
        if threads:
            torch.set_num_threads(threads)
        self._arithmetic, self._finer = arithmetic, arithmetic.without_int8()
        tokenizer, weights = (folder / name for name in spec.LOOK_FILES)
        self._read_tokenizer(tokenizer)
        try:
            self._read_image_tower(weights)
            self._read_language_model(weights)
        except SafetensorError as error:
            raise ShotsiftError(f"{weights} is not {spec.LOOK_NAME}: {error}") from None
        self._picture_tokens = lru_cache(_REMEMBERED_PICTURES)(self._embed_picture)

    @torch.inference_mode()
    def __call__(self, picture: Bytes, texts: Sequence[str]) -> list[float]:
        """Gives each text's logit of yes less that of no. The picture is RGB of any size."""
        side = spec.LOOK_SIDE
        square = Image.fromarray(picture).resize((side, side), Image.Resampling.LANCZOS)
        seen = self._picture_tokens(square.tobytes())
        shared = torch.cat([self._embed(self._opening), seen, self._embed(self._after_picture)])
        questions = [self._embed(self.question_ids(text)) for text in texts]
        positions, allowed, lasts = _branches(len(shared), [*map(len, questions)])
        turns = _rotary_turns(positions).to(shared.device)
        x, allowed = torch.cat([shared, *questions]), allowed.to(shared.device)
        # The residuals stay in fp32, as a few channels grow to thousands of times the others.
        for attention, mlp in self._blocks:
            x += attention(x, turns, allowed)
            x += mlp(x)
        log_odds: list[float] = (self._last_norm(x[lasts]) @ self._yes_less_no).tolist()
        if not all(map(math.isfinite, log_odds)):
            raise ShotsiftError(f"the answer of {spec.LOOK_NAME} is not a number")
        return log_odds

    def question_ids(self, text: str) -> list[int]:
        """Gives the tokens that follow the picture. What looks like a special token stays text."""
        question = spec.LOOK_QUESTION.format(text=" ".join(text.split())[:_MAX_TEXT_CHARACTERS])
        return [*self._tokenizer.encode(question).ids, *self._closing]

    def _read_tokenizer(self, path: Path) -> None:
        self._tokenizer = read_tokenizer(path)
        self._opening, self._after_picture, self._closing = (
            self._tokenizer.encode(text).ids for text in (_OPENING, _AFTER_PICTURE, _CLOSING)
        )
        self._tokenizer.encode_special_tokens = True

    def _read_image_tower(self, path: Path) -> None:
        tower = TowerWeights(path, "model.vision_model", self._arithmetic)
        kernel, bias = tower.pair("embeddings.patch_embedding")
        # 8 bits would drown the fine detail of a patch in its mean colour.
        self._project = self._finer.linear(kernel.flatten(1), bias)
        positions = tower.tensor("embeddings.position_embedding.weight")
        self._positions = self._arithmetic.place(positions)
        self._encoder, self._image_norm = tower.encoder(), tower.norm("post_layernorm")
        connector = TowerWeights(path, "model.connector", self._arithmetic)
        self._connect = connector.unbiased("modality_projection.proj")

    def _read_language_model(self, path: Path) -> None:
        # In 8 bits, it moves every answer by about 1 in log-odds, and saves little time.
        weights = TowerWeights(path, "model.text_model", self._finer)
        # A mapping of its own, where only the rows in use are read, so that the others can go.
        self._tokens = TowerWeights(path, "model.text_model", self._arithmetic).tensor(
            "embed_tokens.weight"
        )
        self._blocks = [
            (_attention(weights, f"layers.{depth}"), _mlp(weights, f"layers.{depth}"))
            for depth in range(spec.LOOK_DEPTH)
        ]
        self._last_norm = _norm(weights, "norm")
        head = TowerWeights(path, "lm_head", self._arithmetic).tensor("weight")
        yes, no = (head[self._tokenizer.encode(answer).ids[0]] for answer in _ANSWERS)
        self._yes_less_no = (yes - no).to(self._arithmetic.device, torch.float32)

    def _embed(self, ids: list[int]) -> Tensor:
        return self._tokens[ids].to(self._arithmetic.device, torch.float32)

    def _embed_picture(self, rgb: bytes) -> Tensor:
        """Gives the language model's 64 tokens for a square picture's bytes."""
        across, group = spec.LOOK_SIDE // spec.PATCH_SIDE, spec.LOOK_PATCHES_A_SIDE
        pixels = torch.tensor(np.frombuffer(rgb, np.uint8), device=self._arithmetic.device)
        squares = pixels.view(across, spec.PATCH_SIDE, across, spec.PATCH_SIDE, 3)
        patches = squares.permute(0, 2, 4, 1, 3).reshape(1, across**2, -1) / 127.5 - 1
        x = self._arithmetic.place(self._project(self._finer.place(patches))).add_(self._positions)
        grid = self._image_norm(self._encoder(x)).view(across // group, group, across // group, -1)
        return self._connect(grid.transpose(1, 2).flatten(2).flatten(0, 1)).float()


def _branches(shared: int, lengths: Sequence[int]) -> tuple[Tensor, Tensor, list[int]]:
    """Lays questions end to end after a shared start, so that each sees only that and itself.

    Gives each token's position, whether a token may attend to another, and each question's end.
    """
    positions = torch.cat([torch.arange(shared), *(shared + torch.arange(n) for n in lengths)])
    owners = torch.arange(1 + len(lengths)).repeat_interleave(torch.tensor([shared, *lengths]))
    allowed = ((owners[:, None] == owners) | (owners == 0)).tril()
    return positions, allowed, (shared - 1 + np.cumsum(lengths)).tolist()


def _rotary_turns(positions: Tensor) -> Tensor:
    """Gives the cosines and sines of rotary embedding, as (2, tokens, half a head's width)."""
    shares = torch.arange(0, spec.LOOK_HEAD_WIDTH, 2) / spec.LOOK_HEAD_WIDTH
    angles = positions[:, None] * spec.LOOK_ROTARY_BASE**-shares
    return torch.stack([angles.cos(), angles.sin()])


def _norm(weights: TowerWeights, name: str) -> Transform:
    gain = weights.tensor(f"{name}.weight").to(weights.arithmetic.device, torch.float32, copy=True)
    return lambda x: functional.rms_norm(x, gain.shape, gain, spec.LOOK_NORM_EPSILON)


def _attention(weights: TowerWeights, block: str) -> _Attention:
    norm, place = _norm(weights, f"{block}.input_layernorm"), weights.arithmetic.place
    *projections, merge = (weights.unbiased(f"{block}.self_attn.{p}_proj") for p in "qkvo")

    def rotated(heads: Tensor, turns: Tensor) -> Tensor:
        (first, second), (cos, sin) = heads.chunk(2, -1), turns
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)

    def apply(x: Tensor, turns: Tensor, allowed: Tensor) -> Tensor:
        x = place(norm(x))
        q, k, v = (
            project(x).float().view(1, len(x), -1, spec.LOOK_HEAD_WIDTH).transpose(1, 2)
            for project in projections
        )
        mixed = functional.scaled_dot_product_attention(
            rotated(q, turns), rotated(k, turns), v, allowed, enable_gqa=True
        )
        return merge(place(mixed[0].transpose(0, 1).flatten(1)))

    return apply


def _mlp(weights: TowerWeights, block: str) -> Transform:
    norm, place = _norm(weights, f"{block}.post_attention_layernorm"), weights.arithmetic.place
    gate, up, down = (weights.unbiased(f"{block}.mlp.{p}_proj") for p in ("gate", "up", "down"))

    def apply(x: Tensor) -> Tensor:
        x = place(norm(x))
        return down(functional.silu(gate(x)).mul_(up(x)))

    return apply
