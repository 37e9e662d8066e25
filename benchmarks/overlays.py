"""Made-up logos and cut-out objects, and frames that carry them."""

import string
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import av
import numpy as np
from matplotlib import font_manager
from PIL import Image, ImageDraw, ImageFont

from shotsift.media.demo_video import photograph

KINDS = ("badge", "lettering", "emblem", "object")
SIZE = (640, 360)
# A photograph of the demo, and the box of an object in it.
OBJECTS = (
    ("astronaut", (130, 340, 215, 430)),
    ("coffee", (160, 10, 430, 310)),
    ("camera", (225, 110, 345, 210)),
    ("astronaut", (350, 0, 470, 260)),
    ("chelsea", (110, 50, 390, 290)),
    ("coins", (310, 150, 385, 222)),
    ("astronaut", (275, 335, 512, 512)),
    ("rocket", (280, 120, 365, 410)),
)


def overlay(number: int) -> Image.Image:
    """Gives the RGBA picture of that number, whose kind is KINDS[number % 4]."""
    kind, random = KINDS[number % len(KINDS)], np.random.default_rng(number)
    if kind == "object":
        name, box = OBJECTS[number // len(KINDS) % len(OBJECTS)]
        return photograph(name).crop(box).convert("RGBA")
    hue = random.integers(360)
    colour, other = (
        f"hsl({(hue + turn) % 360},90%,{light}%)" for turn, light in ((0, 38), (150, 60))
    )
    text = "".join(random.choice([*string.ascii_uppercase, *"2457"], random.integers(2, 5)))
    face = font_manager.findfont(f"DejaVu {random.choice(['Sans', 'Serif', 'Sans Mono'])}:bold")
    font, wide = ImageFont.truetype(face, 110), 100 * len(text) + 30
    image = Image.new("RGBA", (200 if kind == "emblem" else wide, 200))
    draw = ImageDraw.Draw(image)
    if kind == "emblem":
        draw.regular_polygon((100, 100, 100), int(random.integers(3, 9)), fill=colour)
        draw.pieslice(
            (45, 45, 155, 155), *sorted(random.integers(360, size=2) + np.array([0, 120])), other
        )
        draw.text((100, 100), text[0], "white", font, "mm")
    elif kind == "badge":
        draw.rectangle((0, 20, wide, 180), colour, other, int(random.integers(14)))
        draw.text((wide / 2, 100), text, "white", font, "mm")
    else:
        ink = random.choice(["white", other])
        draw.text((wide / 2, 100), text, ink, font, "mm", stroke_width=4, stroke_fill="#333")
    return image.crop(image.getbbox())


def frames(video: Path, start: int, step: int, count: int) -> Iterator[Image.Image]:
    with av.open(str(video)) as container:
        for frame in islice(container.decode(video=0), start, start + step * count, step):
            yield frame.to_image().resize(SIZE)


def laid_over(
    frame: Image.Image, overlays: Sequence[Image.Image], random: np.random.Generator
) -> list[tuple[int, int, int, int]]:
    """Pastes one overlay in each half of the frame, over 0.6 to 6% of it. Gives their boxes."""
    shares, boxes = np.exp(random.uniform(np.log(0.006), np.log(0.06), len(overlays))), []
    for half, (image, share) in enumerate(zip(overlays, shares, strict=True)):
        scale = np.sqrt(share * frame.width * frame.height / (image.width * image.height))
        small = image.resize((round(image.width * scale), round(image.height * scale)))
        left = half * frame.width // 2 + int(random.integers(frame.width // 2 - small.width))
        top = int(random.integers(frame.height - small.height))
        frame.paste(small, (left, top), small)
        boxes.append((left, top, left + small.width, top + small.height))
    return boxes
