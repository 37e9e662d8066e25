"""Compares small pictures, allowing for motion and for changes of light."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from shotsift.core.arrays import Bytes, Floats

# Grey pictures are matched as a grid of blocks, each of which may move by _REACH pixels.
_HEIGHT, _WIDTH = 36, 64
_ROWS, _COLUMNS = 6, 8
_BLOCK_HEIGHT, _BLOCK_WIDTH = _HEIGHT // _ROWS, _WIDTH // _COLUMNS
_BLOCKS, _BLOCK_PIXELS = _ROWS * _COLUMNS, _BLOCK_HEIGHT * _BLOCK_WIDTH
_REACH = 2
_SPAN = 2 * _REACH + 1
_BLOCK_SHARES = np.full(_BLOCK_WIDTH, 1 / _BLOCK_PIXELS, np.float32)
_TAPER = np.outer(np.hanning(_HEIGHT + 2)[1:-1], np.hanning(_WIDTH + 2)[1:-1]) ** 0.5

_NOISE_VARIANCE = 1.0
_BLACK_LEVEL = 6.0
_BLANK_CONTRAST = 3.0
_CHANGED_SHARE = 0.45  # more than an inset or a ticker covers


class Sketch:
    """One sketch, with the measurements of it. Costly ones are made on first use.

    `thumbnail` is (3, 18, 32) RGB. `step` is the `change` from the frame before.
    """

    def __init__(self, sketch: Bytes, seconds: float, previous: "Sketch | None") -> None:
        self.seconds = seconds
        self._rows = np.add(sketch[::2], sketch[1::2], dtype=np.uint16)
        rows = (self._rows[::2] + self._rows[1::2]).reshape(-1, 4, 3)
        columns = np.ascontiguousarray(rows.T, dtype=np.float32)
        self.thumbnail: Floats = columns.sum(axis=1).reshape(3, 18, 32) / 16
        self.levels: Floats = self.thumbnail.sum(axis=0) / 3
        # The centre leaves out black bars, logos and tickers.
        centre = self.levels[3:15, 4:28].ravel()
        self.brightness = float(centre.sum()) / centre.size
        deviation = centre - self.brightness
        self.contrast = (float(deviation @ deviation) / centre.size) ** 0.5
        self.is_blank = self.contrast < _BLANK_CONTRAST and not 24 < self.brightness < 225
        self.step = change(previous, self) if previous else 0.0
        self.step_seconds = seconds - previous.seconds if previous else 0.0

    @cached_property
    def detail(self) -> float:
        """Gives the energy of the edges in the centre."""
        corner = self.levels[3:14, 2:29]
        edges = np.array([self.levels[4:15, 2:29] - corner, self.levels[3:14, 3:30] - corner])
        return float(np.vdot(edges, edges))

    @cached_property
    def grey(self) -> Floats:
        """Gives grey levels (36, 64), blurred so that motion by part of a pixel still matches."""
        rows = self._rows.reshape(_HEIGHT, _WIDTH, 6).astype(np.float32)
        grey: Floats = np.einsum("yxc->yx", rows) / 12
        grey[1:-1] = (grey[:-2] + grey[2:]) / 4 + grey[1:-1] / 2
        grey[:, 1:-1] = (grey[:, :-2] + grey[:, 2:]) / 4 + grey[:, 1:-1] / 2
        return grey

    @cached_property
    def blocks(self) -> Floats:
        """Gives `grey` cut into blocks, (blocks, pixels)."""
        grid = self.grey.reshape(_ROWS, _BLOCK_HEIGHT, _COLUMNS, _BLOCK_WIDTH)
        return grid.swapaxes(1, 2).reshape(_BLOCKS, _BLOCK_PIXELS)

    @cached_property
    def texture(self) -> Floats:
        """Gives `blocks` with each block's mean subtracted."""
        return centred(self.blocks)

    @cached_property
    def phases(self) -> NDArray[np.complex128]:
        spectrum = np.fft.rfft2((self.grey - self.grey.mean()) * _TAPER)
        return np.asarray(spectrum / (np.abs(spectrum) + 1) ** 0.75)


@dataclass(frozen=True)
class BlockMatches:
    """For each block of one frame, the most similar nearby patch of another."""

    patches: Floats  # (blocks, pixels)
    errors: Floats  # (blocks,): 0 for the same pattern, about 1 for an unrelated one
    weights: Floats  # (blocks,): 0 where both are flat and so prove nothing, up to 1


def centred(blocks: Floats) -> Floats:
    sums: Floats = np.einsum("bp->b", blocks)
    return blocks - sums[:, None] / np.float32(_BLOCK_PIXELS)


def power(blocks: Floats) -> Floats:
    """Returns the mean square of each block."""
    squares: Floats = np.einsum("bp,bp->b", blocks, blocks)
    return squares / np.float32(_BLOCK_PIXELS)


def change(before: Sketch, after: Sketch) -> float:
    """Returns the difference in levels that nearly half of the lit picture reaches."""
    differences = np.abs(after.thumbnail - before.thumbnail).sum(axis=0).ravel()
    lit = np.count_nonzero(np.maximum(before.levels, after.levels) > _BLACK_LEVEL)
    rank = differences.size - int(_CHANGED_SHARE * max(int(lit), differences.size // 4))
    differences.partition(rank)
    return float(differences[rank]) / 3


def match(frame: Sketch, other: Sketch, *, follow_camera: bool = True) -> BlockMatches:
    """Finds the blocks of `frame` in `other`, near where they were or where a pan took them."""
    in_place = _match_near(frame, other, 0, 0)
    down, right = _camera_shift(frame, other) if follow_camera else (0, 0)
    if max(abs(down), abs(right)) < _REACH:
        return in_place
    panned = _match_near(frame, other, down, right)
    better = panned.errors < in_place.errors
    return BlockMatches(
        np.where(better[:, None], panned.patches, in_place.patches),
        np.where(better, panned.errors, in_place.errors),
        np.where(better, panned.weights, in_place.weights),
    )


def mismatch(before: Sketch, after: Sketch) -> float:
    """Returns how unlike two frames are, from 0 to about 1, allowing for motion and light.

    The worst-matched blocks are left out, as an object may have come or gone there.
    """
    found = match(after, before)
    order = np.argsort(found.errors)
    reached = np.concatenate(([0], np.cumsum(found.weights[order])))
    if reached[-1] < 2:  # with no pattern to compare, only colour is left
        return min(1.0, change(before, after) / 30)
    shares = np.diff(np.clip(reached / reached[-1], 0.25, 0.6))
    return max(float(shares @ found.errors[order] / shares.sum()), _colour_mismatch(before, after))


def _colour_mismatch(before: Sketch, after: Sketch) -> float:
    """Compares the spread of hues, which neither motion nor exposure changes much."""
    hues = [
        np.sort((frame.thumbnail / (frame.levels + 30)).reshape(3, -1)) for frame in (before, after)
    ]
    tints = [hue - hue.sum(axis=0) / 3 for hue in hues]
    shifts = np.abs(tints[0] - tints[1]).sum(axis=0)
    return min(1.0, float(np.sort(shifts)[shifts.size // 3]))


def _camera_shift(frame: Sketch, other: Sketch) -> tuple[int, int]:
    """Phase correlation (Kuglin and Hines, 1975)."""
    surface = np.fft.irfft2(other.phases * frame.phases.conj())
    down, right = divmod(int(surface.argmax()), _WIDTH)
    return (
        (down + _HEIGHT // 2) % _HEIGHT - _HEIGHT // 2,
        (right + _WIDTH // 2) % _WIDTH - _WIDTH // 2,
    )


def _match_near(frame: Sketch, other: Sketch, down: int, right: int) -> BlockMatches:
    rows = np.arange(down - _REACH, down + _HEIGHT + _REACH)
    columns = np.arange(right - _REACH, right + _WIDTH + _REACH)
    shifted = other.grey.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
    row, column = shifted.strides
    # Whole rows of pixels are multiplied at once, which NumPy does far faster than a block's eight.
    strides = row, column, row * _BLOCK_HEIGHT, row, column
    moved = as_strided(shifted, (_SPAN, _SPAN, _ROWS, _BLOCK_HEIGHT, _WIDTH), strides)
    texture = frame.texture.reshape(_ROWS, _COLUMNS, _BLOCK_HEIGHT, _BLOCK_WIDTH).swapaxes(1, 2)
    products = np.einsum("dsryx,ryx->dsrx", moved, texture.reshape(_ROWS, _BLOCK_HEIGHT, _WIDTH))
    shared = (products.reshape(-1, _BLOCK_WIDTH) @ _BLOCK_SHARES).reshape(-1, _BLOCKS).T
    means, squares = _patch_means(shifted), _patch_means(shifted * shifted)
    theirs = np.maximum(squares - means * means, 0)
    ours = power(frame.texture)[:, None]
    # Scaling both to one contrast forgives a change of exposure.
    gain = min(3.0, max(1 / 3, (frame.contrast + 1) / (other.contrast + 1)))
    total = ours / gain + theirs * gain
    errors = (total - 2 * shared) / (total + 2 * _NOISE_VARIANCE)
    blocks, best = np.arange(_BLOCKS), errors.argmin(axis=1)
    grid = moved.reshape(*moved.shape[:-1], _COLUMNS, _BLOCK_WIDTH)
    patches = grid[best // _SPAN, best % _SPAN, blocks // _COLUMNS, :, blocks % _COLUMNS]
    variance = total[:, _SPAN * _SPAN // 2]
    weights = variance / (variance + 8 * _NOISE_VARIANCE)
    return BlockMatches(patches.reshape(_BLOCKS, -1), errors[blocks, best], weights)


def _patch_means(shifted: Floats) -> Floats:
    """Gives the mean under each block in each of its places, (blocks, places)."""
    means = _averager(_ROWS, _BLOCK_HEIGHT) @ shifted @ _averager(_COLUMNS, _BLOCK_WIDTH).T
    return means.reshape(_ROWS, _SPAN, _COLUMNS, _SPAN).swapaxes(1, 2).reshape(_BLOCKS, -1)


@cache
def _averager(blocks: int, side: int) -> Floats:
    """Has a row for each block and each of its places along one axis."""
    starts = np.add.outer(np.arange(blocks) * side, np.arange(_SPAN)).reshape(-1, 1)
    pixels = np.arange(blocks * side + 2 * _REACH)
    return np.asarray(((starts <= pixels) & (pixels < starts + side)) / side, np.float32)
