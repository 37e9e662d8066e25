"""Films a short sample by panning over scikit-image's photographs."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from PIL import Image

from shotsift.core.arrays import Bytes

# All are CC0 or in the public domain. scikit-image's documentation credits each photographer.
PHOTOGRAPHS = {
    "astronaut": "an astronaut with a flag",
    "coffee": "a cup of coffee",
    "rocket": "a rocket on its pad",
    "chelsea": "a cat",
    "camera": "a man with a camera",
    "coins": "coins",
    "hubble_deep_field": "galaxies",
    "brick": "a brick wall",
}
SHOT_SECONDS = 2
_RATE = 25
_WIDTH, _HEIGHT = 480, 360


def photograph(name: str) -> Image.Image:
    from skimage import data

    return Image.fromarray(getattr(data, name)()).convert("RGB")


def pan(
    image: Image.Image, frames: int, size: tuple[int, int] = (_WIDTH, _HEIGHT)
) -> Iterator[Bytes]:
    """Yields frames that pan slowly from left to right over most of the picture."""
    scale = 0.94 * min(image.width / size[0], image.height / size[1])
    width, height = size[0] * scale, size[1] * scale
    top = (image.height - height) / 4
    for step in np.linspace(-0.03, 0.03, frames):
        left = (image.width - width) / 2 + step * width
        box = (left, top, left + width, top + height)
        yield np.asarray(image.resize(size, Image.Resampling.BILINEAR, box))


def write_video(path: Path, pictures: Iterable[Bytes], rate: int = _RATE) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast", "threads": "1"})
        assert isinstance(stream, av.VideoStream)
        for number, picture in enumerate(pictures):
            if not number:
                stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode(None))


def write_sample(path: Path) -> None:
    """Writes the sample under a hidden name and renames it, so it is never seen half written."""
    partial = path.with_name(f".{path.name}")
    shots = (pan(photograph(name), SHOT_SECONDS * _RATE) for name in PHOTOGRAPHS)
    write_video(partial, (picture for shot in shots for picture in shot))
    partial.replace(path)
