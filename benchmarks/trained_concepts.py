"""Trains each single topic on a reel's odd shots, and measures it on the even ones."""

import json
import shutil
import tempfile
from pathlib import Path

from common import average_precision, rank_topics, reel_arguments, relevant_shots, shotsift

from shotsift.evaluation.topics import read_topics


def is_held_out(shot: str) -> bool:
    return int(shot.rpartition("_")[2]) % 2 == 0


def measure(reel: Path, index: Path, labels: Path) -> None:
    topics = reel.with_suffix(".single.topics")
    names, relevant = read_topics(topics), relevant_shots(reel.with_suffix(".qrels"))
    zero_shot = rank_topics(index, topics, "--banks=default")
    shots = [shot for shot in next(iter(zero_shot.values())) if not is_held_out(shot)]
    rows = (f"{s},{name},{int(s in relevant[n])}\n" for n, name in names.items() for s in shots)
    labels.write_text("".join(rows))
    report = shotsift("train", "--data", index, "--labels", labels, "--json", quiet=True)
    learned = {row["concept"]: row for row in map(json.loads, report.splitlines())}
    trained = rank_topics(index, topics)
    for least in (2, 25):
        numbers = [n for n, name in names.items() if learned.get(name, {}).get("right", 0) >= least]
        ours, plain = (
            sum(
                average_precision(
                    [*filter(is_held_out, run[n])], {*filter(is_held_out, relevant[n])}
                )
                for n in numbers
            )
            / len(numbers)
            for run in (trained, zero_shot)
        )
        estimate = sum(learned[names[n]]["average_precision"] for n in numbers) / len(numbers)
        print(
            f"{reel.stem}, {len(numbers)} concepts with {least} or more right examples: "
            f"trained {ours:.3f} (cross-validation said {estimate:.3f}), zero-shot {plain:.3f}"
        )


if __name__ == "__main__":
    with reel_arguments(__doc__) as (reels, work):
        for reel in reels:
            with tempfile.TemporaryDirectory() as scratch:
                copy = shutil.copytree(work / reel.stem, Path(scratch, "index"))
                measure(reel, copy, Path(scratch, "labels.csv"))
