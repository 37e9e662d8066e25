"""A decoded frame, which is converted only as far as someone asks."""

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from shotsift.core.arrays import Bytes
from shotsift.core.records import PICTURE_SIDE

_SKETCH_SIZE = (128, 72)
# FFmpeg's shortcuts in rounding and in spreading colour move the model's embeddings.
_EXACT_COLOUR = Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
# A larger frame is shrunk at once, so that holding a hundred takes little memory.
_LARGEST_HELD_PIXELS = 1920 * 1088


class Scaler:
    """Converts to RGB of one size, keeping FFmpeg's set-up from one frame to the next."""

    def __init__(self, width: int, height: int, interpolation: int) -> None:
        self._reformatter = VideoReformatter()
        self._size = width, height
        self._interpolation = interpolation

    def __call__(self, frame: av.VideoFrame) -> Bytes:
        scaled = self._reformatter.reformat(
            frame, *self._size, "rgb24", interpolation=self._interpolation, threads=1
        )
        return scaled.to_ndarray().astype(np.uint8, copy=False)


class Scalers:
    def __init__(self) -> None:
        self.sketch = Scaler(*_SKETCH_SIZE, Interpolation.FAST_BILINEAR)
        self.picture = Scaler(PICTURE_SIDE, PICTURE_SIDE, Interpolation.BILINEAR | _EXACT_COLOUR)


class Frame:
    """Times are seconds from the source's first frame. `aspect` is width over height as shown."""

    def __init__(
        self,
        decoded: av.VideoFrame,
        scalers: Scalers,
        *,
        seconds: float,
        duration_seconds: float,
        after_gap: bool,
        pixel_aspect: float,
    ) -> None:
        self.seconds = seconds
        self.end_seconds = seconds + duration_seconds
        self.after_gap = after_gap
        self._scalers = scalers
        self._quarter_turns = round(decoded.rotation / 90) % 4
        aspect = decoded.width * pixel_aspect / decoded.height
        self.aspect = 1 / aspect if self._quarter_turns % 2 else aspect
        self._content: av.VideoFrame | Bytes = decoded
        self.sketch = scalers.sketch(decoded)
        if decoded.width * decoded.height > _LARGEST_HELD_PIXELS:
            self.picture()

    def picture(self) -> Bytes:
        """Upright RGB, squashed to (224, 224, 3) as the model expects."""
        if isinstance(self._content, av.VideoFrame):
            self._content = np.rot90(self._scalers.picture(self._content), self._quarter_turns)
        return self._content
