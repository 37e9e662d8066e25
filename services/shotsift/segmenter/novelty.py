"""Drops the frames of a shot that show nothing new.

Scores are pooled by their maximum over patches and frames. So a frame adds nothing if each of its
parts can be found, anywhere, in a frame that is kept, however far the part has moved.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from shotsift.core.arrays import Bytes, Floats

_SHRINK = 7
_BLOCK = 6
_BLOCK_VALUES = _BLOCK * _BLOCK * 3
# Mismatches are root-mean-square differences, in levels of 255.
_CLOSE_ENOUGH = 3.0
# Something that comes or goes between two samples must stand out from their usual mismatch.
_SUDDEN_FLOOR = 10.0
_SUDDEN_MULTIPLE = 3.0
_SUDDEN_CEILING = 25.0
# The ceiling rises for samples closer than this, in which only a blur comes and goes.
_GLIMPSE_SECONDS = 0.2
# Gradual change counts once a twentieth of the blocks are this far off, this long after.
_DRIFT = 20.0
_DRIFT_SECONDS = 0.8


def novel_frames(pictures: Sequence[Bytes], seconds: Sequence[float]) -> list[int]:
    """Returns the indices of the pictures to keep: the middle one, then the most novel."""
    count, times = len(pictures), np.array(seconds)
    kept = [count // 2]
    if count == 1:
        return kept
    views = [_View(picture) for picture in pictures]
    beside = [
        {j: views[i].mismatch_in(views[j]) for j in (i - 1, i + 1) if 0 <= j < count}
        for i in range(count)
    ]
    sudden = np.array([np.max([*each.values()], 0) for each in beside])
    ceiling = _SUDDEN_CEILING * max(1, _GLIMPSE_SECONDS / np.diff(times).mean()) ** 0.5
    usual = np.percentile(sudden, 75, axis=1)
    bar = np.minimum(_SUDDEN_FLOOR + _SUDDEN_MULTIPLE * usual, ceiling)

    unseen = np.full_like(sudden, np.inf)
    open_frames = np.arange(count)
    while True:
        apart = np.abs(times[:, None] - times[kept]).min(axis=1) >= _DRIFT_SECONDS - 1e-3
        for frame in open_frames:
            if (mismatch := beside[frame].get(kept[-1])) is None:
                # A block is sought elsewhere only if it could still make its frame novel.
                enough = np.where(sudden[frame] > bar[frame], bar[frame], np.inf)
                enough = enough.clip(max=_DRIFT / 2 if apart[frame] else np.inf)
                enough[unseen[frame] <= enough] = np.inf
                mismatch = views[frame].mismatch_in(views[kept[-1]], enough)
            np.minimum(unseen[frame], mismatch, out=unseen[frame])
        novelty = np.maximum(
            np.minimum(unseen, sudden).max(axis=1) / bar,
            apart * np.percentile(unseen, 95, axis=1) / _DRIFT,
        )
        # Novelty only falls as frames are kept, so one that is below 1 is settled.
        open_frames = np.flatnonzero(novelty > 1)
        if not len(open_frames):
            return kept
        kept.append(int(novelty.argmax()))


class _View:
    """A picture as overlapping blocks."""

    def __init__(self, picture: Bytes) -> None:
        small = np.asarray(Image.fromarray(picture).reduce(_SHRINK), np.float32) - 128
        planes = np.ascontiguousarray(small.transpose(2, 0, 1))
        windows = sliding_window_view(planes, (_BLOCK, _BLOCK), (1, 2))
        self._everywhere = windows.transpose(0, 3, 4, 1, 2).reshape(_BLOCK_VALUES, -1)
        self._half_lengths = _squared_lengths(self._everywhere.T) / 2
        self._blocks = windows[:, ::2, ::2].transpose(1, 2, 0, 3, 4).reshape(-1, _BLOCK_VALUES)

    def mismatch_in(self, other: "_View", enough: Floats | float = _CLOSE_ENOUGH) -> Floats:
        """Returns each block's distance from the most similar place in `other`.

        A block that is within `enough` of its own place is not sought elsewhere.
        """
        squares = _squared_lengths(self._blocks - other._blocks)
        moved = squares > enough**2 * _BLOCK_VALUES
        if moved.any():
            blocks = self._blocks[moved]
            closeness = blocks @ other._everywhere
            closeness -= other._half_lengths
            squares[moved] = (_squared_lengths(blocks) - 2 * closeness.max(axis=1)).clip(min=0)
        mismatch: Floats = np.sqrt(squares / _BLOCK_VALUES)
        return mismatch


def _squared_lengths(rows: Floats) -> Floats:
    lengths: Floats = np.einsum("ij,ij->i", rows, rows)
    return lengths
