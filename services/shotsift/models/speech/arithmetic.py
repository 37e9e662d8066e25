"""Chooses the device and the precision of the speech models."""

import os

import torch
from torch import Tensor

from shotsift.models.layers import Arithmetic, Transform


def set_up_torch(threads: int) -> None:
    """Suits the whole process to inputs of ever new lengths. Call it before any model has run."""
    if threads:
        torch.set_num_threads(threads)
    # oneDNN would keep code and buffers for every length, which comes to 0.8 GB.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "32")
    # cuDNN would make a new plan for every length.
    torch.backends.cudnn.enabled = False
    torch.backends.cuda.enable_cudnn_sdp(False)


class SpeechArithmetic(Arithmetic):
    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> Arithmetic:
        """Prefers int8 on the CPU, even without VNNI, where the weights have only 7 bits."""
        usual = super().choose(device, precision)
        return cls.for_requests() if (usual.device, precision) == ("cpu", "auto") else usual

    def linear(self, weight: Tensor, bias: Tensor, *, gelu: bool = False) -> Transform:
        if self.precision == "int8" and not torch.cpu._is_vnni_supported():
            from shotsift.models import avx2  # numba takes half a second to start.

            return avx2.linear(self.place(weight), self.place(bias), gelu)
        return super().linear(weight, bias, gelu=gelu)
