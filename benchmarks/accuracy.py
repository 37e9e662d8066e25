"""mAP on the reels, beside sentence-embedding search with the same model."""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import baseline
import numpy as np
from common import mean_average_precision, rank_topics, shotsift

from shotsift.cli.topics import read_topics

# A row's name, the topics and option for shotsift, and the topics for the baseline.
ROWS = [
    ("combined, weighted-product", "boolean", "--fusion=weighted-product", "sentence"),
    ("combined, COCO's weights", "boolean", "--weights=coco", "sentence"),
    ("combined, product", "boolean", "--fusion=product", "sentence"),
    ("combined, weighted-sum", "boolean", "--fusion=weighted-sum", "sentence"),
    ("combined, sum", "boolean", "--fusion=sum", "sentence"),
    ("single", "single", "--fusion=weighted-product", "single"),
    ("caption", "caption", "--fusion=weighted-product", "caption"),
]


def read_qrels(path: Path) -> dict[str, set[str]]:
    relevant = defaultdict(set)
    for topic, _, shot, judgement in map(str.split, path.read_text().splitlines()):
        if int(judgement) > 0:
            relevant[topic].add(shot)
    return relevant


def baseline_run(reel: Path, topics: Path, work: Path) -> dict[str, list[str]]:
    texts = read_topics(topics)
    frames_file, texts_file = work / f"{reel.stem}.npy", work / f"{topics.name}.npy"
    if not frames_file.exists():
        # Each shot is one still photograph, two seconds long.
        np.save(frames_file, baseline.embed_pictures(baseline.sample(str(reel), 1, 2)))
    if not texts_file.exists():
        np.save(texts_file, baseline.embed_sentences(list(texts.values())))
    order = np.argsort(-np.load(texts_file) @ np.load(frames_file).T, axis=1)
    return {
        topic: [f"shot{reel.stem}_{row + 1}" for row in rows]
        for topic, rows in zip(texts, order, strict=True)
    }


def main(data: Path, work: Path) -> None:
    reels = sorted((data / "reels").glob("*.mp4"))
    for reel in reels:
        shotsift("index", "--data", work / reel.stem, reel, "--shots", reel.with_suffix(".tsv"))
    for name, kind, option, baseline_kind in ROWS:
        cells, ours, theirs = [], 0.0, 0.0
        for reel in reels:
            if (topics := reel.with_suffix(f".{kind}.topics")).exists():
                relevant = read_qrels(reel.with_suffix(".qrels"))
                run = rank_topics(work / reel.stem, topics, option)
                peer = baseline_run(reel, reel.with_suffix(f".{baseline_kind}.topics"), work)
                own, other = (mean_average_precision(r, relevant) for r in (run, peer))
                cells.append(f"{reel.stem} {own:.3f} (baseline {other:.3f})")
                ours, theirs = ours + own, theirs + other
        print(f"{name:28}{ours / theirs:.3f} x   {'   '.join(cells)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds reels/")
    parser.add_argument("--work", type=Path, help="keep indexes and embeddings here between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.data, arguments.work or Path(scratch))
