"""Measures how well a crop finds the shots that show it, beside comparing it with whole frames.

Logos and objects are laid over frames, and indexed with the moving video and a news broadcast.
None of these logos and objects, nor the frames under them, was used to fit anything.
"""

import argparse
import io
import tempfile
from collections import defaultdict
from pathlib import Path

import av
import numpy as np
from common import average_precision, milliseconds, serving, shotsift
from overlays import KINDS, SIZE, frames, laid_over, overlay

from shotsift.media.demo_video import write_video

FRAMES, MADE_UP = 160, range(16, 32)
# A file, its video stream, a frame, and the box of a logo there in shares of the picture.
REAL = (
    ("broadcast/captions-two-channels.ts", 0, 19, (0.09, 0.15, 0.22, 0.25)),
    ("broadcast/multiplex.ts", 0, 4, (0.045, 0.025, 0.175, 0.1)),
    ("broadcast/multiplex.ts", 4, 4, (0.045, 0.045, 0.195, 0.125)),
    ("broadcast/multiplex.ts", 4, 4, (0.84, 0.84, 0.955, 0.96)),
)
# These are on air in every shot of their file.
ON_AIR = (
    ("shots/news.mp4", 0, 299, (0.03, 0.05, 0.25, 0.19)),
    ("shots/news.mp4", 0, 299, (0.72, 0.06, 0.98, 0.16)),
)


def cut_out(data, name, stream, number, box):
    with av.open(str(data / name)) as container:
        frame = next(f for n, f in enumerate(container.decode(video=stream)) if n == number)
    return frame.to_image().resize(SIZE).crop(tuple(np.multiply(box, SIZE * 2))).convert("RGBA")


def png(image):
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def index(data, work, overlays):
    """Gives each overlay's shots by number, with the box in which it lies."""
    random, boxes = np.random.default_rng(1), defaultdict(dict)
    pictures = [
        *frames(data / "reels/cocoa.mp4", 10, 20, FRAMES // 2),
        *frames(data / "moving/msra.mp4", 5000, 70, FRAMES // 2),
    ]
    for number, picture in enumerate(pictures, 1):
        chosen = random.choice(len(overlays), 2, replace=False)
        placed = laid_over(picture, [overlays[at] for at in chosen], random)
        for at, box in zip(chosen, placed, strict=True):
            boxes[at][number] = box
    write_video(work / "overlaid.mp4", map(np.asarray, np.repeat(pictures, 2, axis=0)), 2)
    rows = (f"{2 * n}\t{n}\t{2 * n + 1}\t{n + 0.5}\n" for n in range(len(pictures)))
    (work / "overlaid.tsv").write_text("startframe\tstarttime\tendframe\tendtime\n" + "".join(rows))
    place = ["--data", work / "crops"]
    shotsift("index", *place, data / "moving/msra.mp4", data / "shots/news.mp4")
    shotsift("index", *place, work / "overlaid.mp4", "--shots", work / "overlaid.tsv")
    return pictures, boxes


def measure(client, picture, source, boxes):
    """Gives AP by whole frames and by default, precision, recall, and how often it points right."""
    row = []
    for way in ("whole", "auto"):
        hits = client.search(like=picture, picture_as=way, limit=10_000).hits
        right = [
            h for h in hits if h.source.endswith(source) and (not boxes or h.shot_number in boxes)
        ]
        row.append(average_precision([h.shot_id for h in hits], {h.shot_id for h in right}))
    found = [hit for hit in right if hit.confidence >= 0.5]
    pointed = []
    for hit in found if boxes else ():
        heat, box = client.locate(hit, like=picture)[0].heat or [0], boxes[hit.shot_number]
        top, left = np.multiply(divmod(np.argmax(heat), 14), SIZE[::-1]) / 14
        is_across = box[0] - SIZE[0] / 14 < left < box[2]
        pointed.append(is_across and box[1] - SIZE[1] / 14 < top < box[3])
    wrong = sum(hit.confidence >= 0.5 for hit in hits) - len(found)
    return [*row, len(right), len(found), wrong, len(hits) - len(right), sum(pointed)]


def main(data, work):
    overlays = [*map(overlay, MADE_UP), *(cut_out(data, *logo) for logo in REAL)]
    kinds = [*(KINDS[number % len(KINDS)] for number in MADE_UP), *["real logo"] * len(REAL)]
    pictures, boxes = index(data, work, overlays)
    results = defaultdict(list)
    with serving("--data", work / "crops") as (client, _, _):
        for at, (image, kind) in enumerate(zip(overlays, kinds, strict=True)):
            results[kind].append(measure(client, png(image), "overlaid.mp4", boxes[at]))
            if at % 3 == 0:
                number, box = min(boxes[at].items())
                grab = png(pictures[number - 1].crop(tuple(np.add(box, (-4, -4, 4, 4)))))
                results["cut from a frame"].append(measure(client, grab, "overlaid.mp4", boxes[at]))
        for logo in ON_AIR:
            results["on air"].append(measure(client, png(cut_out(data, *logo)), "news.mp4", {}))
        for kind, rows in results.items():
            right, found, wrong, others, pointed = np.sum(rows, axis=0)[2:].astype(int)
            whole, crop = np.mean(rows, axis=0)[:2]
            print(
                f"{kind} ({len(rows)}): AP {whole:.2f} by whole frames and {crop:.2f} as a crop; "
                f"{found} of {right} match, and {wrong} of {others:,} others; {pointed} located"
            )
        again = [png(overlays[0])] * 20
        for way in ("whole", "crop"):
            took = milliseconds(lambda p, way=way: client.search(like=p, picture_as=way), again)
            print(f"The same picture again, as {way}: {took:.0f} ms")
        took = milliseconds(lambda p: client.search(like=p), [png(overlay(n)) for n in range(3)])
        print(f"A new crop: {took:.0f} ms, over {client.status().shots:,} shots")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--work", type=Path, help="keep the index here between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.data, arguments.work or Path(scratch))
