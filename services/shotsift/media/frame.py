"""A decoded frame, which is converted only as far as someone asks."""

from collections.abc import Iterable, Iterator

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, Interpolation, VideoReformatter
from PIL import Image

from shotsift.core.arrays import Bytes
from shotsift.core.errors import BadInputError
from shotsift.media.bars import WHOLE, ActiveArea
from shotsift.media.packets import Picture
from shotsift.models.spec import PICTURE_SIDE

_SKETCH_SIZE = (128, 72)
# FFmpeg's shortcuts in rounding and in spreading colour move the model's embeddings.
_EXACT = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# A larger frame is shrunk at once, so that holding a hundred takes little memory.
_LARGEST_HELD_PIXELS = 1920 * 1088
_SHRUNK_SIDE = 672
_BURST_SECONDS = 0.5
HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


class Scalers:
    """Keeps FFmpeg's set-up for each use from one frame to the next."""

    def __init__(self) -> None:
        self._sketch, self._shrink, self._picture, self._tone = (VideoReformatter() for _ in "1234")

    def sketch(self, frame: av.VideoFrame) -> av.VideoFrame:
        fast = Interpolation.FAST_BILINEAR
        return self._sketch.reformat(frame, *_SKETCH_SIZE, "rgb24", interpolation=fast, threads=1)

    def shrunk(self, frame: av.VideoFrame) -> av.VideoFrame:
        return self._shrink.reformat(frame, _SHRUNK_SIDE, _SHRUNK_SIDE, threads=1)

    def rgb(self, frame: av.VideoFrame, width: int, height: int) -> Bytes:
        if frame.color_trc not in HDR_TRANSFERS:
            scale = self._picture.reformat
            return _pixels(scale(frame, width, height, "rgb24", interpolation=_EXACT, threads=1))
        # Tone mapping takes seconds to set up for each size, so it works at one.
        mapped = self._tone.reformat(
            frame,
            _SHRUNK_SIDE,
            _SHRUNK_SIDE,
            "rgb24",
            dst_color_trc=ColorTrc.BT709,
            dst_color_primaries=ColorPrimaries.BT709,
            threads=1,
        )
        return _resized(_pixels(mapped), width, height)


class Frame:
    """A frame with its `sketch`, which is RGB (72, 128, 3). Times count from the first frame."""

    def __init__(self, picture: Picture, scalers: Scalers, *, sketch_only: bool) -> None:
        decoded, self.seconds = picture.decoded, picture.seconds
        self.end_seconds = picture.seconds + picture.duration_seconds
        self.after_gap = picture.after_gap
        sketch = scalers.sketch(decoded)
        self.sketch = _pixels(sketch)
        self._scalers = scalers
        self._quarter_turns = picture.quarter_turns
        self._aspect = decoded.width * picture.pixel_aspect / decoded.height
        if sketch_only:
            # The decoder then writes to the same few buffers, which stay in the cache.
            decoded = sketch
        is_large = decoded.width * decoded.height > _LARGEST_HELD_PIXELS
        self._has_fields = decoded.interlaced_frame and not is_large
        self._decoded = scalers.shrunk(decoded) if is_large else decoded
        # The picture at its own size, if it is held.
        self.whole = None if is_large or sketch_only else picture

    def aspect(self, area: ActiveArea = WHOLE) -> float:
        """Returns the width over the height, as the frame is shown."""
        aspect = self._aspect * area.width / area.height
        return 1 / aspect if self._quarter_turns % 2 else aspect

    def picture(self, area: ActiveArea = WHOLE, side: int = PICTURE_SIDE) -> Bytes:
        """Returns upright RGB (side, side, 3) for a model, squashed, without bars or combing."""
        left, top = (round(side * (1 / share - 1) / 2) for share in area)
        width, height = side + 2 * left, side + 2 * top
        if self._has_fields:
            # The two fields are two moments, so one is dropped.
            whole = self._scalers.rgb(self._decoded, width, self._decoded.height)
            pixels = _resized(whole[::2], width, height)
        else:
            pixels = self._scalers.rgb(self._decoded, width, height)
        inside = pixels[top : top + side, left : left + side]
        return np.rot90(inside, self._quarter_turns)


def in_bursts(frames: Iterable[Frame]) -> Iterator[Frame]:
    """Reads a little ahead. Between single frames, a decoder would empty the caller's caches."""
    burst: list[Frame] = []
    period = -1.0
    try:
        for frame in frames:
            burst.append(frame)
            # By the clock, so that a resumed run has read as far, and has seen the same captions.
            before, period = period, frame.seconds // _BURST_SECONDS
            if period != before:
                yield from burst
                burst.clear()
    except BadInputError:
        yield from burst
        raise
    yield from burst


def _pixels(frame: av.VideoFrame) -> Bytes:
    return frame.to_ndarray().astype(np.uint8, copy=False)


def _resized(pixels: Bytes, width: int, height: int) -> Bytes:
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.BILINEAR))
