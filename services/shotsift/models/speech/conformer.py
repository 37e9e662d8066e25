"""Parakeet's encoder, a FastConformer, run straight from the stored tensors.

On the CPU, the frames of all the sounds in a batch lie end to end, so that the large products spend
nothing on padding. A GPU's batch is padded to one of a few shapes, each of which has a CUDA graph.
A test holds both equal to transformers.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from shotsift.core.arrays import Floats
from shotsift.models.graphs import Graphs, Outputs, padded_size
from shotsift.models.layers import TowerWeights
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.facts import MAX_SOUND_SECONDS
from shotsift.models.speech.log_mel import HOP_SAMPLES, for_parakeet, is_padding

WIDTH, DEPTH, HEADS, KERNEL = 1024, 24, 8, 9
_FRAME_SAMPLES = 8 * HOP_SAMPLES
FRAME_SECONDS = _FRAME_SAMPLES / SAMPLE_RATE
_FRAMES_STEP = 32
_MAX_FRAMES = padded_size(math.ceil(MAX_SOUND_SECONDS / FRAME_SECONDS), _FRAMES_STEP)
_EPSILON = 1e-5


class _Layout:
    """Moves frames between (frames, width) and (sounds, longest, width)."""

    def __init__(self, lengths: Tensor, longest: int, *, is_packed: bool) -> None:
        self.is_padding = is_padding(lengths, longest)
        self._is_packed = is_packed
        has_gaps = is_packed and self.is_padding.any()
        self._places = (~self.is_padding).flatten().nonzero()[:, 0] if has_gaps else None

    def pad(self, rows: Tensor, *, with_zeros: bool = False) -> Tensor:
        if self._places is not None:
            size = self.is_padding.numel(), rows.shape[1]
            rows = rows.new_zeros(size).index_copy_(0, self._places, rows)
        batch = rows.view(*self.is_padding.shape, -1)
        if with_zeros and not self._is_packed:
            batch.masked_fill_(self.is_padding[..., None], 0)
        return batch

    def unpad(self, batch: Tensor) -> Tensor:
        rows = batch.flatten(0, 1)
        return rows if self._places is None else rows.index_select(0, self._places)


_Layer = Callable[[Tensor, _Layout], Tensor]


class Conformer:
    """Both ways to encode give (sounds, longest, WIDTH) in fp32, and each sound's frame count."""

    def __init__(self, weights: TowerWeights) -> None:
        self._device = weights.arithmetic.device
        self._subsample = _subsampling(weights)
        distances = torch.arange(_MAX_FRAMES - 1, -1, -1)
        angles = 10_000 ** -(torch.arange(0, WIDTH, 2) / WIDTH)[:, None] * distances
        waves = torch.stack([angles.sin(), angles.cos()]).to(self._device)
        self._blocks = [_block(weights, f"layers.{depth}", waves) for depth in range(DEPTH)]
        self._graphs = Graphs(self._encode_batch, self._device)

    def packed(self, sounds: Sequence[Floats]) -> Outputs:
        parts = [
            self._subsample(torch.from_numpy(sound)[None], torch.tensor([len(sound)]))[0][0]
            for sound in sounds
        ]
        lengths = torch.tensor([*map(len, parts)])
        layout = _Layout(lengths, int(lengths.max()), is_packed=True)
        return self._encode(torch.cat(parts), layout), lengths

    def padded(self, sounds: Sequence[Floats]) -> Outputs:
        """Short silences may follow the sounds, to fill the batch."""
        lengths = [*map(len, sounds)]
        lengths += [_FRAME_SAMPLES] * (padded_size(len(sounds)) - len(sounds))
        frames = math.ceil(max(lengths) / _FRAME_SAMPLES / _FRAMES_STEP) * _FRAMES_STEP
        batch = torch.zeros(len(lengths), frames * _FRAME_SAMPLES, device=self._device)
        for row, sound in zip(batch, sounds, strict=False):
            row[: len(sound)].copy_(torch.from_numpy(sound), non_blocking=True)
        return self._graphs(batch, torch.tensor(lengths))

    def _encode_batch(self, sounds: Tensor, lengths: Tensor) -> Outputs:
        x, lengths = self._subsample(sounds, lengths)
        return self._encode(x.flatten(0, 1), _Layout(lengths, x.shape[1], is_packed=False)), lengths

    def _encode(self, x: Tensor, layout: _Layout) -> Tensor:
        # The residuals stay in fp32, as a few channels grow far larger than the others.
        x = x.float()
        for block in self._blocks:
            x = block(x, layout)
        return layout.pad(x, with_zeros=True)


def _subsampling(weights: TowerWeights) -> Callable[[Tensor, Tensor], Outputs]:
    """Makes one frame of every eight hops. Takes padded sounds, and their lengths in samples."""
    keep, finer = weights.arithmetic.keep, weights.arithmetic.without_int8()
    first, *rest = ([*map(keep, weights.pair(f"subsampling.layers.{n}"))] for n in (0, 2, 3, 5, 6))
    kernel = first[0].to(memory_format=torch.channels_last)
    project = finer.linear(*map(keep, weights.pair("subsampling.linear")))
    place = weights.arithmetic.place

    def apply(sounds: Tensor, lengths: Tensor) -> Outputs:
        x = place(for_parakeet(sounds, lengths))
        x = functional.conv2d(x[:, None], kernel, first[1], 2, 1).relu_()
        lengths = (lengths // HOP_SAMPLES + 1) // 2
        for depthwise, pointwise in zip(rest[::2], rest[1::2], strict=True):
            x.masked_fill_(is_padding(lengths, x.shape[2])[:, None, :, None], 0)
            x = functional.conv2d(x, depthwise[0], depthwise[1], 2, 1, groups=x.shape[1])
            x = functional.conv2d(x, pointwise[0], pointwise[1]).relu_()
            lengths = (lengths + 1) // 2
        return project(finer.place(x.transpose(1, 2).flatten(2))), lengths

    return apply


def _block(weights: TowerWeights, name: str, waves: Tensor) -> _Layer:
    steps = [
        (weights.fp32_norm(f"{name}.norm_{norm}"), layer)
        for norm, layer in (
            ("feed_forward1", _feed_forward(weights, f"{name}.feed_forward1")),
            ("self_att", _attention(weights, f"{name}.self_attn", waves)),
            ("conv", _convolution(weights, f"{name}.conv")),
            ("feed_forward2", _feed_forward(weights, f"{name}.feed_forward2")),
        )
    ]
    last_norm = weights.fp32_norm(f"{name}.norm_out")

    def apply(x: Tensor, layout: _Layout) -> Tensor:
        for norm, layer in steps:
            x += layer(norm(x), layout)
        return last_norm(x).float()

    return apply


def _feed_forward(weights: TowerWeights, name: str) -> _Layer:
    widen, narrow = weights.unbiased(f"{name}.linear1"), weights.unbiased(f"{name}.linear2")
    return lambda x, _: narrow(functional.silu(widen(x), inplace=True)).mul_(0.5)


def _attention(weights: TowerWeights, name: str, waves: Tensor) -> _Layer:
    """Each logit has a term for the key's content, and one for its distance from the query."""
    keep = weights.arithmetic.keep
    project = weights.unbiased(*(f"{name}.{part}_proj" for part in "qkv"))
    merge = weights.unbiased(f"{name}.o_proj")
    content_bias, distance_bias = (keep(weights.tensor(f"{name}.bias_{b}"))[:, None] for b in "uv")
    by_distance = weights.tensor(f"{name}.relative_k_proj.weight").to(waves)
    distance_keys = keep(_distance_keys(by_distance, waves)).unflatten(0, (HEADS, -1))

    def apply(x: Tensor, layout: _Layout) -> Tensor:
        q, k, v = layout.pad(project(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        length = q.shape[2]
        in_reach = distance_keys[..., _MAX_FRAMES - length : _MAX_FRAMES + length - 1]
        logits = torch.einsum("bhqc,hcd->bhqd", q + distance_bias, in_reach)
        # From a column for each distance to one for each key: each row starts a column earlier.
        *outer, row, column = logits.stride()
        logits = logits.as_strided(
            (*q.shape[:3], length), (*outer, row - column, column), (length - 1) * column
        )
        logits = logits.masked_fill(layout.is_padding[:, None, None], -math.inf)
        mixed = functional.scaled_dot_product_attention(q + content_bias, k, v, logits)
        return merge(layout.unpad(mixed.transpose(1, 2).flatten(2)))

    return apply


def _distance_keys(weight: Tensor, waves: Tensor) -> Tensor:
    """Gives a column for each distance, from the largest to its negative.

    `waves` has the sines and the cosines down to distance 0. Their symmetry gives the other half.
    """
    scaled = waves * (WIDTH // HEADS) ** -0.5
    odd, even = (weight[:, part::2].contiguous() @ scaled[part] for part in (0, 1))
    return torch.cat([even + odd, (even - odd)[:, :-1].flip(1)], 1)


def _convolution(weights: TowerWeights, name: str) -> _Layer:
    widen, merge = (weights.unbiased(f"{name}.pointwise_conv{number}") for number in (1, 2))
    # The batch norm is folded into the kernel.
    gain, bias = weights.pair(f"{name}.norm")
    gain = gain * (weights.tensor(f"{name}.norm.running_var") + _EPSILON).rsqrt()
    bias = weights.arithmetic.keep(bias - gain * weights.tensor(f"{name}.norm.running_mean"))
    kernel = weights.tensor(f"{name}.depthwise_conv.weight") * gain[:, None, None]
    kernel = weights.arithmetic.keep(kernel[:, None])

    def apply(x: Tensor, layout: _Layout) -> Tensor:
        # As a picture with its channels last, which needs no copy.
        x = layout.pad(functional.glu(widen(x)), with_zeros=True)[:, None].permute(0, 3, 1, 2)
        x = functional.conv2d(x, kernel, bias, padding=(0, KERNEL // 2), groups=WIDTH)
        return merge(functional.silu(layout.unpad(x[:, :, 0].mT), inplace=True))

    return apply
