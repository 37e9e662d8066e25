"""SmolVLM2's language model, which reads tokens after others whose keys and values it is given."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shotsift.models import spec
from shotsift.models.arithmetic import Transform
from shotsift.models.graphs import Graphs, Outputs, padded_size
from shotsift.models.layers import TowerWeights

_KEY_HEADS = 5
_TOKENS_STEP = 32

# Takes the tokens, their rotary turns, the mask, and the earlier tokens' keys and values.
_Attention = Callable[[Tensor, Tensor, Tensor, Tensor], Outputs]


class LanguageModel:
    """A cache is the keys and values of tokens, as (layers, tokens, 2 * key heads, head width)."""

    def __init__(self, weights: TowerWeights) -> None:
        self._device = weights.arithmetic.device
        self._blocks = [
            (_attention(weights, f"layers.{depth}"), _mlp(weights, f"layers.{depth}"))
            for depth in range(spec.LOOK_DEPTH)
        ]
        self._last_norm = _norm(weights, "norm")
        self._graphs = Graphs(self._run, self._device)

    def __call__(self, cache: Tensor, shared: Tensor, branches: Sequence[Tensor]) -> Outputs:
        """Reads the `shared` embeddings after the cache, and each branch alone after those.

        Gives the last state of each branch, and the cache with the shared tokens added.
        """
        x, lengths, known = torch.cat([shared, *branches]), [*map(len, branches)], cache.shape[1]
        lasts = (len(shared) - 1 + np.cumsum(lengths)).tolist()
        if self._device == "cuda":
            lengths.append(padded_size(len(x), _TOKENS_STEP) - len(x))
            x = functional.pad(x, (0, 0, 0, lengths[-1]))
        positions, mask = _lay_out(known + len(shared), lengths)
        states, cache = self._graphs(x, positions[known:], mask[known:], cache)
        return states[lasts], cache[:, : known + len(shared)].clone()

    def _run(self, x: Tensor, positions: Tensor, mask: Tensor, cache: Tensor) -> Outputs:
        shares = torch.arange(0, spec.LOOK_HEAD_WIDTH, 2, device=x.device) / spec.LOOK_HEAD_WIDTH
        angles = positions[:, None, None] * spec.LOOK_ROTARY_BASE**-shares
        turns, longer = torch.complex(angles.cos(), angles.sin()), []
        # A GPU's attention would copy a mask in every layer, unless its rows are aligned.
        bias = x.new_zeros(len(x), -(-mask.shape[1] // 16) * 16)[:, : mask.shape[1]]
        bias.masked_fill_(~mask, -torch.inf)
        # The residuals stay in fp32, as a few channels grow to thousands of times the others.
        for (attention, mlp), earlier in zip(self._blocks, cache, strict=True):
            update, keys_and_values = attention(x, turns, bias, earlier)
            x = x + update
            x += mlp(x)
            longer.append(keys_and_values)
        return self._last_norm(x), torch.stack(longer)


def empty_cache(device: str) -> Tensor:
    return torch.empty(spec.LOOK_DEPTH, 0, 2 * _KEY_HEADS, spec.LOOK_HEAD_WIDTH, device=device)


def _lay_out(shared: int, lengths: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Lays branches end to end after a shared start, so that each sees only that and itself.

    Gives each token's position, and whether a token may attend to another.
    """
    positions = np.concatenate([np.arange(shared), *(shared + np.arange(n) for n in lengths)])
    owners = np.arange(1 + len(lengths)).repeat([shared, *lengths])
    mask = np.tril((owners[:, None] == owners) | (owners == 0))
    return torch.from_numpy(positions), torch.from_numpy(mask)


def _norm(weights: TowerWeights, name: str) -> Transform:
    gain = weights.tensor(f"{name}.weight").to(weights.arithmetic.device, torch.float32, copy=True)
    return lambda x: functional.rms_norm(x, gain.shape, gain, spec.LOOK_NORM_EPSILON)


def _attention(weights: TowerWeights, block: str) -> _Attention:
    norm, place = _norm(weights, f"{block}.input_layernorm"), weights.arithmetic.place
    *turned, values = (weights.tensor(f"{block}.self_attn.{p}_proj.weight") for p in "qkv")
    # The two channels that turn together are put side by side, to be one complex number.
    pairs = torch.cat(turned).unflatten(0, (-1, 2, spec.LOOK_HEAD_WIDTH // 2)).transpose(1, 2)
    joined = torch.cat([pairs.flatten(0, 2), values])
    project = weights.arithmetic.linear(joined, torch.zeros(len(joined)))
    merge = weights.unbiased(f"{block}.self_attn.o_proj")

    def apply(x: Tensor, turns: Tensor, bias: Tensor, earlier: Tensor) -> Outputs:
        heads = project(place(norm(x))).float().unflatten(1, (-1, spec.LOOK_HEAD_WIDTH))
        torch.view_as_complex(heads[:, :-_KEY_HEADS].unflatten(2, (-1, 2))).mul_(turns)
        keys_and_values = torch.cat([earlier, heads[:, -2 * _KEY_HEADS :]])
        # Each key head serves several query heads.
        q = heads[:, : -2 * _KEY_HEADS].unflatten(1, (_KEY_HEADS, -1)).permute(1, 2, 0, 3)
        k, v = keys_and_values.transpose(0, 1)[:, None].expand(-1, q.shape[1], -1, -1).chunk(2)
        mixed = functional.scaled_dot_product_attention(q, k, v, bias)
        return merge(place(mixed.permute(2, 0, 1, 3)).flatten(1)), keys_and_values

    return apply


def _mlp(weights: TowerWeights, block: str) -> Transform:
    norm, place = _norm(weights, f"{block}.post_attention_layernorm"), weights.arithmetic.place
    gate, up, down = (weights.unbiased(f"{block}.mlp.{p}_proj") for p in ("gate", "up", "down"))

    def apply(x: Tensor) -> Tensor:
        x = place(norm(x))
        return down(functional.silu(gate(x)).mul_(up(x)))

    return apply
