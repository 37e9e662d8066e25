"""Chooses a device and a precision, and does products and attention in the quickest way there."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor
from torch.nn import functional

from shotsift.core.errors import ShotsiftError
from shotsift.models import cpu_paths
from shotsift.models.devices import uses_gpu
from shotsift.models.spec import EMBEDDING_WIDTH, HEADS, NORM_EPSILON, PATCHES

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
