"""Finds new lines on a screen, running the detector on as few pixels as it can.

A coarse pass covers what has changed, has sharp edges and is not a known line. It notices text
that is only four pixels high to it, but gives such text poor boxes. A fine pass corrects those.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from shotsift.core.arrays import Bools, Bytes
from shotsift.core.rectangles import Rectangle
from shotsift.extractor.screen_pixels import Still
from shotsift.models.text_reader import TextReader, boxes_in, shrunk

# The size of a whole screen in each pass.
_COARSE_PIXELS, _FINE_PIXELS = 448 * 252, 960 * 540
# In pixels of the coarse pass: the side of a cell, and the thinnest box that needs no fine pass.
_CELL, _THICK = 8, 26
_CHANGED_LEVELS, _EDGE_LEVELS = 20, 16
# A hint is where the detector is this sure. It marks only this share of a line's height.
_HINT_LEVEL, _CORE_SHARE = 0.1, 0.5
# A region at rest is searched only once. It gets the fine pass if it is small, or full of text.
_SMALL_PIXELS, _LINES_OF_A_PAGE = _COARSE_PIXELS, 3
# The detector's pictures have sides that are multiples of this.
_STEP = 32


class LineSearch:
    """Remembers what one source looked like where it was last searched."""

    def __init__(self, reader: TextReader, width: int, height: int) -> None:
        self._reader = reader
        self._width, self._height = width, height
        self._coarse = min(math.sqrt(_COARSE_PIXELS / width / height), 1)
        self._fine = min(math.sqrt(_FINE_PIXELS / width / height), 2)
        self._cells = [max(round(side * self._coarse / _CELL), 1) for side in (height, width)]
        self._searched: Bytes | None = None

    def new_boxes(
        self,
        still: Still,
        later: Still | None,
        known: Sequence[Rectangle],
        stale: Sequence[Rectangle],
    ) -> list[Rectangle]:
        """Returns boxes outside the `known` ones. The `stale` are searched even if unchanged."""
        wanted = self._changed(still)
        for box in stale:
            wanted[self._cells_of(box, inner=False)] = True
        for box in known:
            wanted[self._cells_of(box, inner=True)] = False
        blobs = _blobs(wanted, self._width, self._height)
        boxes = [
            box
            for region in self._regions(blobs, _CELL / self._coarse, self._coarse)
            for box in self._search(still, region, known, _rests(still, later, region))
        ]
        return [box for box in boxes if _is_new(box, known)]

    def _search(
        self, still: Still, region: Rectangle, known: Sequence[Rectangle], rests: bool
    ) -> list[Rectangle]:
        if rests and region.area * self._fine**2 <= _SMALL_PIXELS:
            return self._closely(still, region)
        likelihoods = self._reader.likelihoods(still.rgb[region.slices], self._coarse)
        found, hints = (
            [box.moved(region.left, region.top) for box in boxes]
            for boxes in (
                boxes_in(likelihoods, region.width, region.height),
                _blobs(likelihoods > _HINT_LEVEL, region.width, region.height),
            )
        )
        hints = [box for box in hints if _is_new(box, known, _CORE_SHARE)]
        found = [box for box in found if _is_new(box, known)]
        if rests and len(found) >= _LINES_OF_A_PAGE:
            return self._closely(still, region)
        large = [box for box in found if min(box.width, box.height) * self._coarse >= _THICK]
        doubts = [box for box in (*hints, *found) if rests or box.share_in(large) < 0.7]
        fine = [
            box
            for part in self._regions(doubts, _CELL / self._coarse, self._fine)
            for box in self._closely(still, part)
            # Any other is a piece of a line that the part's edge cut through.
            if box.grown(1, 1).share_in([part]) == 1 or any(d.share_in([box]) > 0.1 for d in doubts)
        ]
        return fine + [box for box in large if box.share_in(fine) < 0.5]

    def _closely(self, still: Still, region: Rectangle) -> list[Rectangle]:
        found = self._reader.detect(still.rgb[region.slices], self._fine)
        return [box.moved(region.left, region.top) for box in found]

    def _changed(self, still: Still) -> Bools:
        """Returns the cells that have changed and have edges, and takes them to be searched."""
        rows, columns = self._cells
        small = shrunk(still.grey, columns * _CELL, rows * _CELL)
        before = self._searched
        changed = np.ones(small.shape, bool)
        if before is not None:
            changed = cv2.absdiff(small, before) > _CHANGED_LEVELS
        self._searched = small if before is None else np.where(changed, small, before)
        # Every letter has upright strokes.
        edges = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((1, 3), np.uint8))
        counts = (changed & (edges > _EDGE_LEVELS)).reshape(rows, _CELL, columns, _CELL)
        wanted: Bools = counts.sum(axis=(1, 3)) >= 4
        return wanted

    def _cells_of(self, box: Rectangle, *, inner: bool) -> tuple[slice, slice]:
        down, across = self._cells[0] / self._height, self._cells[1] / self._width
        low, high = (round, round) if inner else (math.floor, math.ceil)
        rows = slice(low(box.top * down), high(box.bottom * down))
        return rows, slice(low(box.left * across), high(box.right * across))

    def _regions(self, boxes: list[Rectangle], margin: float, scale: float) -> list[Rectangle]:
        """Covers the boxes with regions that do not overlap, and fit the detector at `scale`."""
        regions: list[Rectangle] = []
        step = _STEP / scale
        for box in boxes:
            # A line's faint end may lie well beyond what was noticed of it.
            region = box.grown(round(2.5 * margin), round(margin)).within(self._width, self._height)
            while touched := [other for other in regions if region.share_in([other])]:
                regions = [other for other in regions if other not in touched]
                region = region.joined(*touched)
            regions.append(region)
        return [self._fitted(region, step) for region in regions]

    def _fitted(self, region: Rectangle, step: float) -> Rectangle:
        more = (max(round(side / step), 1) * step - side for side in (region.width, region.height))
        across, down = (max(round(extra / 2), 0) for extra in more)
        return region.grown(across, down).within(self._width, self._height)


def _rests(still: Still, later: Still | None, region: Rectangle) -> bool:
    if later is None:
        return False
    changes = cv2.absdiff(still.grey[region.slices], later.grey[region.slices])
    return bool((changes > _CHANGED_LEVELS).mean() < 0.02)


def _is_new(box: Rectangle, known: Sequence[Rectangle], height_share: float = 1) -> bool:
    """Says whether the box is mostly outside the known ones, or a letter longer than they are."""
    if box.share_in(known) < 0.6:
        return True
    level = [
        other.grown(0, box.height) for other in known if other.top < box.middle[1] < other.bottom
    ]
    return bool(level) and (1 - box.share_in(level)) * box.width > 0.7 * box.height / height_share


def _blobs(marks: Bools, width: int, height: int) -> list[Rectangle]:
    """Returns a box around each group of marks, in a picture of the given size."""
    down, across = height / marks.shape[0], width / marks.shape[1]
    stats = cv2.connectedComponentsWithStats(marks.astype(np.uint8))[2][1:].tolist()
    return [
        Rectangle(
            int(x * across), int(y * down), math.ceil((x + w) * across), math.ceil((y + h) * down)
        )
        for x, y, w, h, _ in stats
    ]
