"""Compresses a frame's patch vectors to the fine record of core/patch_codes.py."""

import torch
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.core.patch_codes import BAR_STEP
from shotsift.models.arithmetic import Arithmetic

_TINY = 1e-12


class PatchEncoder:
    def __init__(self, axes: Floats, arithmetic: Arithmetic) -> None:
        """`axes` has the shape (axes, width)."""
        self._project = arithmetic.linear(torch.tensor(axes), torch.zeros(len(axes)))
        self._bit_values = (1 << torch.arange(8)).to(arithmetic.device, torch.uint8)

    def __call__(self, patches: Tensor, bars: Tensor) -> Tensor:
        """Maps patches (n, 196, width) and their bars (n, 196) to uint8 (n, FINE_BYTES)."""
        mean = patches.mean(1, keepdim=True)
        along = self._project(patches - mean).float()
        sizes, is_positive = along.abs(), along > 0
        energy = (along * along).sum(-1)
        # For normal values, the best four levels are ±0.5 and ±1.5, parted at one deviation.
        is_large = sizes > (energy / along.shape[-1]).sqrt()[..., None]
        total = sizes.sum(-1) + _TINY
        coarse, fine = energy / total, energy / (total / 2 + (sizes * is_large).sum(-1))

        mean = mean[:, 0].float()
        mean_step = mean.abs().amax(1, keepdim=True) / 127 + _TINY
        scale_step = torch.maximum(coarse, fine).amax(1, keepdim=True) / 255 + _TINY
        parts = [
            torch.cat([mean_step, scale_step], 1).view(torch.uint8),
            (mean / mean_step).round().to(torch.int8).view(torch.uint8),
            _bytes(bars / BAR_STEP),
            _bytes(coarse / scale_step),
            self._packed(is_positive),
            _bytes(fine / scale_step),
            self._packed(is_positive == is_large),
        ]
        return torch.cat(parts, 1)

    def _packed(self, bits: Tensor) -> Tensor:
        octets = bits.view(torch.uint8).view(len(bits), -1, 8)
        return (octets * self._bit_values).sum(-1, dtype=torch.uint8)


def _bytes(values: Tensor) -> Tensor:
    return values.round().clamp(0, 255).to(torch.uint8)
