"""Whisper's encoder and decoder, of any size, run straight from the stored tensors.

A test holds them equal to transformers.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from shotsift.models.layers import Arithmetic, TowerWeights, Transform

_HEAD_WIDTH = 64


class _Attention:
    """Queries, keys and values are (1, heads, tokens, _HEAD_WIDTH)."""

    def __init__(self, weights: TowerWeights, name: str) -> None:
        self.norm = weights.fp32_norm(f"{name}_layer_norm")
        self._query, self._value = (weights.linear(f"{name}.{part}_proj") for part in "qv")
        self._key = weights.unbiased(f"{name}.k_proj")
        self._merge = weights.linear(f"{name}.out_proj")

    def queries(self, x: Tensor) -> Tensor:
        return _heads(self._query(x))

    def keys_and_values(self, x: Tensor) -> Tensor:
        return torch.stack([_heads(self._key(x)), _heads(self._value(x))])

    def __call__(self, queries: Tensor, keys_and_values: Tensor) -> Tensor:
        mixed = functional.scaled_dot_product_attention(queries, *keys_and_values)
        return self._merge(mixed[0].transpose(0, 1).flatten(1))


class Encoder:
    def __init__(self, path: Path, config: dict[str, Any], arithmetic: Arithmetic) -> None:
        weights = TowerWeights(path, "model.encoder", arithmetic)
        self._place = arithmetic.place
        self._convolutions = [[*map(arithmetic.keep, weights.pair(f"conv{n}"))] for n in (1, 2)]
        self._positions = arithmetic.keep(weights.tensor("embed_positions.weight"))
        self._blocks = [
            (_Attention(weights, f"layers.{depth}.self_attn"), _mlp(weights, f"layers.{depth}"))
            for depth in range(config["encoder_layers"])
        ]
        self._last_norm = weights.fp32_norm("layer_norm")

    def __call__(self, spectrogram: Tensor) -> Tensor:
        """Gives a frame for every two hops, as (frames, width)."""
        x = self._place(spectrogram.T)
        for stride, (kernel, bias) in enumerate(self._convolutions, 1):
            x = functional.gelu(functional.conv1d(x, kernel, bias, stride, 1))
        x = (x.T + self._positions[: x.shape[1]]).float().contiguous()
        for attention, mlp in self._blocks:
            normed = attention.norm(x)
            x += attention(attention.queries(normed), attention.keys_and_values(normed))
            x += mlp(x)
        return self._last_norm(x)


class Decoder:
    def __init__(self, path: Path, config: dict[str, Any], arithmetic: Arithmetic) -> None:
        weights = TowerWeights(path, "model.decoder", arithmetic)
        # A mapping of its own, where only the rows in use are read.
        self._tokens = TowerWeights(path, "model.decoder", arithmetic).tensor("embed_tokens.weight")
        self._positions = arithmetic.keep(weights.tensor("embed_positions.weight"))
        self._blocks = [
            (
                _Attention(weights, f"layers.{depth}.self_attn"),
                _Attention(weights, f"layers.{depth}.encoder_attn"),
                _mlp(weights, f"layers.{depth}"),
            )
            for depth in range(config["decoder_layers"])
        ]
        self._last_norm = weights.fp32_norm("layer_norm")
        self._head = weights.unbiased("embed_tokens")
        self._alignment_heads: Sequence[Sequence[int]] = config["alignment_heads"]

    def start(self, frames: Tensor) -> Callable[[int], tuple[Tensor, Tensor]]:
        """Gives a function that takes one token after another of the text for these frames.

        It returns the logits of the next token, and the alignment heads' logits for where that
        token is, as (heads, frames).
        """
        heard = [listen.keys_and_values(frames) for _, listen, _ in self._blocks]
        read = [each[..., :0, :] for each in heard]

        def step(token: int) -> tuple[Tensor, Tensor]:
            position = self._positions[read[0].shape[-2]]
            x, looks = self._tokens[[token]].to(position.device, torch.float32) + position, []
            for depth, (reread, listen, mlp) in enumerate(self._blocks):
                normed = reread.norm(x)
                read[depth] = torch.cat([read[depth], reread.keys_and_values(normed)], -2)
                x += reread(reread.queries(normed), read[depth])
                queries = listen.queries(listen.norm(x))
                x += listen(queries, heard[depth])
                x += mlp(x)
                looks += [
                    heard[depth][0, 0, head] @ (queries[0, head, 0] * _HEAD_WIDTH**-0.5)
                    for layer, head in self._alignment_heads
                    if layer == depth
                ]
            return self._head(self._last_norm(x))[0].float().cpu(), torch.stack(looks).float().cpu()

        return step


def _heads(x: Tensor) -> Tensor:
    return x.view(len(x), -1, _HEAD_WIDTH).transpose(0, 1)[None]


def _mlp(weights: TowerWeights, block: str) -> Transform:
    norm, mlp = weights.fp32_norm(f"{block}.final_layer_norm"), weights.mlp(block)
    return lambda x: mlp(norm(x))
