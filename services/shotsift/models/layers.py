"""The layers that both towers share, in each precision.

They run straight from the stored tensors: importing transformers would take longer than
indexing a short clip, and it offers no packed or 8-bit weights. Tests hold the two equal.
"""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from shotsift.models.arithmetic import Arithmetic, Transform
from shotsift.models.spec import DEPTH, NORM_EPSILON


class Norm:
    def __init__(self, weight: Tensor, bias: Tensor, arithmetic: Arithmetic) -> None:
        self._parameters = arithmetic.place(weight), arithmetic.place(bias), NORM_EPSILON
        self._add_and_norm = _add_and_norm
        if arithmetic.has_gpu_kernels:
            from shotsift.models import gpu_kernels

            self._add_and_norm = gpu_kernels.add_and_norm
        elif arithmetic.precision == "int8":
            from shotsift.models import int8

            self._add_and_norm = int8.add_and_norm

    def __call__(self, x: Tensor, plus: Tensor | None = None) -> Tensor:
        """Adds `plus` to `x` in place, and returns the layer norm. Both must be contiguous."""
        if plus is None:
            return functional.layer_norm(x, x.shape[-1:], *self._parameters)
        return self._add_and_norm(x, plus, *self._parameters)


def _add_and_norm(x: Tensor, other: Tensor, weight: Tensor, bias: Tensor, epsilon: float) -> Tensor:
    return functional.layer_norm(x.add_(other), weight.shape, weight, bias, epsilon)


class TowerWeights:
    """One tower's tensors, read from the mapped file as they are asked for."""

    def __init__(
        self, path: Path, tower: str, arithmetic: Arithmetic, balances: Mapping[str, Tensor] = {}
    ) -> None:
        """`balances` are those of `int8.linear`, by the layers' names."""
        self._balances = balances
        self._file = safe_open(path, framework="pt")
        self._tower = tower
        self.arithmetic = arithmetic

    def tensor(self, name: str) -> Tensor:
        tensor: Tensor = self._file.get_tensor(f"{self._tower}.{name}")
        return tensor

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def linear(self, name: str, *, gelu: bool = False) -> Transform:
        return self.layer(name, *self.pair(name), gelu=gelu)

    def layer(self, name: str, weight: Tensor, bias: Tensor, *, gelu: bool = False) -> Transform:
        return self.arithmetic.linear(weight, bias, gelu=gelu, balance=self._balances.get(name))

    def unbiased(self, *names: str) -> Transform:
        """Gives these layers, which have no bias, as one whose outputs lie side by side."""
        parts = [self.tensor(f"{name}.weight").flatten(1) for name in names]
        weight = torch.cat(parts) if len(parts) > 1 else parts[0]
        return self.arithmetic.linear(weight, torch.zeros(len(weight)))

    def norm(self, name: str) -> Norm:
        return Norm(*self.pair(name), self.arithmetic)

    def fp32_norm(self, name: str) -> Transform:
        """Gives a layer norm with torch's own epsilon, from fp32 to the arithmetic's type."""
        gain, bias = map(Arithmetic(self.arithmetic.device, "fp32").keep, self.pair(name))
        place = self.arithmetic.place
        return lambda x: place(functional.layer_norm(x, gain.shape, gain, bias))

    def mlp(self, name: str) -> Transform:
        widen, narrow = self.linear(f"{name}.fc1", gelu=True), self.linear(f"{name}.fc2")
        return lambda x: narrow(widen(x))

    def encoder(self, depths: range = range(DEPTH)) -> Transform:
        """Returns these blocks as a function that keeps the shape (batch, tokens, width)."""
        steps = []
        for name in (f"encoder.layers.{depth}" for depth in depths):
            steps.append((self.norm(f"{name}.layer_norm1"), self._attention(f"{name}.self_attn")))
            steps.append((self.norm(f"{name}.layer_norm2"), self.mlp(f"{name}.mlp")))
        (first_norm, first_layer), *rest = steps

        def apply(x: Tensor) -> Tensor:
            # Each residual is added by the next norm, which reads it anyway.
            update = first_layer(first_norm(x))
            for norm, layer in rest:
                x, update = update, layer(norm(update, plus=x))
            return update.add_(x)

        return apply

    def _attention(self, name: str) -> Transform:
        weights, biases = zip(*(self.pair(f"{name}.{p}_proj") for p in "qkv"), strict=True)
        project = self.layer(f"{name}.qkv", torch.cat(weights), torch.cat(biases))
        merge, attend = self.linear(f"{name}.out_proj"), self.arithmetic.attend
        return lambda x: merge(attend(project(x)))
