"""Recognises dissolves and wipes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shotsift.segmenter.matching import Sketch, centred, change, match, mismatch, power

_LEAST_CHANGE = 8.0
_MOST_SAMPLES = 16
_DIFFERENT_PICTURES = 0.25


@dataclass(frozen=True)
class Transition:
    """The interval in which one picture gives way to another."""

    start_seconds: float
    middle_seconds: float
    end_seconds: float
    size: float  # largest for the view that takes in the whole transition

    def overlaps(self, other: "Transition") -> bool:
        return self.start_seconds <= other.end_seconds and other.start_seconds <= self.end_seconds


def find_transition(frames: Sequence[Sketch]) -> Transition | None:
    """Returns the dissolve or wipe that leads from the first frame to the last, if any does."""
    first, last = frames[0], frames[-1]
    if len(frames) < 3:
        return None
    if change(first, last) < _LEAST_CHANGE or any(frame.is_blank for frame in frames):
        return None

    samples = [*frames[: -1 : 1 + len(frames) // _MOST_SAMPLES], last]
    offsets = np.array([frame.thumbnail for frame in samples]).reshape(len(samples), -1)
    offsets -= first.thumbnail.ravel()
    whole = offsets[-1]
    distance = float(whole @ whole)
    progress = np.einsum("fp,p->f", offsets, whole) / distance
    halfway = int(np.abs(progress - 0.5).argmin())
    share = float(progress[halfway])
    if not 0.25 < share < 0.75:
        return None

    middle = samples[halfway]
    if not (_is_dissolve(first, middle, last, share) or _is_wipe(first, middle, last, distance)):
        return None
    if mismatch(first, last) < _DIFFERENT_PICTURES:
        return None
    start = np.flatnonzero(progress[:halfway] < 0.15)[-1]
    end = halfway + np.flatnonzero(progress[halfway:] > 0.85)[0]
    return Transition(samples[start].seconds, middle.seconds, samples[end].seconds, distance)


def _is_dissolve(first: Sketch, middle: Sketch, last: Sketch, share: float) -> bool:
    """Returns whether a mix of both ends explains the middle far better than either end does."""
    # Mixing two pictures halves their edges' energy, which is cheap to see; motion keeps it.
    if middle.detail > 0.8 * ((1 - share) * first.detail + share * last.detail) + 200:
        return False
    old = centred(match(middle, first).patches) - middle.texture
    new = centred(match(middle, last).patches) - middle.texture
    alone = np.minimum(power(old), power(new))
    mixed = power((1 - share) * old + share * new)
    return bool(np.mean(mixed + 0.5 < 0.6 * alone) > 0.3)


def _is_wipe(first: Sketch, middle: Sketch, last: Sketch, distance: float) -> bool:
    """Returns whether each end shows, unmoved, in a good part of the middle frame."""
    squares = np.square(np.array([first.thumbnail, last.thumbnail]) - middle.thumbnail)
    regions = squares.sum(axis=1).reshape(2, 6, 3, 32).sum(axis=2).reshape(2, -1, 4).sum(axis=2)
    if regions.min(axis=0).sum() > 0.25 * distance:
        return False
    old = match(middle, first, follow_camera=False)
    new = match(middle, last, follow_camera=False)
    weights = np.maximum(old.weights, new.weights)
    from_old = float(weights @ (new.errors > 0.05 + 4 * old.errors))
    from_new = float(weights @ (old.errors > 0.05 + 4 * new.errors))
    total = float(weights.sum())
    return min(from_old, from_new) > 0.15 * total and from_old + from_new > 0.4 * total
