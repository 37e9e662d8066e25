"""Accuracy on the reels and on moving video, beside embedding search with the same model."""

import json
from pathlib import Path
from unittest import mock

import baseline
import numpy as np
from common import (
    indexed_moving,
    mean_average_precision,
    rank_topics,
    reel_arguments,
    relevant_shots,
    shotsift,
)

from shotsift.app.storage import open_index
from shotsift.cli.connection import open_api
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.evaluation.topics import read_topics
from shotsift.index.layers import EVERY
from shotsift.query.terms.phrase import PhraseTerm

# A row's name, the topics and options for shotsift, and the topics for the baseline.
ROWS = [
    ("Combined, as keywords (the default)", "boolean", "", "sentence"),
    ("`product`", "boolean", "--fusion=product", "sentence"),
    ("`weighted-sum`", "boolean", "--fusion=weighted-sum", "sentence"),
    ("`sum`", "boolean", "--fusion=sum", "sentence"),
    ("`--weights coco`", "boolean", "--weights=coco", "sentence"),
    ("ImageNet1000, `--preset waseda2016`", "boolean", "--preset=waseda2016", "sentence"),
    ("Combined, in English", "sentence", "", "sentence"),
    ("One concept", "single", "", "single"),
    ("Scene names", "scene", "", "scene"),
    ("Captions", "caption", "", "caption"),
    ("TRECVID requests", "requests", "", "requests"),
]
# The reels have no labels of scenes, so a scene is judged by the labelled things that mark it.
SCENES = {
    "adea": {
        "bedroom": "bed",
        "bathroom": "toilet, bathtub",
        "kitchen": "stove, refrigerator, oven, microwave",
        "living room": "sofa, coffee table",
        "office": "swivel chair, computer",
        "pool hall": "pool table",
        "street": "traffic light, van, bus, minibike",
        "coast": "sea",
        "skyline": "skyscraper",
        "mountain landscape": "mountain",
        "farmland": "field",
    },
    "cocoa": {
        "tennis court": "tennis racket",
        "baseball field": "baseball bat, baseball glove",
        "ski slope": "skis, snowboard",
        "skate park": "skateboard",
        "airport": "airplane",
        "train station": "train",
        "kitchen": "oven, refrigerator",
        "bathroom": "toilet",
        "city street": "traffic light, bus",
        "living room": "couch",
        "harbor": "boat",
    },
}


def topics_and_answers(reel: Path, kind: str, work: Path) -> tuple[Path, dict[str, set[str]]]:
    own = reel.with_suffix(f".{kind}.qrels")
    relevant = relevant_shots(own if own.exists() else reel.with_suffix(".qrels"))
    if kind != "scene":
        return reel.with_suffix(f".{kind}.topics"), relevant
    things = {name: n for n, name in read_topics(reel.with_suffix(".single.topics")).items()}
    scenes, topics = SCENES[reel.stem], work / f"{reel.stem}.scene.topics"
    topics.write_text("".join(f"{number} {scene}\n" for number, scene in enumerate(scenes)))
    return topics, {
        str(number): set().union(*(relevant[things[mark]] for mark in marks.split(", ")))
        for number, marks in enumerate(scenes.values())
    }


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


def moving_captions(data: Path, work: Path) -> None:
    """Prints the mean reciprocal rank of each caption's clip. A clip ranks as its best shot.

    The baseline searches the embeddings of shotsift's own frames, which are about one a second.
    """
    clips = json.loads((data / "moving" / "msra.json").read_text())
    texts, ends = [clip["captions"][0] for clip in clips], np.array([clip["end"] for clip in clips])
    settings, vectors = Settings(data=indexed_moving(data, work)), baseline.embed_sentences(texts)
    with open_index(settings) as index:
        segments = index.snapshot().segments
        products = np.hstack([segment.similarities(vectors, EVERY) for segment in segments])
        times = np.hstack([(s.table.starts + s.table.ends) / 2 for s in segments])
    with open_api(settings) as api:
        hits = [api.Search(search_request(text, limit=1000)).hits for text in texts]
    middles = [[(hit.start_seconds + hit.end_seconds) / 2 for hit in some] for some in hits]

    def mean_reciprocal_rank(moments) -> float:
        orders = ([*dict.fromkeys(ends.searchsorted(some).tolist())] for some in moments)
        return np.mean([1 / (1 + o.index(n)) if n in o else 0 for n, o in enumerate(orders)])

    own, other = map(mean_reciprocal_rank, (middles, times[np.argsort(-products)]))
    print(f"Captions of moving video: {own:.3f} ({other:.3f}), {own / other:.3f}")


def without_codes(reel: Path, work: Path) -> None:
    """Prints the requests' mAP when every shot's codes are hidden, and when every other's are."""
    topics, relevant = topics_and_answers(reel, "requests", work)
    with open_api(Settings(data=work / reel.stem)) as api:
        for step in (1, 2):

            def hidden(term, segment, rows, step=step, read=PhraseTerm.code_scores):
                is_hidden = segment.table.numbers[rows] % step == 0
                return np.where(is_hidden, np.nan, read(term, segment, rows))

            with mock.patch.object(PhraseTerm, "code_scores", hidden):
                hits = {
                    topic: api.Search(search_request(text, limit=1000)).hits
                    for topic, text in read_topics(topics).items()
                }
            run = {topic: [hit.shot_id for hit in some] for topic, some in hits.items()}
            firsts = [hit.shot_number % step == 0 for some in hits.values() for hit in some[:10]]
            print(
                f"Requests, 1 shot in {step} without codes: "
                f"{mean_average_precision(run, relevant):.3f}; {np.mean(firsts):.0%} of the top 10"
            )


def main(reels: list[Path], work: Path) -> None:
    for reel in reels:
        shotsift("banks", "add", "imagenet1000", "--separate", "--data", work / reel.stem)
    print(f"| Topics | {' | '.join(reel.stem for reel in reels)} | Ratio |")
    print("|---" * (len(reels) + 2) + "|")
    for name, kind, options, baseline_kind in ROWS:
        cells, ours, theirs = [], 0.0, 0.0
        for reel in reels:
            topics, relevant = topics_and_answers(reel, kind, work)
            cells.append("")
            if topics.exists():
                chosen = options.split() + ["--banks=default"] * ("preset" not in options)
                run = rank_topics(work / reel.stem, topics, *chosen)
                peer = baseline_run(reel, topics_and_answers(reel, baseline_kind, work)[0], work)
                own, other = (mean_average_precision(r, relevant) for r in (run, peer))
                cells[-1] = f"{own:.3f} ({other:.3f})"
                ours, theirs = ours + own, theirs + other
        print(f"| {name} | {' | '.join(cells)} | {ours / theirs:.3f} |", flush=True)
    without_codes(reels[-1], work)
    moving_captions(reels[0].parents[1], work)


if __name__ == "__main__":
    with reel_arguments(__doc__) as arguments:
        main(*arguments)
