"""Tells a logo or a cut-out object from a whole picture, and lays it small over photographs.

Blown up to fill the model's picture, a crop looks little like the few patches that show it on air.
"""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from shotsift.core.arrays import Bytes, Floats
from shotsift.media.demo_video import photograph
from shotsift.media.pictures import read_square
from shotsift.models.spec import PATCH_SIDE, PICTURE_SIDE

# The photograph, the share of it that the crop covers, and how far right and down it lies.
_STAGINGS = (
    ("astronaut", 0.012, 0.9, 0.1),
    ("coffee", 0.04, 0.1, 0.85),
    ("rocket", 0.007, 0.13, 0.16),
    ("chelsea", 0.022, 0.8, 0.75),
)
STAGINGS = len(_STAGINGS)
_SQUARE = (PICTURE_SIDE, PICTURE_SIDE)
# Frames of this shape are squashed to the square, and a logo in them likewise.
_FRAME_ASPECT = 16 / 9
# A whole picture is no longer than a cinema's screen, and has at least so many pixels. One in the
# shape of a frame may have fewer.
_LONGEST_WHOLE, _LEAST_WHOLE_PIXELS, _LEAST_FRAME_PIXELS = 2.5, 100_000, 40_000
_FRAME_SHAPES = (5 / 4, 4 / 3, 3 / 2, 16 / 9)
# In a drawing, so many exact colours cover this share.
_FEW_COLOURS, _FLAT_SHARE = 4, 0.6
_NEARLY_WHITE, _NEARLY_CLEAR = 245, 16


@dataclass(frozen=True)
class Crop:
    # RGBA, squashed to the model's square.
    pixels: bytes
    # Its own width over its height.
    aspect: float

    def staged(self, number: int) -> tuple[Bytes, Floats]:
        """Gives a picture with the crop in it, and weights (196,) for the patches it covers."""
        name, share, right, down = _STAGINGS[number]
        shape = np.array([self.aspect / _FRAME_ASPECT, _FRAME_ASPECT / self.aspect])
        width, height = np.rint(PICTURE_SIDE * np.sqrt(share * shape)).clip(1, PICTURE_SIDE)
        small = Image.frombytes("RGBA", _SQUARE, self.pixels).resize((int(width), int(height)))
        layer = Image.new("RGBA", _SQUARE)
        layer.paste(
            small, (int(right * (PICTURE_SIDE - width)), int(down * (PICTURE_SIDE - height)))
        )
        picture = Image.alpha_composite(_backdrop(name), layer).convert("RGB")
        cover = np.asarray(layer.getchannel("A").convert("F").reduce(PATCH_SIDE)).ravel()
        weights = cover**2 + np.float32(1e-9)
        return np.asarray(picture), weights / weights.sum()


def read_crop(content: bytes, *, if_it_looks_so: bool) -> Crop | None:
    """Decodes a picture file, without any clear or white margins."""
    square, (width, height) = read_square(content)
    pixels = np.asarray(square)
    is_clear = pixels[..., 3] < _NEARLY_CLEAR
    counts = np.sort(np.unique(pixels.view(np.uint32), return_counts=True)[1])
    is_like_frame = any(math.isclose(width / height, s, rel_tol=0.025) for s in _FRAME_SHAPES)
    if if_it_looks_so and not (
        width * height < (_LEAST_FRAME_PIXELS if is_like_frame else _LEAST_WHOLE_PIXELS)
        or max(width / height, height / width) > _LONGEST_WHOLE
        or is_clear.any()
        or counts[-_FEW_COLOURS:].sum() > _FLAT_SHARE * counts.sum()
    ):
        return None
    is_margin = is_clear if is_clear.any() else pixels.min(axis=2) >= _NEARLY_WHITE
    trimmed = square.crop(Image.fromarray(~is_margin).getbbox())
    aspect = width / height * trimmed.width / trimmed.height
    return Crop(trimmed.resize(_SQUARE).tobytes(), aspect)


@cache
def _backdrop(name: str) -> Image.Image:
    return photograph(name).resize(_SQUARE).convert("RGBA")
