"""The layers that both towers share, in each precision.

They run straight from the stored tensors: importing transformers would take longer than
indexing a short clip, and it offers no packed or 8-bit weights. Tests hold the two equal.
"""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor
from torch.nn import functional

from shotsift.core.errors import ShotsiftError
from shotsift.models import cpu_paths
from shotsift.models.devices import uses_gpu
from shotsift.models.spec import DEPTH, EMBEDDING_WIDTH, HEADS, NORM_EPSILON, PATCHES

Transform = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Arithmetic:
    """The device that the model runs on, and its precision there."""

    device: str
    precision: str

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> "Arithmetic":
        if uses_gpu(device):
            if precision == "int8":
                raise ShotsiftError("int8 runs on the CPU only; add --device cpu")
            return cls("cuda", "fp16" if precision == "auto" else precision)
        if device == "cuda":
            raise ShotsiftError("--device cuda was asked for, but torch finds no GPU")
        if precision == "auto":
            return cls("cpu", "int8" if cpu_paths.int8_path() else "fp32")
        if precision == "int8":
            _int8_path()
        return cls("cpu", precision)

    @property
    def dtype(self) -> torch.dtype:
        return {"fp16": torch.float16, "bf16": torch.bfloat16}.get(self.precision, torch.float32)

    @property
    def has_gpu_kernels(self) -> bool:
        return self.device == "cuda" and self.dtype.itemsize == 2 and _kernels_run(self.dtype)

    def without_int8(self) -> "Arithmetic":
        """Gives the quickest precision for the steps that 8 bits would harm."""
        if self.precision != "int8":
            return self
        if cpu_paths.has_quick_bf16():
            return Arithmetic("cpu", "bf16")
        return Arithmetic("cpu", "int16" if cpu_paths.stops_at_avx2() else "fp32")

    def place(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, self.dtype)

    def keep(self, tensor: Tensor) -> Tensor:
        """Places a copy, which does not hold the whole file of weights in memory."""
        return tensor.to(self.device, self.dtype, copy=True)

    def linear(
        self, weight: Tensor, bias: Tensor, *, gelu: bool = False, balance: Tensor | None = None
    ) -> Transform:
        """`balance` makes 8 bits more exact: see `int8.linear`."""
        weight, bias = self.place(weight), self.place(bias)
        if self.precision == "int8":
            return _int8_path()(weight, bias, gelu, balance)
        if self.precision == "int16":
            from shotsift.models import avx2_int16

            return avx2_int16.linear(weight, bias, gelu)
        if self.device == "cpu" and self.precision == "bf16" and cpu_paths.has_quick_bf16():
            return cpu_paths.packed_linear(weight, bias, gelu)
        if gelu and self.device == "cuda":
            return partial(_cublas_linear_gelu, weight, bias)
        return cpu_paths.plain_linear(weight, bias, gelu)

    def attend(self, projected: Tensor) -> Tensor:
        """Applies multi-head attention to (batch, tokens, queries then keys then values)."""
        parts = projected.unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        softmax: Transform = partial(torch.softmax, dim=-1)
        if self.precision == "int8" and cpu_paths.has_quick_bf16():
            from shotsift.models.int8 import softmax

            parts = parts.to(torch.bfloat16, memory_format=torch.contiguous_format)
        elif self.precision == "int8" and parts.shape[-1] == 64 and cpu_paths.stops_at_avx2():
            from shotsift.models.avx2_attention import attend

            return attend(projected)
        q, k, v = parts
        if q.is_cpu and q.dtype == torch.bfloat16:
            # torch's fused attention does not use the processor's bf16 instructions; these do.
            mixed = softmax((q * q.shape[-1] ** -0.5) @ k.mT) @ v
        else:
            mixed = functional.scaled_dot_product_attention(q, k, v)
        return self.place(mixed.transpose(1, 2).flatten(2))


@cache
def _kernels_run(dtype: torch.dtype) -> bool:
    try:
        from shotsift.models import gpu_kernels

        gpu_kernels.check(dtype, PATCHES, EMBEDDING_WIDTH, NORM_EPSILON)
    except Exception as error:  # Triton, a C compiler, Python's headers or a cache may be missing.
        cause = str(error).partition("\n")[0]
        logging.getLogger(__name__).warning("the GPU is slower, as Triton cannot run: %s", cause)
        return False
    return True


def _cublas_linear_gelu(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    """cuBLAS folds the activation, in its tanh form, into the product."""
    rows = torch._addmm_activation(bias, x.flatten(0, -2), weight.T, use_gelu=True)
    return rows.view(*x.shape[:-1], -1)


def _int8_path() -> cpu_paths.Path:
    if path := cpu_paths.int8_path(however_slow=True):
        return path
    raise ShotsiftError(
        "int8 needs ARM, or x86 with AVX2 that neither ONEDNN_MAX_CPU_ISA nor "
        "ATEN_CPU_CAPABILITY rules out"
    )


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
