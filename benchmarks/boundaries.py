"""Measures the shot-boundary detector on labelled videos and on generated edits.

python benchmarks/boundaries.py DATA_FOLDER
"""

import argparse
import json
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import av
import numpy as np
from edits import FRAMES_PER_SECOND, HEIGHT, WIDTH, Editor
from PIL import Image

from shotsift.core.arrays import Bytes
from shotsift.segmenter.boundaries import BoundaryDetector

TOLERANCE_FRAMES = 2
REEL_SHOT_FRAMES = 20

Boundary = tuple[int, int, str]  # first frame, last frame, kind


@dataclass
class Score:
    labelled: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    detections: int = 0
    frames: int = 0
    cpu_seconds: float = 0.0

    def add(self, sketches: Sequence[Bytes], rate: float, truth: Iterable[Boundary]) -> None:
        detector = BoundaryDetector()
        started = time.process_time()
        times = [
            seconds
            for number, sketch in enumerate(sketches)
            for seconds in detector.push(sketch, number / rate)
        ] + detector.finish()
        self.cpu_seconds += time.process_time() - started
        self.frames += len(sketches)
        self.detections += len(times)
        unmatched = [round(seconds * rate) for seconds in times]
        for first, last, kind in sorted(truth):
            self.labelled[kind] += 1
            for frame in unmatched:
                if first - TOLERANCE_FRAMES <= frame <= last + TOLERANCE_FRAMES:
                    unmatched.remove(frame)
                    self.found[kind] += 1
                    break

    def __str__(self) -> str:
        found, labelled = self.found.total(), self.labelled.total()
        kinds = (f"{kind} {self.found[kind]}/{n}" for kind, n in sorted(self.labelled.items()))
        return (
            f"precision {found / max(self.detections, 1):.3f}  recall {found / labelled:.3f}  "
            f"F1 {2 * found / (self.detections + labelled):.3f}  "
            f"{1000 * self.cpu_seconds / self.frames:.3f} ms a frame  ({', '.join(kinds)})"
        )


def labelled_boundaries(labels: dict) -> list[Boundary]:
    cuts = [(frame, frame, "cut") for frame in labels["cuts"]]
    return cuts + [(first, last, "gradual") for first, last in labels["gradual"]]


def read_sketches(path: Path) -> list[Bytes]:
    with av.open(path) as container:
        return [
            frame.to_ndarray(
                width=WIDTH, height=HEIGHT, format="rgb24", interpolation="FAST_BILINEAR"
            ).astype(np.uint8)
            for frame in container.decode(video=0)
        ]


def read_photographs(reel: Path, count: int) -> list[Image.Image]:
    with av.open(reel) as container:
        frames = islice(container.decode(video=0), 0, count * REEL_SHOT_FRAMES, REEL_SHOT_FRAMES)
        return [Image.fromarray(frame.to_ndarray(format="rgb24")) for frame in frames]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds shots/ and reels/")
    parser.add_argument("--edits", type=int, default=20, help="how many edits to generate")
    parser.add_argument("--seed", type=int, default=1000)
    options = parser.parse_args()

    both = Score()
    for name, labels in json.loads((options.data / "shots/truth.json").read_text()).items():
        sketches = read_sketches(options.data / "shots" / name)
        truth = labelled_boundaries(labels)
        one = Score()
        for score in (one, both):
            score.add(sketches, labels["fps"], truth)
        print(f"{name:<10} {one}")
    print(f"{'labelled':<10} {both}")

    photographs = read_photographs(options.data / "reels/cocoa.mp4", 200)
    generated = Score()
    for number in range(options.edits):
        edit = Editor(photographs, [], seed=options.seed + number).edit(shots=25)
        generated.add(edit.sketches, FRAMES_PER_SECOND, edit.boundaries)
    print(f"{'generated':<10} {generated}")


if __name__ == "__main__":
    main()
