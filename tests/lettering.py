"""Draws broadcast graphics, in the font that comes with Pillow."""

import io
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from shotsift.v1.pipeline_pb2 import Excerpt, Screen, ShotScores
from shotsift.v1.records_pb2 import Shot, Source

SIZE = (640, 360)


def scenery(seed=0, size=SIZE, drift=0):
    """Returns soft colours without text, moved sideways by `drift` pixels."""
    coarse = np.random.default_rng(seed).integers(30, 200, (6, 10, 3), np.uint8)
    return np.roll(Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC), drift, axis=1)


def lettered(picture, text, at=(40, 260), size=22, plate="navy"):
    """Returns the RGB picture with white text on a plate, or outlined if `plate` is None."""
    image = Image.fromarray(picture)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    if plate:
        left, top, right, bottom = draw.textbbox(at, text, font)
        draw.rectangle((left - 10, top - 6, right + 10, bottom + 6), plate)
    draw.text(at, text, "white", font, stroke_width=0 if plate else 2, stroke_fill="black")
    return np.asarray(image)


def with_ticker(picture, text, seconds, speed=100, label="", size=18):
    """Returns the picture with a ticker that starts from the right, at `speed` pixels a second."""
    image = Image.fromarray(picture)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    top = image.height - 2 * size
    draw.rectangle((0, top, image.width, image.height), "white")
    draw.text((image.width - round(speed * seconds), top + size // 2), text, "black", font)
    if label:
        draw.rectangle((0, top, draw.textlength(label, font) + size, image.height), "darkred")
        draw.text((size // 2, top + size // 2), label, "white", font)
    return np.asarray(image)


def excerpt(draw, *cuts, source="source"):
    """Returns the shots between `cuts`, with a screen a second from `draw(seconds)`."""
    made = Excerpt(source=Source(source_id=source))
    for start, end in pairwise(cuts):
        made.shots.append(ShotScores(shot=Shot(start_seconds=start, end_seconds=end)))
        for seconds in np.arange(start, end).tolist():
            file = io.BytesIO()
            Image.fromarray(draw(seconds)).save(file, "JPEG")
            made.screens.append(Screen(seconds=seconds, jpeg=file.getvalue()))
    return made
