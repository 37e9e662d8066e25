"""What the shortcuts in decoding HD video cost, in shot boundaries and in embeddings."""

import argparse
import json
from itertools import islice
from pathlib import Path

import numpy as np
from boundaries import Score, labelled_boundaries
from detection_speed import FORMATS, RATE, enlarged

from shotsift.config.settings import Settings
from shotsift.media.decoding import EXACT, FOR_SCORING, Decoding, Purpose
from shotsift.media.files import open_file
from shotsift.models.spec import MODEL
from shotsift.query.encoders import PictureVectors
from shotsift.segmenter.messages import frame_jpeg

# A prime, so that the samples fall on every type of frame.
SAMPLE_STEP = 61


def boundary_score(path: Path, purpose: Purpose, truth: list) -> Score:
    with open_file(path, threads=0, decoding=Decoding(purpose)) as video:
        sketches = [frame.sketch for frame in video.frames()]
    score = Score()
    score.add(sketches, RATE, truth)
    return score


def embeddings(path: Path, decoding: Decoding, model: PictureVectors) -> np.ndarray:
    with open_file(path, threads=0, decoding=decoding) as video:
        samples = islice(video.frames(), 0, None, SAMPLE_STEP)
        return np.array([model.encode(MODEL, frame_jpeg(frame.picture())) for frame in samples])


def main(data: Path, work: Path) -> None:
    labels = json.loads((data / "shots/truth.json").read_text())
    videos, truth, start = sorted((data / "shots").glob("*.mp4")), [], 0
    for video in videos:
        own = labelled_boundaries(labels[video.name]) + ([(0, 0, "cut")] if start else [])
        truth += [(start + first, start + last, kind) for first, last, kind in own]
        with open_file(video) as source:
            start += sum(1 for _ in source.pictures())
    for name, kind in FORMATS.items():
        path = enlarged(videos, kind, work)
        for purpose in Purpose:
            print(f"{name}, {purpose.name.lower():<9} {boundary_score(path, purpose, truth)}")
    path, model = enlarged(videos, FORMATS["1080p H.264"], work), PictureVectors(Settings())
    cosines = np.vecdot(embeddings(path, EXACT, model), embeddings(path, FOR_SCORING, model))
    print(f"cosine of {len(cosines)} frames: mean {cosines.mean():.4f}, least {cosines.min():.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds shots/")
    parser.add_argument("--work", type=Path, required=True, help="keeps the enlarged videos")
    arguments = parser.parse_args()
    main(arguments.data, arguments.work)
