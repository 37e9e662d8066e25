"""Decodes frames to uint8 RGB (n, 3, 224, 224), on the CPU or the GPU."""

import io
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from shotsift.core.errors import BadInputError
from shotsift.models.spec import PICTURE_SIDE

_START_OF_SCAN, _END = b"\xff\xda", b"\xff\xd9"
_SCAN_HEADER_BYTES = 14
_MAX_PLAIN_HEADER_BYTES = 2048


def decode(jpeg: bytes) -> Tensor:
    try:
        return torch.from_numpy(np.array(_open(jpeg))).permute(2, 0, 1)[None]
    except OSError as error:
        raise BadInputError(f"a frame is damaged: {error}") from error


def decode_on_gpu(jpegs: Sequence[bytes], stream: torch.cuda.Stream) -> Tensor:
    """Decodes the frames on `stream`, so that the model can run meanwhile.

    Besides, torchvision writes from a stream of its own, without waiting for earlier work. On the
    model's stream it would be handed memory that the previous batch is still using.
    """
    with torch.cuda.stream(stream):
        pictures = _decode_with_nvjpeg(jpegs) if all(map(is_plain, jpegs)) else None
        if pictures is None:
            pictures = torch.cat([*map(decode, jpegs)]).pin_memory().cuda(non_blocking=True)
    stream.synchronize()
    pictures.record_stream(torch.cuda.current_stream())
    return pictures


def is_plain(jpeg: bytes) -> bool:
    """Returns whether nvjpeg is safe for the file. It misreads RGB ones, and accepts cut ones."""
    scan = jpeg.find(_START_OF_SCAN, 0, _MAX_PLAIN_HEADER_BYTES)
    return scan > 0 and jpeg.endswith(_END) and _is_plain_header(jpeg[: scan + _SCAN_HEADER_BYTES])


# Reading a header takes longer than the GPU takes over the frame, and a segmenter's are all alike.
@lru_cache(64)
def _is_plain_header(header: bytes) -> bool:
    with suppress(BadInputError):
        info = _open(header).info
        return "jfif" in info and "adobe" not in info and "progressive" not in info
    return False


def _decode_with_nvjpeg(jpegs: Sequence[bytes]) -> Tensor | None:
    from torchvision.io import decode_jpeg  # A second to import, which the CPU path saves.

    joined = torch.frombuffer(bytearray().join(jpegs), dtype=torch.uint8)
    try:
        pictures = decode_jpeg([*joined.split([*map(len, jpegs)])], device="cuda")
    except RuntimeError:  # Pillow will say which frame is damaged, or else do the work.
        return None
    return torch.stack(pictures)


def _open(jpeg: bytes) -> Image.Image:
    """Opens a frame, and checks its header without decoding it."""
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    except (OSError, Image.DecompressionBombError) as error:
        raise BadInputError("a frame is not a JPEG picture") from error
    if image.size != (PICTURE_SIDE, PICTURE_SIDE) or image.mode != "RGB":
        raise BadInputError(f"a frame is not {PICTURE_SIDE} x {PICTURE_SIDE} in colour")
    return image
