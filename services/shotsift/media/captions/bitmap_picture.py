"""Draws a bitmap subtitle as a picture that the text reader can take."""

from collections.abc import Iterator
from fractions import Fraction
from typing import cast

import av
import numpy as np
from av.subtitles.subtitle import BitmapSubtitle, SubtitleSet

from shotsift.core.arrays import Bytes

_PALETTE_SEGMENT, _HEADER_BYTES, _ENTRY_BYTES = 0x12, 6, 6
# Letters of any colour, and their black edges and boxes, stand out from this grey.
_BACKGROUND = 48
_MARGIN = 16
# The reader would enlarge a narrower picture, and then not know one short word for text.
_LEAST_WIDTH = 640
_MAX_SIDE = 4096


def picture_of(decoded: SubtitleSet) -> Bytes | None:
    """Returns the brightness (height, width) of what is shown, or None if nothing is."""
    parts = [part for part in decoded if isinstance(part, BitmapSubtitle)]
    if not parts:
        return None
    width, height = max(p.x + p.width for p in parts), max(p.y + p.height for p in parts)
    if max(width, height) > _MAX_SIDE or min(min(p.x, p.y) for p in parts) < 0:
        return None
    canvas = np.full((height, width), _BACKGROUND, np.uint8)
    for part, shades in zip(parts, _palettes(decoded), strict=False):
        for plane in part.planes[:1]:
            indices = np.frombuffer(cast(bytes, plane), np.uint8).reshape(part.height, part.width)
            canvas[part.y : part.y + part.height, part.x : part.x + part.width] = shades[indices]
    drawn = canvas != _BACKGROUND
    columns = np.flatnonzero(drawn.any(axis=0))
    if not len(columns) or (np.ptp(canvas[drawn]) == 0 and canvas[drawn][0] < _BACKGROUND):
        return None
    # The reader's cost goes by area, so empty rows go, but for a margin.
    near = np.convolve(np.pad(drawn.any(axis=1), _MARGIN), np.ones(2 * _MARGIN + 1), "same") > 0
    side = max(_MARGIN, (_LEAST_WIDTH - int(np.ptp(columns))) // 2)
    cropped = canvas[:, columns[0] : columns[-1] + 1]
    padded = np.pad(cropped, ((_MARGIN, _MARGIN), (side, side)), constant_values=_BACKGROUND)
    picture: Bytes = padded[near]
    return picture


def _palettes(decoded: SubtitleSet) -> Iterator[Bytes]:
    """Yields the brightness of each colour of each part.

    PyAV hides the palettes. But FFmpeg's DVB encoder writes them out in one form, whatever format
    they came from: EN 300 743, 7.2.4.
    """
    encoder = av.CodecContext.create("dvbsub", "w")
    encoder.time_base = Fraction(1, 1000)
    try:
        data = bytes(encoder.encode_subtitle(decoded))
    except av.FFmpegError:
        return
    while len(data) >= _HEADER_BYTES:
        end = _HEADER_BYTES + int.from_bytes(data[4:6])
        if data[1] == _PALETTE_SEGMENT:
            entries = np.frombuffer(data[_HEADER_BYTES + 2 : end], np.uint8)
            number, _, luma, red, blue, clear = entries.reshape(-1, _ENTRY_BYTES).T.astype(float)
            # The brightest of red, green and blue, so that blue letters show too.
            red, blue = red - 128, blue - 128
            colour = np.max([1.6 * red, 2.02 * blue, -0.81 * red - 0.39 * blue], axis=0)
            brightness = np.clip(1.164 * (luma - 16) + colour, 0, 255)
            shades = np.full(256, _BACKGROUND, np.uint8)
            shades[number.astype(int)] = np.rint(
                brightness + (_BACKGROUND - brightness) * clear / 255
            )
            yield shades
        elif data[1] > _PALETTE_SEGMENT:
            return
        data = data[end:]
