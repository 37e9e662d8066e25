"""Reads a still picture that a user gives as an example."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from shotsift.core.arrays import Bytes
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_PICTURE_BYTES
from shotsift.core.records import PICTURE_SIDE

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
# Above a video's limit, because phones take stills of 50 million pixels.
_MAX_PIXELS = 80_000_000


def pictures_in(folder: Path) -> list[Path]:
    """At any depth, without hidden files."""
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise BadInputError(f"{folder}: not a folder with pictures in {', '.join(FORMATS)}")
    return found


def picture_bytes(path: Path) -> bytes:
    """Stops just past the limit."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_PICTURE_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {path.name}: {error.strerror}") from error


def read_picture(content: bytes) -> Bytes:
    """Upright RGB, squashed to (224, 224, 3) as a video's frames are."""
    if len(content) > MAX_PICTURE_BYTES:
        raise BadInputError(f"the picture is past the limit of {MAX_PICTURE_BYTES >> 20} MiB")
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > _MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft("RGB", (4 * PICTURE_SIDE, 4 * PICTURE_SIDE))
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I"):  # Converting would clip 16-bit grey to white.
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        size = (PICTURE_SIDE, PICTURE_SIDE)
        mode = "RGBA" if upright.has_transparency_data else "RGB"
        small = upright.convert(mode).resize(size, Image.Resampling.BILINEAR).convert("RGBA")
    except Image.DecompressionBombError:
        raise BadInputError(f"the picture is past the limit of {_MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError) as error:
        raise BadInputError(f"it is not a whole picture in {', '.join(FORMATS)}") from error
    return np.asarray(Image.alpha_composite(Image.new("RGBA", size, "white"), small).convert("RGB"))
