"""Turns sound into the spectrogram that each model was trained on."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from shotsift.models.spec import SAMPLE_RATE

HOP_SAMPLES, _WINDOW_SAMPLES = 160, 400
PARAKEET_BANDS, _PRE_EMPHASIS = 128, 0.97
# Slaney's mel scale is linear up to the knee, and logarithmic above it.
_KNEE_HERTZ, _KNEE_MELS, _LOG_STEP = 1000, 15, np.log(6.4) / 27


def for_parakeet(sounds: Tensor, lengths: Tensor) -> Tensor:
    """Maps padded (sounds, samples) to (sounds, hops, bands), with zeros after each sound's end.

    Each band is scaled to mean 0 and deviation 1. A sound needs two hops.
    """
    emphasized = sounds - _PRE_EMPHASIS * functional.pad(sounds, (1, -1))
    emphasized.masked_fill_(is_padding(lengths, sounds.shape[1]), 0)
    window = torch.hann_window(_WINDOW_SAMPLES, periodic=False, device=sounds.device)
    levels = (_powers(emphasized, window, 512, "constant", PARAKEET_BANDS) + 2**-24).log()
    hops = lengths // HOP_SAMPLES
    is_after, counts = is_padding(hops, levels.shape[1])[..., None], hops[:, None, None]
    levels -= levels.masked_fill(is_after, 0).sum(1, keepdim=True) / counts
    deviations = levels.masked_fill_(is_after, 0).square().sum(1, keepdim=True) / (counts - 1)
    return levels / (deviations.sqrt() + 1e-5)


def for_whisper(sound: Tensor, bands: int) -> Tensor:
    """Gives (hops, bands), with nothing more than 80 dB below the peak."""
    window = torch.hann_window(_WINDOW_SAMPLES, device=sound.device)
    levels = _powers(sound, window, _WINDOW_SAMPLES, "reflect", bands).clamp(min=1e-10).log10()
    return levels.clamp(min=levels.max() - 8) / 4 + 1


def is_padding(lengths: Tensor, longest: int) -> Tensor:
    """Says which places of (sounds, longest) lie after their sound's end."""
    return torch.arange(longest, device=lengths.device) >= lengths[:, None]


def _powers(samples: Tensor, window: Tensor, size: int, padding: str, bands: int) -> Tensor:
    spectra = torch.stft(
        samples, size, HOP_SAMPLES, len(window), window, pad_mode=padding, return_complex=True
    ).mT[..., :-1, :]
    return (spectra.real.square() + spectra.imag.square()) @ _filters(size, bands, samples.device)


@cache
def _filters(size: int, bands: int, device: torch.device) -> Tensor:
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
    return torch.from_numpy(np.stack(triangles, 1)).to(device, torch.float32)
