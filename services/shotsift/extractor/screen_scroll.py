"""Measures how a row of text has scrolled between two grey screens."""

import cv2
import numpy as np

from shotsift.core.arrays import Bytes
from shotsift.core.rectangles import Rectangle
from shotsift.extractor.screen_pixels import best_match

# In heights of the row: the most and the least text that is looked for on the later screen.
_MOST_MATCHED, LEAST_MATCHED = 10, 2
_LEVELS = 40


def scrolled(before: Bytes, after: Bytes, box: Rectangle) -> int:
    """Returns how far the text at the right of `box` has moved to the left, or 0."""
    if box.slant_degrees or box.width < LEAST_MATCHED * box.height:
        return 0
    rows, left = _rows(box), max(box.left, box.right - _MOST_MATCHED * box.height)
    # Only the upright strokes are compared, as the band behind them would match anywhere.
    patch, area = (
        cv2.Sobel(grey[rows, : box.right], cv2.CV_32F, 1, 0, ksize=5) for grey in (before, after)
    )
    found = best_match(patch[:, left:], area) if patch[:, left:].any() else None
    return left - found[0] if found else 0


def moving_part(before: Bytes, after: Bytes, box: Rectangle) -> Rectangle | None:
    """Returns the part of the box's row that has changed, up to any label or clock that has not."""
    one, other = before[_rows(box)], after[_rows(box)]
    columns = np.flatnonzero(np.count_nonzero(cv2.absdiff(one, other) > _LEVELS, axis=0) > 1)
    if not len(columns):
        return None
    has_edge = cv2.morphologyEx(one, cv2.MORPH_GRADIENT, np.ones((1, 3))).max(axis=0) > _LEVELS
    edges_between = np.add.reduceat(has_edge, columns, dtype=int)[:-1]
    breaks = np.flatnonzero((np.diff(columns) > box.height) & (edges_between > box.height / 2))
    runs = np.split(columns, breaks + 1)
    parts = (box._replace(left=int(run[0]), right=int(run[-1]) + 1) for run in runs)
    return max(parts, key=lambda part: box.share_in([part]))


def _rows(box: Rectangle) -> slice:
    """Leaves out the margins, which may show the picture behind."""
    return box.grown(0, -(box.height // 5)).slices[0]
