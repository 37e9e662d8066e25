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
from shotsift.models.text_reader import TextReader, boxes_in

# The size of a whole screen in each pass.
_COARSE_PIXELS, _FINE_PIXELS = 448 * 252, 960 * 540
# In pixels of the coarse pass: the side of a cell, and the thinnest box that needs no fine pass.
_CELL, _THICK = 8, 17
_CHANGED_LEVELS, _EDGE_LEVELS = 20, 24
_HINT_LEVEL = 0.1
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
        self, still: Still, known: Sequence[Rectangle], stale: Sequence[Rectangle]
    ) -> list[Rectangle]:
        """Returns boxes outside the `known` ones. The `stale` are searched even if unchanged."""
        wanted = self._changed(still)
        for box in known:
            wanted[self._cells_of(box, inner=True)] = False
        for box in stale:
            wanted[self._cells_of(box, inner=False)] = True
        boxes, doubts = list[Rectangle](), list[Rectangle]()
        for region in self._regions(self._boxes_of(wanted), _CELL / self._coarse, self._coarse):
            likelihoods = self._reader.likelihoods(still.rgb[region.slices], self._coarse)
            found = boxes_in(likelihoods, region.width, region.height)
            thick = [b for b in found if min(b.width, b.height) * self._coarse >= _THICK]
            hints = _blobs(likelihoods > _HINT_LEVEL, region.width, region.height)
            boxes += [box.moved(region.left, region.top) for box in thick]
            doubts += [box.moved(region.left, region.top) for box in hints]
        doubts = [box for box in doubts if box.share_in([*known, *boxes]) < 0.7]
        return [box for box in self._refined(still, boxes, doubts) if _is_new(box, known)]

    def _refined(
        self, still: Still, boxes: list[Rectangle], doubts: list[Rectangle]
    ) -> list[Rectangle]:
        fine = []
        for region in self._regions(doubts, 10 / self._fine, self._fine):
            found = self._reader.detect(still.rgb[region.slices], self._fine)
            fine += [box.moved(region.left, region.top) for box in found]
        # Any other is a piece of a line that the region's edge cut through.
        fine = [box for box in fine if any(doubt.share_in([box]) > 0.1 for doubt in doubts)]
        boxes = [box for box in boxes if box.share_in(fine) < 0.8]
        return boxes + [box for box in fine if box.share_in(boxes) < 0.7]

    def _changed(self, still: Still) -> Bools:
        """Returns the cells that have changed and have edges, and takes them to be searched."""
        rows, columns = self._cells
        small = np.asarray(
            cv2.resize(still.grey, (columns * _CELL, rows * _CELL), interpolation=cv2.INTER_AREA),
            np.uint8,
        )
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

    def _boxes_of(self, cells: Bools) -> list[Rectangle]:
        return _blobs(cells, self._width, self._height)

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


def _is_new(box: Rectangle, known: Sequence[Rectangle]) -> bool:
    """Says whether the box has room for a letter outside the known ones."""
    share, side = box.share_in(known), min(box.width, box.height)
    beside = [other for other in known if other.is_in_row_with(box)]
    return share < 0.6 or (1 - box.share_in(b.grown(0, side) for b in beside)) * box.width > side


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
