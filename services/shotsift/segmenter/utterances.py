"""Cuts sound into utterances at its pauses, and drops what is not speech.

The speech model mishears short fragments, and can lose whole sentences in a long piece. So the
longer an utterance has lasted, the shorter is the pause that ends it.
"""

from typing import NamedTuple

import numpy as np

from shotsift.core.arrays import Floats
from shotsift.models.spec import SAMPLE_RATE
from shotsift.models.speech.voice_activity import FRAME_SAMPLES, VoiceActivity

MAX_UTTERANCE_SECONDS = 20
_FRAME_SECONDS = FRAME_SAMPLES / SAMPLE_RATE
# Speech starts at the first probability, and pauses below the second.
_SPEECH_FROM, _PAUSE_BELOW = 0.5, 0.35
# An utterance of so many seconds ends at a pause of so many frames.
_PAUSE_BY_SECONDS = (3, 8, 14, 18), (16, 7, 7, 1)
_LIVE_PAUSE_BY_SECONDS = (2, 5, 7), (16, 7, 1)
# These count frames.
_PADDING, _LEAST_SPEECH = 8, 4
_LONGEST = int(MAX_UTTERANCE_SECONDS / _FRAME_SECONDS)
_BLOCK = 256


class Stretch(NamedTuple):
    """An utterance with its padding. Seconds count from the first sample that was pushed."""

    start_seconds: float
    samples: Floats


class UtteranceCutter:
    """Takes one unbroken mono sound at SAMPLE_RATE, in pieces of any size."""

    def __init__(self, *, is_live: bool = False) -> None:
        """With `is_live`, utterances are shorter, so that their words can alert sooner."""
        self._pause_by_seconds = _LIVE_PAUSE_BY_SECONDS if is_live else _PAUSE_BY_SECONDS
        self._voice_activity = VoiceActivity()
        self._partial_frame = np.empty(0, np.float32)
        # The frames that an utterance may still need, and the number of the first.
        self._frames: list[Floats] = []
        self._first = 0
        # How many of them are speech, and how many at their end are a pause.
        self._spoken = self._paused = 0

    @property
    def settled_seconds(self) -> float:
        """No utterance still to come starts before this."""
        return self._first * _FRAME_SECONDS

    def push(self, samples: Floats) -> list[Stretch]:
        """Gives the utterances that have ended."""
        ended: list[Stretch] = []
        for start in range(0, len(samples), _BLOCK * FRAME_SAMPLES):
            block = samples[start : start + _BLOCK * FRAME_SAMPLES]
            # One sample that is not a number would stay in the detector's state for ever.
            block = np.nan_to_num(block).clip(-1, 1)
            block = np.concatenate([self._partial_frame, block], dtype=np.float32)
            whole, self._partial_frame = np.split(block, [len(block) - len(block) % FRAME_SAMPLES])
            if len(frames := whole.reshape(-1, FRAME_SAMPLES)):
                for frame, chance in zip(frames, self._voice_activity(frames), strict=True):
                    ended += self._add(frame, chance)
        return ended

    def finish(self) -> list[Stretch]:
        """Gives the utterance that the sound ends in, if any. Nothing may be pushed after this."""
        self._frames.append(self._partial_frame)
        return self._cut(len(self._frames) - max(0, self._paused - _PADDING))

    def _add(self, frame: Floats, chance: float) -> list[Stretch]:
        ended = []
        if chance >= _SPEECH_FROM:
            seconds = (len(self._frames) - self._paused) * _FRAME_SECONDS
            if self._paused >= np.interp(seconds, *self._pause_by_seconds):
                ended = self._cut(len(self._frames) - self._paused // 2)
            self._spoken, self._paused = self._spoken + 1, 0
        elif self._spoken and (self._paused or chance < _PAUSE_BELOW):
            self._paused += 1
        self._frames.append(frame)
        if not self._spoken:
            return self._cut(max(0, len(self._frames) - _PADDING))
        if self._paused == 2 * _PADDING:
            return self._cut(len(self._frames) - _PADDING)
        if len(self._frames) == _LONGEST:
            return self._cut_by_force()
        return ended

    def _cut_by_force(self) -> list[Stretch]:
        """Cuts at the quietest tenth of a second in the second half."""
        half, paused = len(self._frames) // 2, self._paused
        if paused:
            return self._cut(len(self._frames) - paused // 2)
        energies = np.square(self._frames[half:]).sum(axis=1)
        ended = self._cut(half + 1 + int(np.convolve(energies, np.ones(3), "valid").argmin()))
        self._spoken = len(self._frames)
        return ended

    def _cut(self, count: int) -> list[Stretch]:
        """Takes the first frames off, and gives them as an utterance if they hold enough speech."""
        start_seconds, is_speech = self.settled_seconds, self._spoken >= _LEAST_SPEECH
        taken, self._frames = self._frames[:count], self._frames[count:]
        self._first += count
        self._spoken = self._paused = 0
        return [Stretch(start_seconds, np.concatenate(taken))] if is_speech else []
