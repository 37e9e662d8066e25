"""What dropping frames costs: mAP on shots in which an object shows only briefly.

Each shot lasts two seconds. Its background is a still, a pan, or real moving video, a third each.
In half of the shots, an object a fifth to two fifths as high as the picture shows for 0.2 to 0.6 s.
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import av
import numpy as np
from common import mean_average_precision, rank_topics, shotsift
from PIL import Image, ImageDraw, ImageFilter
from skimage import data as photographs

from shotsift.media.demo_video import pan, photograph, write_video

RATE, FRAMES, SIZE = 15, 30, (384, 288)
# Where each object is in scikit-image's photographs.
OBJECTS = {
    "cat": ("chelsea", (70, 0, 380, 300)),
    "cup": ("coffee", (90, 10, 480, 390)),
    "astronaut": ("astronaut", (20, 10, 400, 500)),
    "space shuttle": ("astronaut", (345, 0, 480, 290)),
    "coin": ("coins", (310, 150, 384, 222)),
    "tripod": ("camera", (220, 130, 420, 500)),
    "rocket": ("rocket", (250, 110, 390, 420)),
    "motorcycle": ("motorcycle", (100, 60, 720, 470)),
}


def cut_out(name: str, box: tuple[int, int, int, int]) -> Image.Image:
    whole = (
        Image.fromarray(photographs.stereo_motorcycle()[0])
        if name == "motorcycle"
        else photograph(name)
    )
    piece = whole.crop(box)
    mask = Image.new("L", piece.size)
    ImageDraw.Draw(mask).ellipse((0, 0, *piece.size), fill=255)
    piece.putalpha(mask.filter(ImageFilter.GaussianBlur(piece.width / 60)))
    return piece


def decode(path: Path, step: int) -> Iterator[np.ndarray]:
    with av.open(str(path)) as container:
        for frame in islice(container.decode(video=0), 0, None, step):
            yield frame.to_ndarray(width=SIZE[0], height=SIZE[1], format="rgb24")


def make_shots(
    reel: Path, videos: list[Path], count: int, seed: int
) -> Iterator[tuple[str | None, list[np.ndarray]]]:
    random = np.random.default_rng(seed)
    stills = list(decode(reel, 20))
    footage = [frame for path in videos for frame in decode(path, 2)]
    pieces = {name: cut_out(*place) for name, place in OBJECTS.items()}
    for number in range(count):
        still, start = stills[random.integers(len(stills))], random.integers(len(footage) - FRAMES)
        frames = [
            [still] * FRAMES,
            list(pan(Image.fromarray(still), FRAMES, SIZE)),
            footage[start : start + FRAMES],
        ][number % 3]
        name = None if number % 2 else list(pieces)[number // 2 % len(pieces)]
        if name:
            piece, side = pieces[name].copy(), round(SIZE[1] * random.uniform(0.2, 0.4))
            piece = piece.resize([round(n * side / max(piece.size)) for n in piece.size])
            corner = tuple(int(random.integers(limit - side)) for limit in SIZE)
            shown = random.integers(3, 10)
            first = random.integers(FRAMES - shown + 1)
            for at in range(first, first + shown):
                picture = Image.fromarray(frames[at])
                picture.paste(piece, corner, piece)
                frames[at] = np.asarray(picture)
        yield name, frames


def write_sample(work: Path, shots: Iterator[tuple[str | None, list[np.ndarray]]]) -> dict:
    relevant, rows = defaultdict(set), []

    def pictures() -> Iterator[np.ndarray]:
        for number, (name, frames) in enumerate(shots):
            rows.append(f"{number * FRAMES} {(number + 1) * FRAMES - 1}\n")
            if name:
                relevant[str(list(OBJECTS).index(name))].add(f"shotbrief_{number + 1}")
            yield from frames

    write_video(work / "brief.mp4", pictures(), RATE)
    (work / "brief.msb").write_text("".join(rows))
    (work / "topics").write_text("".join(f'{n} "{name}"\n' for n, name in enumerate(OBJECTS)))
    return relevant


def main(data: Path, count: int, seed: int, work: Path) -> None:
    videos = sorted((data / "shots").glob("*.mp4"))
    relevant = write_sample(work, make_shots(data / "reels" / "adea.mp4", videos, count, seed))
    scores = {}
    for option in ("--all-frames", "--no-all-frames"):
        index = work / option.lstrip("-")
        shotsift(
            "index", "--data", index, work / "brief.mp4", "--shots", work / "brief.msb", option
        )
        scores[option] = mean_average_precision(rank_topics(index, work / "topics"), relevant)
    ten, default = scores.values()
    print(f"{count} shots: mAP {ten:.4f} with ten frames, {default:.4f} by default")
    print(f"the default keeps {default / ten:.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reels/ and shots/")
    parser.add_argument("--shots", type=int, default=480)
    parser.add_argument("--seed", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.data, arguments.shots, arguments.seed, Path(scratch))
