"""Lays a source's sound along its video, with silence wherever it has none."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from fractions import Fraction

import av
import numpy as np

from shotsift.core.arrays import Floats
from shotsift.media.packets import TimedPacket

SAMPLE_RATE = 48_000
# Timestamps are rounded, so sound that is only this far out is taken as unbroken.
_SLIP_SECONDS = 0.02


class Soundtrack:
    """Decodes sound. Packets may come before `zero_seconds` is known, and out of order."""

    def __init__(self, rate: int = SAMPLE_RATE, layout: str = "stereo") -> None:
        self.zero_seconds = 0.0
        # Is given the start and the end of each silence that stands in for sound, from zero.
        self.on_gap: Callable[[float, float], None] = lambda start, end: None
        self._rate, self._layout = rate, av.AudioLayout(layout)
        self._waiting: list[tuple[float, int, TimedPacket]] = []
        self._order = itertools.count()
        self._resampler = self._new_resampler()
        self._shape: object = None
        self._written = 0
        self._is_adrift = True

    def add(self, sound: TimedPacket) -> None:
        heapq.heappush(self._waiting, (sound.seconds or 0.0, next(self._order), sound))

    def frames_until(self, seconds: float, *, is_end: bool) -> Iterator[av.AudioFrame]:
        """Yields the sound up to `seconds`. A packet is cut short only at the clip's end."""
        limit = round((seconds - self.zero_seconds) * self._rate)
        while self._waiting and self._waiting[0][0] < seconds:
            start, _, sound = heapq.heappop(self._waiting)
            samples = self._decode(sound)
            late = round((start - self.zero_seconds) * self._rate) - self._written
            if self._is_adrift or sound.restarts or abs(late) > _SLIP_SECONDS * self._rate:
                yield from self._silence_until(self._written + late)
                samples = samples[:, max(0, -late) :]
            self._is_adrift = not samples.size
            samples = samples[:, : max(0, limit - self._written)] if is_end else samples
            if samples.size:
                yield self._frame(samples)
        if is_end or limit - self._written > self._rate:
            yield from self._silence_until(limit)

    def _silence_until(self, sample: int) -> Iterator[av.AudioFrame]:
        while (count := min(sample - self._written, self._rate)) > 0:
            self.on_gap(self._written / self._rate, (self._written + count) / self._rate)
            yield self._frame(np.zeros((self._layout.nb_channels, count), np.float32))

    def _decode(self, sound: TimedPacket) -> Floats:
        """Returns a packet's samples, (channels, samples). A damaged packet has none."""
        assert isinstance(sound.decoder, av.AudioCodecContext)
        parts: list[Floats] = [np.zeros((self._layout.nb_channels, 0), np.float32)]
        try:
            for frame in sound.decoder.decode(sound.packet):
                shape = frame.format.name, frame.layout.name, frame.sample_rate
                if shape != self._shape:
                    self._resampler, self._shape = self._new_resampler(), shape
                frame.pts = None
                resampled = self._resampler.resample(frame)
                parts += [part.to_ndarray().astype(np.float32) for part in resampled]
        except av.FFmpegError:
            self._shape = None
        # The encoder refuses what damage can leave in floating-point samples.
        return np.nan_to_num(np.concatenate(parts, axis=1)).clip(-1, 1)

    def _frame(self, samples: Floats) -> av.AudioFrame:
        frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", self._layout)
        frame.sample_rate, frame.time_base = self._rate, Fraction(1, self._rate)
        frame.pts = self._written
        self._written += frame.samples
        return frame

    def _new_resampler(self) -> av.AudioResampler:
        return av.AudioResampler("fltp", self._layout, self._rate)
