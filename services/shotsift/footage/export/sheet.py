"""A result list as a contact sheet."""

import io
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.metadata import distribution

from PIL import Image, ImageDraw, ImageFont, ImageOps

from shotsift.core.memory import reserve
from shotsift.footage.export.entries import ListEntry, aired_at, known, one_line
from shotsift.v1.query_pb2 import Hit

_PICTURE = (240, 135)
_MARGIN, _LINE, _HEADING = 12, 17, 44
_CELL = (_PICTURE[0] + _MARGIN, _PICTURE[1] + 3 * _LINE + 4 + _MARGIN)
# Pillow's own font has only Latin letters.
_FONT = "matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf"
# Keeps the rank on the left of an Arabic or Hebrew name.
_LEFT_TO_RIGHT = "\u200e"


def sheet_bytes(
    entries: Sequence[ListEntry], title: str, thumbnail: Callable[[Hit], bytes | None]
) -> bytes:
    columns = 5 if len(entries) <= 100 else 10
    rows = math.ceil(len(entries) / columns)
    size = (_MARGIN + columns * _CELL[0], _HEADING + rows * _CELL[1])
    # Four bytes a pixel, and one for the JPEG.
    reserve(5 * size[0] * size[1], f"a contact sheet of {len(entries):,} hits", "ask for fewer")
    sheet = Image.new("RGB", size, "white")
    font_file = distribution("matplotlib").locate_file(_FONT)
    draw = ImageDraw.Draw(sheet)
    large, small = (ImageFont.truetype(str(font_file), points) for points in (20, 13))
    draw.text((_MARGIN, 10), _fitted(title, large, size[0] - 2 * _MARGIN), "black", large)
    for number, entry in enumerate(entries):
        row, column = divmod(number, columns)
        left, top = _MARGIN + column * _CELL[0], _HEADING + row * _CELL[1]
        sheet.paste(_picture(thumbnail(entry.hit)), (left, top))
        for line, text in enumerate(_caption(entry)):
            place = (left, top + _PICTURE[1] + 3 + line * _LINE)
            draw.text(place, _LEFT_TO_RIGHT + _fitted(text, small, _PICTURE[0]), "black", small)
    buffer = io.BytesIO()
    sheet.save(buffer, "JPEG", quality=88)
    return buffer.getvalue()


def _caption(entry: ListEntry) -> tuple[str, str, str]:
    names = " · ".join(filter(None, dict.fromkeys([one_line(entry.hit.channel), entry.name])))
    aired, seconds = aired_at(entry.hit), entry.hit.end_seconds - entry.hit.start_seconds
    when = f"{aired.astimezone():%Y-%m-%d %H:%M:%S %Z}" if aired else entry.timecodes()[0]
    confidence = known(entry.hit.confidence)
    verdict = "" if confidence is None else f"confidence {confidence:.2f}"
    about = " · ".join(filter(None, [verdict, entry.hit.title]))
    return f"{entry.rank}. {names}", f"{when} · {seconds:.1f} s", about


def _picture(jpeg: bytes | None) -> Image.Image:
    """Fits a thumbnail to its cell, or returns a grey picture for a shot that has none."""
    with suppress(OSError):
        picture = Image.open(io.BytesIO(jpeg or b""), formats=["JPEG"]).convert("RGB")
        return ImageOps.pad(picture, _PICTURE, color="black")
    return Image.new("RGB", _PICTURE, "lightgrey")


def _fitted(text: str, font: ImageFont.FreeTypeFont, width: int) -> str:
    """Shortens the text to the width. It cuts the middle, since file names differ at their ends."""
    whole = text = one_line(text)
    kept = len(whole)
    while (length := font.getlength(text)) > width:
        kept = min(kept - 1, int(kept * width / length))
        text = f"{whole[: kept - kept // 2]}…{whole[len(whole) - kept // 2 :]}"
    return text
