"""What the benchmarks share."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shotsift.client import Client
from shotsift.evaluation.runs import read_qrels
from shotsift.evaluation.topics import read_topics

# The benchmarks of pictures time and measure only those. Those of text give the flags themselves.
os.environ |= {"SHOTSIFT_SPEECH": "off", "SHOTSIFT_SCREEN_TEXT": "off"}


def shotsift(*arguments: object, quiet: bool = False) -> str:
    """Runs the command as a user would, and returns what it printed."""
    command = [sys.executable, "-m", "shotsift", *map(str, arguments)]
    notes = subprocess.DEVNULL if quiet else None
    return subprocess.run(
        command, check=True, stdout=subprocess.PIPE, stderr=notes, text=True
    ).stdout


@contextmanager
def serving(*arguments: object) -> Iterator[tuple[Client, int, str]]:
    """Runs `shotsift serve`. Yields a client, the pid and the page's address."""
    options = [*map(str, arguments), "--grpc-port=0", "--http-port=0"]
    command = [sys.executable, "-m", "shotsift", "serve", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            address, page = (server.stderr.readline().split()[-1] for _ in range(2))
            with Client(address, timeout_seconds=300) as client:
                yield client, server.pid, page
        finally:
            server.terminate()
            server.communicate()


@contextmanager
def serving_a_feed(*arguments: object) -> Iterator[tuple[socket.socket, Client, int]]:
    """Runs `shotsift serve` on a TCP feed. Yields the feed's listener, a client and the pid."""
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as data:
        feed = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        with serving(feed, "--data", data, *arguments) as (client, pid, _):
            yield listener, client, pid


def milliseconds(work: Callable[[object], object], inputs: Sequence[object]) -> float:
    """The median, after a first input that only warms it up."""
    times = []
    for given in inputs:
        started = time.perf_counter()
        work(given)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times[1:]))


def rank_topics(data: Path, topics: Path, *options: str) -> dict[str, list[str]]:
    """Each topic's first 1,000 shot ids."""
    run: dict[str, list[str]] = {topic: [] for topic in read_topics(topics)}
    found = shotsift(
        "search", "--data", data, "--topics", topics, "--json", "--limit=1000", *options, quiet=True
    )
    for hit in map(json.loads, found.splitlines()):
        run[hit["topic"]].append(hit["shot_id"])
    return run


def relevant_shots(qrels: Path) -> dict[str, set[str]]:
    return {
        topic: {shot for shot, judgement in judged.items() if judgement.relevant}
        for topic, judged in read_qrels(qrels).items()
    }


def indexed_reels(data: Path, work: Path) -> list[Path]:
    """Each has its index in a folder of its name under `work`."""
    reels = sorted((data / "reels").glob("*.mp4"))
    for reel in reels:
        shotsift("index", "--data", work / reel.stem, reel, "--shots", reel.with_suffix(".tsv"))
    return reels


def indexed_moving(data: Path, work: Path) -> Path:
    shotsift("index", "--data", work / "msra", data / "moving" / "msra.mp4")
    return work / "msra"


@contextmanager
def reel_arguments(description: str) -> Iterator[tuple[list[Path], Path]]:
    """Reads the command line, and yields the reels and the folder of their indexes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the folder that holds reels/")
    parser.add_argument("--work", type=Path, help="keep indexes and embeddings here between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        yield indexed_reels(arguments.data, work), work


def average_precision(ranking: Sequence[str], relevant: set[str]) -> float:
    ranks = [rank for rank, shot in enumerate(ranking, 1) if shot in relevant]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / len(relevant)


def mean_average_precision(run: dict[str, list[str]], relevant: dict[str, set[str]]) -> float:
    return sum(average_precision(run[topic], relevant[topic]) for topic in run) / len(run)
