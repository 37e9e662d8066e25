"""Drops the frames of a shot that show nothing new.

Scores are pooled by their maximum over patches and frames. So a frame adds nothing if each of its
parts can be found, anywhere, in a frame that is kept, however far the part has moved.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from shotsift.core.arrays import Bytes, Floats

_SHRINK = 4
_BLOCK = 6
_BLOCK_STEP = 2
# In levels of 255. A block is new when its best match is worse than the floor plus a multiple of
# the frame's usual mismatch, since nothing matches closely when things turn and bend.
_FLOOR = 10.0
_USUAL_PERCENTILE = 75
_USUAL_MULTIPLE = 2.0
_CEILING = 40.0


def novel_frames(pictures: Sequence[Bytes]) -> list[int]:
    """Which of a shot's (224, 224, 3) pictures to keep: the middle one, then the most novel."""
    rest = {number: _View(picture) for number, picture in enumerate(pictures)}
    kept = [len(pictures) // 2]
    while True:
        newest = rest.pop(kept[-1])
        for view in rest.values():
            view.look_in(newest)
        novelty = {number: view.novelty() for number, view in rest.items()}
        if max(novelty.values(), default=0) <= 1:
            return kept
        kept.append(max(novelty, key=novelty.__getitem__))


class _View:
    """A picture as overlapping blocks, each with the best match that has been found for it."""

    def __init__(self, picture: Bytes) -> None:
        small = np.asarray(Image.fromarray(picture).reduce(_SHRINK), np.float32) - 128
        self._windows = sliding_window_view(small, (_BLOCK, _BLOCK, 3))[:, :, 0]
        self._blocks = _rows(self._windows[::_BLOCK_STEP, ::_BLOCK_STEP])
        self._mismatch = np.full(len(self._blocks), np.inf, np.float32)
        self._everywhere: tuple[Floats, Floats] | None = None

    def look_in(self, other: "_View") -> None:
        width = self._blocks.shape[1]
        in_place = np.sqrt(_squared_lengths(self._blocks - other._blocks) / width)
        np.minimum(self._mismatch, in_place, out=self._mismatch)
        lost = np.flatnonzero(self._mismatch > _FLOOR)
        if len(lost):
            blocks, (windows, half_lengths) = self._blocks[lost], other._all_windows()
            closeness = blocks @ windows.T
            closeness -= half_lengths
            squares = (_squared_lengths(blocks) - 2 * closeness.max(axis=1)).clip(min=0)
            self._mismatch[lost] = np.minimum(self._mismatch[lost], np.sqrt(squares / width))

    def novelty(self) -> float:
        """Above 1, the picture shows something new."""
        usual = np.percentile(self._mismatch, _USUAL_PERCENTILE)
        return float(self._mismatch.max() / min(_FLOOR + _USUAL_MULTIPLE * usual, _CEILING))

    def _all_windows(self) -> tuple[Floats, Floats]:
        if self._everywhere is None:
            windows = _rows(self._windows)
            self._everywhere = windows, _squared_lengths(windows) * np.float32(0.5)
        return self._everywhere


def _rows(windows: Floats) -> Floats:
    return windows.reshape(-1, _BLOCK * _BLOCK * 3)


def _squared_lengths(rows: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", rows, rows)
    return lengths
