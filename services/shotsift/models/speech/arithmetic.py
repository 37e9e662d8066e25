"""Chooses the device and the precision of the speech models."""

import torch
from torch import Tensor

from shotsift.models.layers import Arithmetic, Transform


class SpeechArithmetic(Arithmetic):
    @classmethod
    def choose(cls, device: str = "auto", precision: str = "auto") -> Arithmetic:
        """Prefers int8 on the CPU. Weights of 7 bits, without VNNI, cost no words."""
        usual = super().choose(device, precision)
        return cls.for_requests() if (usual.device, precision) == ("cpu", "auto") else usual

    def linear(self, weight: Tensor, bias: Tensor, *, gelu: bool = False) -> Transform:
        if self.precision == "int8" and not torch.cpu._is_vnni_supported():
            from shotsift.models import avx2  # numba takes half a second to start.

            return avx2.linear(self.place(weight), self.place(bias), gelu)
        return super().linear(weight, bias, gelu=gelu)
