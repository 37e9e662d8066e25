"""Reads a still picture that a user gives as an example."""

import io
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, JpegImagePlugin, TiffImagePlugin

from shotsift.core.arrays import Bytes
from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_PICTURE_BYTES
from shotsift.core.memory import memory_scope, reserve
from shotsift.media.boxes import boxes
from shotsift.media.names import is_passed_over
from shotsift.models.spec import PICTURE_SIDE

FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
# Above a video's limit, because phones take stills of 50 million pixels.
_MAX_PIXELS = 80_000_000
_FILTER = Image.Resampling.BILINEAR
_STRIP_PIXELS = 2**18
# Pillow keeps 4 bytes a pixel, and 4 more to turn it upright. These decoders have buffers too.
_PIXEL_BYTES = {"TIFF": 13, "WEBP": 17, "AVIF": 19, "HEIF": 19}
_USUAL_PIXEL_BYTES = 8
# For each pixel of the longer side: a row that has been narrowed, and the filter's weights.
_SIDE_BYTES = 4 * PICTURE_SIDE + 64
_START_OF_SCAN = b"\xff\xda"


@cache
def _register_heif() -> None:
    import pillow_heif  # Commands import this module at their start, and most read no picture.

    pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)


def pictures_in(folder: Path) -> list[Path]:
    """Finds the pictures at any depth in a folder, leaving out hidden files and previews."""
    _register_heif()
    suffixes = {suffix for suffix, kind in Image.registered_extensions().items() if kind in FORMATS}
    found = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in suffixes
        and not any(map(is_passed_over, path.relative_to(folder).parts))
    ]
    if not found:
        raise BadInputError(f"{folder}: not a folder with pictures in {', '.join(FORMATS)}")
    return found


def picture_bytes(path: Path) -> bytes:
    """Reads a picture file, but only one byte past the limit, which `read_picture` then refuses."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_PICTURE_BYTES + 1)
    except OSError as error:
        raise BadInputError(f"cannot read {path.name}: {error.strerror}") from error


def read_picture(content: bytes) -> Bytes:
    """Decodes a picture to upright RGB, squashed to (224, 224, 3) as a video's frames are."""
    square, _ = read_square(content)
    return np.asarray(
        Image.alpha_composite(Image.new("RGBA", square.size, "white"), square).convert("RGB")
    )


def read_square(content: bytes) -> tuple[Image.Image, tuple[int, int]]:
    """Gives the squashed picture in RGBA, and the upright size at which it was decoded."""
    if len(content) > MAX_PICTURE_BYTES:
        raise BadInputError(f"the picture is past the limit of {MAX_PICTURE_BYTES >> 20} MiB")
    try:
        with memory_scope():
            return _decoded(content)
    except Image.DecompressionBombError:
        raise BadInputError(f"the picture is past the limit of {_MAX_PIXELS:,} pixels") from None
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise BadInputError(f"it is not a whole picture in {', '.join(FORMATS)}") from error


def _decoded(content: bytes) -> tuple[Image.Image, tuple[int, int]]:
    _register_heif()
    file = io.BytesIO(content)
    with closing(Image.open(file, formats=FORMATS)) as image:
        if image.width * image.height > _MAX_PIXELS:
            raise Image.DecompressionBombError
        if image.format == "HEIF" and _is_cut_short(content):
            raise EOFError
        cause = f"a picture of {image.width:,} by {image.height:,} pixels"
        buffers = _buffer_bytes(image, content[: file.tell()])
        image.draft("RGB", (4 * PICTURE_SIDE, 4 * PICTURE_SIDE))
        pixels = (
            image.width * image.height * _PIXEL_BYTES.get(image.format or "", _USUAL_PIXEL_BYTES)
        )
        reserve(buffers + pixels + max(image.size) * _SIDE_BYTES, cause, "scale it down")
        ImageOps.exif_transpose(image, in_place=True)
        return _squashed(image), image.size


def _is_cut_short(heif: bytes) -> bool:
    """libheif leaves missing tiles blank, with no error. So see whether the data's box is whole."""
    data = next((box for box in boxes(heif) if box.kind == b"mdat"), None)
    return data is not None and data.start + data.size > len(heif)


def _buffer_bytes(image: Image.Image, header: bytes) -> int:
    """Returns the further memory that the decoder needs because of how the file is laid out."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        # A tile may be larger than its picture.
        sides = (TiffImagePlugin.TILEWIDTH, TiffImagePlugin.TILELENGTH)
        width, height = (int(image.tag_v2.get(side, 0)) for side in sides)
        return 8 * max(0, width * height - image.width * image.height)
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        # Unless the first scan has everything, all coefficients are kept, even for a draft.
        bands = len(image.getbands())
        has_all_bands = header[-8 - 2 * bands :].startswith(_START_OF_SCAN)
        if "progressive" in image.info or not has_all_bands:
            return 2 * bands * image.width * image.height
    return 0


def _squashed(image: Image.Image) -> Image.Image:
    """Resizes to the model's square in RGBA, a strip at a time so that the whole is not copied."""
    has_alpha = image.has_transparency_data and not image.mode.startswith("I")
    # With premultiplied alpha, hidden colours do not bleed into their neighbours.
    narrow = Image.new("RGBa" if has_alpha else "RGB", (PICTURE_SIDE, image.height))
    rows = max(1, _STRIP_PIXELS // image.width)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if strip.mode.startswith("I"):  # Converting would clip 16-bit grey to white.
            strip = Image.fromarray((np.asarray(strip) >> 8).astype(np.uint8))
        strip = strip.convert("RGBA").convert("RGBa") if has_alpha else strip.convert("RGB")
        narrow.paste(strip.resize((PICTURE_SIDE, strip.height), _FILTER), (0, top))
    return narrow.resize((PICTURE_SIDE, PICTURE_SIDE), _FILTER).convert("RGBA")
