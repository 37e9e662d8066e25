"""Compares the pixels of a line between screens, which costs far less than reading it again."""

from collections.abc import Sequence
from functools import cached_property

import cv2
import numpy as np
from cv2.typing import MatLike

from shotsift.core.arrays import Bytes, Floats
from shotsift.core.rectangles import Rectangle
from shotsift.models.text_reader import TextLine

# The share of its edges that a letter may lose. Noise and a moving picture behind the line take
# some from most letters, and then more is allowed, except to digits, which can look much alike.
_DIGIT_LOSS, _LEAST_LOSS, _MOST_LOSS, _USUAL_LOSSES = 0.14, 0.22, 0.38, 5
# Edges below this share of the line's sharpest are noise, or the picture behind the letters.
_FAINT = 0.3
_NOISE_LEVELS = 24
_LEAST_CORRELATION = 0.8


class Still:
    """One screen. `rgb` is (height, width, 3)."""

    def __init__(self, rgb: Bytes, seconds: float) -> None:
        self.rgb, self.seconds = rgb, seconds
        self.height, self.width = rgb.shape[:2]

    @cached_property
    def grey(self) -> Bytes:
        return np.asarray(cv2.cvtColor(self.rgb, cv2.COLOR_RGB2GRAY), np.uint8)


def find_again(patch: Bytes, line: TextLine, still: Still, *, roughly: bool) -> Rectangle | None:
    """Returns where a line is, if it has not changed and at most wobbled.

    `patch` is its box's grey pixels from when it was read.
    """
    box = line.box
    digits = [letter.position for letter in line.letters if letter.text.isdigit()]
    if looks_same(patch, still.grey[box.slices], digits, roughly=roughly):
        return box
    reach = min(box.width, box.height) // 2
    around = box.grown(reach, reach).within(still.width, still.height)
    found = best_match(patch, still.grey[around.slices])
    if found is None:
        return None
    box = box.moved(around.left + found[0] - box.left, around.top + found[1] - box.top)
    return box if looks_same(patch, still.grey[box.slices], digits, roughly=roughly) else None


def looks_same(
    one: Bytes, other: Bytes, digits: Sequence[float] = (), *, roughly: bool = False
) -> bool:
    """Says whether two boxes hold the same letters. `digits` are shares of the line's length.

    `roughly` lets one letter differ, if most are the same.
    """
    if cv2.norm(one, other, cv2.NORM_INF) <= _NOISE_LEVELS:
        return True
    if one.shape[0] >= 1.5 * one.shape[1]:
        one, other = one.T, other.T
    height, width = one.shape
    before, after = _edges(one), _edges(other)
    floor = max(_FAINT * float(np.abs(before).max()), 8)
    before, after = (edges - np.clip(edges, -floor, floor) for edges in (before, after))
    total = (np.abs(before) + np.abs(after)).sum(axis=0)
    lost = np.abs(before - after).sum(axis=0)
    window = np.ones(min(max(height // 2, 1), width))
    # The mean keeps a space between words from counting as a letter that has changed.
    total = np.convolve(total, window, "same") + len(window) * (0.2 * total.mean() + 1)
    losses = np.convolve(lost, window, "same") / total
    if roughly:
        return bool(np.percentile(losses, 90) <= _MOST_LOSS and losses.max() <= 2 * _MOST_LOSS)
    near = np.arange(-(height // 4), height // 4 + 1)
    at_digits = np.clip((np.array(digits)[:, None] * width).astype(int) + near, 0, width - 1)
    allowed = np.clip(_USUAL_LOSSES * np.median(losses), _LEAST_LOSS, _MOST_LOSS)
    return bool(losses.max() <= allowed and losses[at_digits].max(initial=0) <= _DIGIT_LOSS)


def best_match(patch: MatLike, area: MatLike) -> tuple[int, int] | None:
    """Returns the left and top at which `area` has the patch, if it does."""
    if not patch.size or patch.shape[1] > area.shape[1]:
        return None
    _, best, _, (left, top) = cv2.minMaxLoc(cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED))
    return (left, top) if best >= _LEAST_CORRELATION else None


def _edges(grey: Bytes) -> Floats:
    """Returns the slopes across, and below them the slopes down, without the box's margins."""
    margin = len(grey) // 6
    slopes = [cv2.Sobel(grey, cv2.CV_32F, *way, scale=0.25) for way in ((1, 0), (0, 1))]
    return np.vstack([slope[margin : len(grey) - margin] for slope in slopes], dtype=np.float32)
