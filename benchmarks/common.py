"""What the benchmarks share."""

import json
import subprocess
import sys
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path


def shotsift(*arguments: object) -> str:
    """Runs the command as a user would, and returns what it printed."""
    command = [sys.executable, "-m", "shotsift", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def rank_topics(data: Path, topics: Path, *options: str) -> dict[str, list[str]]:
    """Each topic's first 1,000 shot ids."""
    run = defaultdict(list)
    found = shotsift(
        "search", "--data", data, "--topics", topics, "--json", "--limit=1000", *options
    )
    for hit in map(json.loads, found.splitlines()):
        run[hit["topic"]].append(hit["shot_id"])
    return run


def average_precision(ranking: Sequence[str], relevant: set[str]) -> float:
    ranks = [rank for rank, shot in enumerate(ranking, 1) if shot in relevant]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(relevant)


def mean_average_precision(run: dict[str, list[str]], relevant: dict[str, set[str]]) -> float:
    return sum(average_precision(run[topic], relevant[topic]) for topic in run) / len(run)
