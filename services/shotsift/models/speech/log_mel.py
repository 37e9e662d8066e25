"""Turns sound into the spectrogram that each model was trained on."""

from functools import cache

import numpy as np
import torch
from torch import Tensor

from shotsift.core.arrays import Floats
from shotsift.models.spec import SAMPLE_RATE

HOP_SAMPLES, _WINDOW_SAMPLES = 160, 400
PARAKEET_BANDS, _PRE_EMPHASIS = 128, 0.97
# Slaney's mel scale is linear up to the knee, and logarithmic above it.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000, 15, np.log(6.4) / 27


def for_parakeet(sound: Floats) -> Tensor:
    """Gives (hops, bands), each band scaled to mean 0 and deviation 1. It needs two hops."""
    emphasized = np.append(sound[:1], sound[1:] - _PRE_EMPHASIS * sound[:-1])
    window = torch.hann_window(_WINDOW_SAMPLES, periodic=False)
    levels = (_powers(emphasized, window, 512, "constant", PARAKEET_BANDS) + 2**-24).log()
    return (levels - levels.mean(0)) / (levels.std(0) + 1e-5)


def for_whisper(sound: Floats, bands: int) -> Tensor:
    """Gives (hops, bands), with nothing more than 80 dB below the peak."""
    window = torch.hann_window(_WINDOW_SAMPLES)
    levels = _powers(sound, window, _WINDOW_SAMPLES, "reflect", bands).clamp(min=1e-10).log10()
    return levels.clamp(min=levels.max() - 8) / 4 + 1


def _powers(sound: Floats, window: Tensor, size: int, padding: str, bands: int) -> Tensor:
    samples = torch.from_numpy(sound)
    spectra = torch.stft(
        samples, size, HOP_SAMPLES, len(window), window, pad_mode=padding, return_complex=True
    ).T[:-1]
    return (spectra.real.square() + spectra.imag.square()) @ _filters(size, bands)


@cache
def _filters(size: int, bands: int) -> Tensor:
    """Gives triangles of equal area, as (frequencies in an FFT of this size, bands)."""
    top = _KNEE_MELS + np.log(SAMPLE_RATE / 2 / _KNEE_HERTZ) / _LOG_STEP
    above_knee = np.linspace(0, top, bands + 2) - _KNEE_MELS
    edges = _KNEE_HERTZ * np.where(
        above_knee < 0, 1 + above_knee / _KNEE_MELS, np.exp(above_knee * _LOG_STEP)
    )
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    triangles = [
        np.interp(hertz, (low, middle, high), (0, 2 / (high - low), 0))
        for low, middle, high in zip(edges, edges[1:], edges[2:], strict=False)
    ]
    return torch.from_numpy(np.stack(triangles, 1)).float()
