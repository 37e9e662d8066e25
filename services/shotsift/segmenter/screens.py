"""Keeps the frames that on-screen text is read from: one a second, if the picture has changed."""

import io
import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops

from shotsift.core.limits import MAX_SCREEN_BYTES_PER_SHOT
from shotsift.media.legible import LegiblePictures, glimpse
from shotsift.media.packets import Picture
from shotsift.v1.pipeline_pb2 import Screen

_EVERY_SECONDS = 1.0
# A shot list's times may be rounded to milliseconds.
_ROUNDING_SECONDS = 0.001
_JPEG_QUALITY = 75
# One small digit that changes moves a pixel of the picture at a quarter of its size by more.
_SHRINK, _CHANGED_LEVELS = 4, 20
# A step from one frame to the next may be a cut if it is this large, and this many usual steps.
_CUT_LEVELS, _CUT_STEPS = 6.0, 3.0
# In fast motion a cut does not stand out, so frames are kept this often.
_FAST_LEVELS, _FAST_SECONDS = 12.0, 0.25
# Of the frames kept for cuts that were none, a shot gets only those this far apart.
_CLOSEST_SECONDS = 0.7
# The newest screens may belong to shots that have not been found yet, so they are not thinned.
_NEWEST_SECONDS = 5.0


@dataclass(frozen=True, eq=False)
class _Sample:
    seconds: float
    # While the picture stays the same, samples share one object.
    jpeg: bytes
    may_start_shot: bool


class ScreenSampler:
    """Takes one source's pictures in order, and gives each shot its screens."""

    def __init__(self) -> None:
        self._pictures = LegiblePictures()
        self._samples: list[_Sample] = []
        # The starts of the shots that are still to be taken, if they are known.
        self._starts: list[float] | None = None
        self._sampled_seconds = -math.inf
        self._small: Image.Image | None = None
        self._jpeg = b""
        self._glimpse = np.zeros(0, np.int16)
        self._usual_step = 0.0

    def expect(self, starts: Sequence[float]) -> None:
        """Names the start of every shot that will be taken, so that cuts need not be guessed."""
        self._starts = sorted(start - _ROUNDING_SECONDS for start in starts)

    @property
    def wanted_seconds(self) -> float:
        """Gives the time of the next picture that it needs, once it has been told the starts."""
        starts = self._starts or []
        at = bisect_right(starts, self._sampled_seconds)
        return min([self._sampled_seconds + _EVERY_SECONDS, *starts[at : at + 1]])

    def add(self, picture: Picture, starts_shot: bool | None = None) -> None:
        """Without `starts_shot`, it goes by the expected starts, or else guesses."""
        starts, seconds = self._starts, picture.seconds
        if starts_shot is not None:
            may_start_shot = starts_shot
        elif starts is None:
            may_start_shot = self._may_be_cut(picture)
        elif begun := bisect_right(starts, seconds):
            may_start_shot = starts[begun - 1] > self._sampled_seconds
        else:
            return
        is_due = seconds + picture.duration_seconds / 2 >= self._sampled_seconds + _EVERY_SECONDS
        # A slide may stand for minutes, however soon it follows the one before.
        if may_start_shot or is_due or picture.duration_seconds >= _EVERY_SECONDS:
            self._sample(picture, may_start_shot)

    def take(
        self, start_seconds: float, end_seconds: float, zero_seconds: float = 0
    ) -> list[Screen]:
        """Returns a shot's screens, with `zero_seconds` subtracted from their times.

        The start and end are on the pictures' clock. Shots must be taken in order of start.
        """
        start, end = start_seconds - _ROUNDING_SECONDS, end_seconds - _ROUNDING_SECONDS
        self._samples = [sample for sample in self._samples if sample.seconds >= start]
        if self._starts:
            del self._starts[: bisect_left(self._starts, start)]
            if self._starts[:1] == [start]:  # Only one goes, as two shots may start together.
                del self._starts[0]
        inside = _worth_reading([sample for sample in self._samples if sample.seconds < end], end)
        return [
            Screen(seconds=max(sample.seconds, start_seconds) - zero_seconds, jpeg=sample.jpeg)
            for sample in _thinned(inside, MAX_SCREEN_BYTES_PER_SHOT)
        ]

    def _may_be_cut(self, picture: Picture) -> bool:
        before, self._glimpse = self._glimpse, glimpse(picture.decoded)
        if before.shape != self._glimpse.shape or picture.after_gap:
            return True
        step, usual = float(np.abs(self._glimpse - before).mean()), self._usual_step
        self._usual_step += (min(step, 2 * usual + _CUT_LEVELS) - usual) / 5  # A cut is not usual.
        could_hide_cut = (
            step > _FAST_LEVELS and picture.seconds >= self._sampled_seconds + _FAST_SECONDS
        )
        return could_hide_cut or step > max(_CUT_LEVELS, _CUT_STEPS * usual)

    def _sample(self, picture: Picture, may_start_shot: bool) -> None:
        image = self._pictures.of(picture)
        small = image.reduce(_SHRINK)
        if self._small is None or _differ(small, self._small):
            file = io.BytesIO()
            image.save(file, "JPEG", quality=_JPEG_QUALITY)
            self._small, self._jpeg = small, file.getvalue()
        self._sampled_seconds = picture.seconds
        self._samples.append(_Sample(picture.seconds, self._jpeg, may_start_shot))
        newest = bisect_left(
            self._samples, picture.seconds - _NEWEST_SECONDS, key=lambda sample: sample.seconds
        )
        self._samples[:newest] = _thinned(self._samples[:newest], 2 * MAX_SCREEN_BYTES_PER_SHOT)


def _differ(one: Image.Image, other: Image.Image) -> bool:
    if one.size != other.size:
        return True
    return bool(np.asarray(ImageChops.difference(one, other)).max() > _CHANGED_LEVELS)


def _worth_reading(samples: list[_Sample], end_seconds: float) -> list[_Sample]:
    """Leaves out a shot's repeats, and what comes soon after another sample and does not last."""
    kept = samples[:1]
    for at, sample in enumerate(samples[1:], 2):
        until = samples[at].seconds if at < len(samples) else end_seconds
        is_apart = sample.seconds - kept[-1].seconds >= _CLOSEST_SECONDS
        lasts = until - sample.seconds > _EVERY_SECONDS + _FAST_SECONDS
        if sample.jpeg is not kept[-1].jpeg and (is_apart or lasts):
            kept.append(sample)
    return kept


def _thinned(samples: list[_Sample], most_bytes: int) -> list[_Sample]:
    """Drops samples until they fit: repeats, then the closest together, and shots' starts last."""

    def worth(at: int) -> tuple[bool, bool, float]:
        before, sample = samples[at - 1 : at + 1]
        is_last = at + 1 == len(samples)
        gap = math.inf if is_last else samples[at + 1].seconds - before.seconds
        return sample.may_start_shot, sample.jpeg is not before.jpeg, gap

    while len(samples) > 1 and sum(len(sample.jpeg) for sample in samples) > most_bytes:
        del samples[min(range(1, len(samples)), key=worth)]
    return samples
