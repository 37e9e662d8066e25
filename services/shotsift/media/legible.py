"""Turns decoded frames into pictures that text can be read from."""

import math
from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from shotsift.core.limits import MAX_SCREEN_PIXELS
from shotsift.media.packets import Picture

_LONGEST_SIDE = 4096
_GLIMPSE_ROWS, _GLIMPSE_COLUMNS = 24, 48


class LegiblePictures:
    """Keeps FFmpeg's set-up from one frame to the next."""

    def __init__(self) -> None:
        self._scaler, self._converter = VideoReformatter(), VideoReformatter()

    def of(self, picture: Picture) -> Image.Image:
        """Returns upright RGB with square pixels and no combing, of 720p's area at most.

        HDR is not tone mapped. That is slow, and pale letters read as well as bright ones.
        """
        frame = picture.decoded
        across, down = frame.width * picture.pixel_aspect, frame.height
        by_area = math.sqrt(MAX_SCREEN_PIXELS / across / down)
        scale = min(1, by_area, _LONGEST_SIDE / max(across, down))
        width, height = (max(int(side * scale + 1e-6), 1) for side in (across, down))
        rows = frame.height if frame.interlaced_frame else height
        # FFmpeg is three times as fast at these two steps as at both in one.
        scaled = self._scaler.reformat(frame, width, rows, "yuv420p", threads=1)
        pixels = self._converter.reformat(scaled, format="rgb24", threads=1).to_ndarray()
        if frame.interlaced_frame:
            # The median of three rows keeps the second field only where it agrees with the first.
            pixels = pixels.copy()
            above, between, below = pixels[:-2:2], pixels[1:-1:2], pixels[2::2]
            np.maximum(between, np.minimum(above, below), out=between)
            np.minimum(between, np.maximum(above, below), out=between)
        image = Image.fromarray(pixels)
        if rows != height:
            image = image.resize((width, height), Image.Resampling.BILINEAR)
        return image.rotate(90 * turns, expand=True) if (turns := picture.quarter_turns) else image


def glimpse(frame: av.VideoFrame) -> NDArray[np.int16]:
    """Returns about a thousand levels from 0 to 255, out of the first plane as it is."""
    plane, bits = frame.planes[0], frame.format.components[0].bits
    levels = np.frombuffer(cast(bytes, plane), np.uint16 if bits > 8 else np.uint8)
    length = abs(plane.line_size) // levels.itemsize
    rows = levels[: length * plane.height].reshape(plane.height, length)[:, : plane.width]
    picked = rows[:: plane.height // _GLIMPSE_ROWS + 1, :: plane.width // _GLIMPSE_COLUMNS + 1]
    return np.asarray(np.right_shift(picked, max(bits - 8, 0)), np.int16)
