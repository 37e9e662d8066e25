"""Whisper's encoder and decoder, of any size, run straight from the stored tensors.

A test holds them equal to transformers.
"""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from shotsift.models.arithmetic import Arithmetic, Transform
from shotsift.models.graphs import Graphs, Outputs, padded_size
from shotsift.models.layers import TowerWeights
from shotsift.models.speech.log_mel import for_whisper, is_padding

_HEAD_WIDTH = 64
_MOST_SOUNDS = {"cpu": 4, "cuda": 16}
# The decoder attends to a multiple of so many frames and tokens, so that its graphs are few.
_FRAMES_STEP, _TOKENS_STEP = {"cpu": 1, "cuda": 512}, 64


class _Attention:
    """Queries, keys and values are (sounds, heads, tokens, _HEAD_WIDTH)."""

    def __init__(self, weights: TowerWeights, name: str) -> None:
        self.norm = weights.fp32_norm(f"{name}_layer_norm")
        self._query, self._merge = (weights.linear(f"{name}.{p}_proj") for p in ("q", "out"))
        weight, bias = weights.pair(f"{name}.v_proj")
        self._key_and_value = weights.arithmetic.linear(
            torch.cat([weights.tensor(f"{name}.k_proj.weight"), weight]),
            torch.cat([torch.zeros_like(bias), bias]),
        )

    def queries(self, x: Tensor) -> Tensor:
        return self._query(x).view(*x.shape[:2], -1, _HEAD_WIDTH).transpose(1, 2)

    def keys_and_values(self, x: Tensor) -> Tensor:
        return self._key_and_value(x).view(*x.shape[:2], 2, -1, _HEAD_WIDTH).permute(2, 0, 3, 1, 4)

    def __call__(self, queries: Tensor, known: Tensor, bias: Tensor | None = None) -> Tensor:
        mixed = functional.scaled_dot_product_attention(queries, known[0], known[1], bias)
        return self._merge(mixed.transpose(1, 2).flatten(2))


class Encoder:
    def __init__(self, path: Path, config: dict[str, Any], arithmetic: Arithmetic) -> None:
        weights = TowerWeights(path, "model.encoder", arithmetic)
        self._place, self._bands = arithmetic.place, config["num_mel_bins"]
        self._convolutions = [[*map(arithmetic.keep, weights.pair(f"conv{n}"))] for n in (1, 2)]
        self._positions = arithmetic.keep(weights.tensor("embed_positions.weight"))
        self._blocks = [
            (_Attention(weights, f"layers.{depth}.self_attn"), _mlp(weights, f"layers.{depth}"))
            for depth in range(config["encoder_layers"])
        ]
        self._last_norm = weights.fp32_norm("layer_norm")
        self._graphs = Graphs(self._run, arithmetic.device)

    def __call__(self, sound: Tensor) -> Tensor:
        """Gives a frame for every two hops, as (frames, width)."""
        return self._graphs(sound)[0].clone()

    def _run(self, sound: Tensor) -> Outputs:
        x = self._place(for_whisper(sound, self._bands).T[None])
        for stride, (kernel, bias) in enumerate(self._convolutions, 1):
            x = functional.gelu(functional.conv1d(x, kernel, bias, stride, 1))
        x = (x.mT + self._positions[: x.shape[2]]).float().contiguous()
        for attention, mlp in self._blocks:
            normed = attention.norm(x)
            x += attention(attention.queries(normed), attention.keys_and_values(normed))
            x += mlp(x)
        return (self._last_norm(x)[0],)


class Decoder:
    """Decodes one batch at a time, of at most `most_sounds`."""

    def __init__(self, path: Path, config: dict[str, Any], arithmetic: Arithmetic) -> None:
        weights, self._device = TowerWeights(path, "model.decoder", arithmetic), arithmetic.device
        # On the CPU, a mapping of its own, where only the rows in use are read.
        tokens = TowerWeights(path, "model.decoder", arithmetic).tensor("embed_tokens.weight")
        self._tokens = tokens.to(self._device)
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
        self.most_sounds = _MOST_SOUNDS[self._device]
        # The keys and values of frames and of tokens stay in one place, where a graph finds them.
        shape = len(self._blocks), 2, self.most_sounds, tokens.shape[1] // _HEAD_WIDTH
        self._heard, self._read = (
            self._positions.new_empty(*shape, length, _HEAD_WIDTH)
            for length in (
                padded_size(config["max_source_positions"], _FRAMES_STEP[self._device]),
                padded_size(config["max_target_positions"], _TOKENS_STEP),
            )
        )
        self._graphs = Graphs(self._step, self._device)

    def start(self, sounds: Sequence[Tensor]) -> Callable[[list[int]], Outputs]:
        """Takes each sound's frames, and gives a function that takes each one's next token.

        It returns the logits of the token after that, and the alignment heads' logits for where
        that token is, as (sounds, heads, frames).
        """
        count, positions = len(sounds), itertools.count()
        spare = padded_size(count) - count if self._device == "cuda" else 0
        lengths = torch.tensor([*map(len, sounds), *[1] * spare], device=self._device)
        longest = padded_size(max(map(len, sounds)), _FRAMES_STEP[self._device])
        self._heard[:, :, : count + spare, :, :longest] = 0
        x = pad_sequence([*sounds], batch_first=True)
        for heard, (_, listen, _) in zip(self._heard, self._blocks, strict=True):
            heard[:, :count, :, : x.shape[1]] = listen.keys_and_values(x)
        is_unheard = is_padding(lengths, longest)

        def step(tokens: list[int]) -> Outputs:
            position = next(positions)
            reach = (position // _TOKENS_STEP + 1) * _TOKENS_STEP
            if position % _TOKENS_STEP == 0:
                self._read[:, :, : count + spare, :, position:reach] = 0
            given = torch.tensor(tokens + [0] * spare), torch.arange(reach) > position, is_unheard
            return tuple(output[:count].clone() for output in self._graphs(*given))

        return step

    def _step(self, tokens: Tensor, is_unread: Tensor, is_unheard: Tensor) -> Outputs:
        position, looks = (~is_unread).sum(0, keepdim=True) - 1, []
        x = (self._tokens[tokens].float() + self._positions[position])[:, None]
        unread, unheard = (
            self._read.new_zeros(mask.shape).masked_fill_(mask, -torch.inf)
            for mask in (is_unread[None], is_unheard[:, None, None])
        )
        for depth, (reread, listen, mlp) in enumerate(self._blocks):
            read = self._read[depth, :, : len(x), :, : len(is_unread)]
            heard = self._heard[depth, :, : len(x), :, : is_unheard.shape[1]]
            normed = reread.norm(x)
            read.index_copy_(3, position, reread.keys_and_values(normed))
            x += reread(reread.queries(normed), read, unread)
            queries = listen.queries(listen.norm(x))
            x += listen(queries, heard, unheard)
            x += mlp(x)
            looks += [
                queries[:, head] * _HEAD_WIDTH**-0.5 @ heard[0, :, head].mT
                for layer, head in self._alignment_heads
                if layer == depth
            ]
        return self._head(self._last_norm(x))[:, 0].float(), torch.cat(looks, 1).float()


def _mlp(weights: TowerWeights, block: str) -> Transform:
    norm, mlp = weights.fp32_norm(f"{block}.final_layer_norm"), weights.mlp(block)
    return lambda x: mlp(norm(x))
