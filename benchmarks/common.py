"""What the benchmarks share."""

import json
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from shotsift.client import Client


def shotsift(*arguments: object) -> str:
    """Runs the command as a user would, and returns what it printed."""
    command = [sys.executable, "-m", "shotsift", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def serving_a_feed() -> Iterator[tuple[socket.socket, Client, int]]:
    """Runs `shotsift serve` on a TCP feed. Yields the feed's listener, a client and the pid."""
    with socket.create_server(("127.0.0.1", 0)) as listener, tempfile.TemporaryDirectory() as data:
        feed = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
        command = [sys.executable, "-m", "shotsift", "serve", feed, "--data", data, "--grpc-port=0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                with Client(server.stderr.readline().split()[-1]) as client:
                    yield listener, client, server.pid
            finally:
                server.terminate()
                server.communicate()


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
