"""The layers that both towers share, in each precision.

They run straight from the checkpoint's tensors: importing transformers would take longer than
indexing a short clip, and it offers no packed or 8-bit weights. Tests hold the two equal.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from shotsift.core.errors import ShotsiftError

HEADS = 12
DEPTH = 12
_NORM_EPSILON = 1e-6

Layer = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Arithmetic:
    """Where the model runs, and how exactly."""

    device: str
    precision: str

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Arithmetic":
        if device != "cpu" and torch.cuda.is_available():
            if precision == "int8":
                raise ShotsiftError("int8 runs on the CPU only; add --device cpu")
            return cls("cuda", "fp16" if precision == "auto" else precision)
        if device == "cuda":
            raise ShotsiftError("--device cuda was asked for, but torch finds no GPU")
        # Without VNNI, x86 sums 8-bit products in 16 bits, which overflow.
        has_int8 = torch.cpu._is_vnni_supported()
        if precision == "int8" and not has_int8:
            raise ShotsiftError("int8 needs a processor with AVX-512 VNNI")
        if precision != "auto":
            return cls("cpu", precision)
        if torch.cpu._is_avx512_bf16_supported():
            return cls("cpu", "bf16")
        return cls("cpu", "int8" if has_int8 else "fp32")

    @property
    def dtype(self) -> torch.dtype:
        return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(self.precision, torch.float32)

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def linear(self, weight: Tensor, bias: Tensor, *, gelu: bool = False) -> Layer:
        weight, bias = self.place(weight), self.place(bias)
        if self == Arithmetic("cpu", "bf16") and torch.cpu._is_avx512_bf16_supported():
            return _packed_linear(weight, bias, gelu)
        product = (
            _int8_linear(weight, bias)
            if self.precision == "int8"
            else lambda x: functional.linear(x, weight, bias)
        )
        return (lambda x: functional.gelu(product(x), approximate="tanh")) if gelu else product


def _packed_linear(weight: Tensor, bias: Tensor, gelu: bool) -> Layer:
    """Weights laid out once for oneDNN, which also folds the activation into the product."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
    activation: tuple[str, list[float], str] = ("gelu", [], "tanh") if gelu else ("none", [], "")
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, *activation)


def _int8_linear(weight: Tensor, bias: Tensor) -> Layer:
    """Scales each token on its own, because a few tokens are far larger than the rest."""

    def steps(rows: Tensor) -> Tensor:
        return rows.abs().amax(-1, keepdim=True).clamp_min_(1e-12) / 127

    weight_steps = steps(weight)
    packed = torch.ops.onednn.qlinear_prepack((weight / weight_steps).round().to(torch.int8), None)
    weights = (packed, weight_steps.flatten(), torch.zeros(len(weight), dtype=torch.long), None)

    def apply(x: Tensor) -> Tensor:
        token_steps = steps(x)
        codes = (x / token_steps).add_(128.5).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            codes, 1.0, 128, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(bias, product, token_steps, out=product)

    return apply


class Weights:
    """One tower's tensors, read from the mapped file as they are asked for."""

    def __init__(self, path: Path, tower: str, arithmetic: Arithmetic) -> None:
        self._file = safe_open(path, framework="pt")
        self._tower = tower
        self.arithmetic = arithmetic

    def tensor(self, name: str) -> Tensor:
        tensor: Tensor = self._file.get_tensor(f"{self._tower}.{name}")
        return tensor

    def pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")

    def linear(self, name: str, *, gelu: bool = False) -> Layer:
        return self.arithmetic.linear(*self.pair(name), gelu=gelu)

    def norm(self, name: str) -> Layer:
        weight, bias = map(self.arithmetic.place, self.pair(name))
        return lambda x: functional.layer_norm(x, weight.shape, weight, bias, _NORM_EPSILON)

    def residual_mlp(self, norm_name: str, name: str) -> Layer:
        norm = self.norm(norm_name)
        widen, narrow = self.linear(f"{name}.fc1", gelu=True), self.linear(f"{name}.fc2")
        return lambda x: narrow(widen(norm(x))).add_(x)

    def encoder(self, depths: range = range(DEPTH)) -> Layer:
        """Maps tokens (batch, tokens, width) to the same shape."""
        names = [f"encoder.layers.{depth}" for depth in depths]
        blocks = [
            (
                self._residual_attention(name),
                self.residual_mlp(f"{name}.layer_norm2", f"{name}.mlp"),
            )
            for name in names
        ]

        def apply(x: Tensor) -> Tensor:
            for attention, mlp in blocks:
                x = mlp(attention(x))
            return x

        return apply

    def _residual_attention(self, name: str) -> Layer:
        norm = self.norm(f"{name}.layer_norm1")
        weights, biases = zip(
            *(self.pair(f"{name}.self_attn.{p}_proj") for p in "qkv"), strict=True
        )
        project = self.arithmetic.linear(torch.cat(weights), torch.cat(biases))
        merge = self.linear(f"{name}.self_attn.out_proj")
        return lambda x: merge(attend(*project(norm(x)).chunk(3, -1))).add_(x)


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Multi-head attention over tensors of shape (batch, tokens, width)."""
    q, k, v = (x.unflatten(-1, (HEADS, -1)).transpose(1, 2) for x in (queries, keys, values))
    if q.is_cpu and q.dtype == torch.bfloat16:
        # torch's fused attention does not use the processor's bf16 instructions; its products do.
        mixed = ((q * q.shape[-1] ** -0.5) @ k.mT).softmax(-1) @ v
    else:
        mixed = functional.scaled_dot_product_attention(q, k, v)
    return torch.flatten(mixed.transpose(1, 2), 2)
