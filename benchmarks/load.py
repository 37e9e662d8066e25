"""Many clients while indexing goes on, and 1,000 standing queries against a live flow.

The index has a million made-up shots, with eight concepts and captions. New shots come
from a stand-in for the extractors, at the pace of 100 channels. For one round, a second indexer
also fills and merges whole segments without a pause.
"""

import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import count, cycle, permutations
from multiprocessing.synchronize import Event
from pathlib import Path

import numpy as np
from common import reel_arguments, serving
from mosaics import CONCEPTS, Mosaics, caption_words

from shotsift.app.storage import open_index
from shotsift.client import Client, RetryError
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.core.limits import DEFAULT_SEGMENT_SHOTS
from shotsift.indexer.service import Indexer
from shotsift.models.spec import MODEL
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.query_pb2 import DeleteQueryRequest, WatchRequest
from shotsift.v1.records_pb2 import Shot, Source

SHOTS_A_BATCH, BATCH_SECONDS, SECONDS = 5, 0.2, 15
STANDING = 1000
QUERIES = [" and ".join(four) for four in permutations(CONCEPTS, 4)]


def drawn(
    real: Mosaics, source: Source, bank: str, numbers: range, start_seconds: float
) -> list[ShotScores]:
    random, messages = np.random.default_rng(numbers.start), []
    for number, scores, frame in zip(numbers, *real.shots(random, len(numbers)), strict=True):
        shot = Shot(shot_id=str(number), source_id=source.source_id, number=number)
        shot.start_seconds, shot.end_seconds = start_seconds, start_seconds + random.uniform(1, 6)
        embeddings = [frame.tobytes()]
        values = {bank: scores.astype("<f4").tobytes()}
        messages.append(
            ShotScores(source=source, shot=shot, model=MODEL, scores=values, embeddings=embeddings)
        )
    return messages


def index_for_ever(folder: Path, real: Mosaics) -> None:
    """A shot's air time is when it was handed to the indexer."""
    with open_index(Settings(data=folder)) as index:
        indexer, (bank,) = Indexer(index), index.snapshot().banks
        source = Source(source_id="flow", channel="flow", aired_at=datetime.now(UTC))
        started = source.aired_at.ToMicroseconds() / 1e6
        for batch in count():
            time.sleep(max(0, started + batch * BATCH_SECONDS - time.time()))
            numbers = range(batch * SHOTS_A_BATCH + 1, (batch + 1) * SHOTS_A_BATCH + 1)
            indexer.store(drawn(real, source, bank, numbers, time.time() - started))


def fill_and_merge(folder: Path, real: Mosaics, stop: Event) -> None:
    with open_index(Settings(data=folder)) as index:
        indexer, (bank,) = Indexer(index), index.snapshot().banks
        source, first = Source(source_id="archive", channel="archive"), 1
        while not stop.is_set():
            numbers = range(first, first := first + DEFAULT_SEGMENT_SHOTS)
            indexer.store(drawn(real, source, bank, numbers, first))
            indexer.compact()
        sizes = [
            s.table.size for s in index.snapshot().segments if "archive" in s.table.rows_by_source
        ]
        merges = sum(size > 8 * DEFAULT_SEGMENT_SHOTS for size in sizes)
        print(f"  meanwhile {first - 1:,} more shots were stored, with {merges} merges", flush=True)


def crowd(client: Client, clients: int, seconds: float = SECONDS) -> None:
    until, requests = time.monotonic() + seconds, cycle(map(search_request, QUERIES[:200]))
    answered, refused = [], []

    def ask(_: int) -> None:
        while (started := time.monotonic()) < until:
            try:
                client.api.Search(next(requests))
                answered.append(time.monotonic() - started)
            except RetryError:
                refused.append(time.monotonic() - started)
                time.sleep(0.5)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(ask, range(clients)))
    print(
        f"{clients} clients: {len(answered) / seconds:.0f} a second, 99% within "
        f"{1000 * np.percentile(answered, 99):.0f} ms; {len(refused)} refused"
        + (f", 99% within {1000 * np.percentile(refused, 99):.0f} ms" if refused else ""),
        flush=True,
    )


def standing(client: Client, pid: int) -> None:
    def busy_seconds() -> float:
        fields = Path(f"/proc/{pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    started = time.monotonic()
    for number, query in enumerate(QUERIES[:STANDING]):
        client.save_query(str(number), query, min_confidence=0.15)
    print(f"saving a query: {time.monotonic() - started:.0f} ms")
    time.sleep(3)
    delays, started, busy = [], time.monotonic(), busy_seconds()
    for response in client.api.Watch(WatchRequest()):
        delays += [time.time() - a.hit.aired_at.ToMicroseconds() / 1e6 for a in response.alerts]
        if time.monotonic() > started + SECONDS:
            break
    share = (busy_seconds() - busy) / (time.monotonic() - started)
    print(
        f"1,000 standing queries: {len(delays):,} alerts, 99% within "
        f"{np.percentile(delays, 99):.2f} s of their scores, on {share:.0%} of a core"
    )


if __name__ == "__main__":
    with reel_arguments(__doc__) as (reels, work), tempfile.TemporaryDirectory(dir=work) as scratch:
        copy = Path(scratch, "index")
        real = Mosaics([work / reel.stem for reel in reels], CONCEPTS)
        with open_index(Settings(data=copy), create=True) as index:
            real.fill(index, 10**6, caption_words(reels[0].parents[1]), layers={"text"})
        flow = multiprocessing.Process(target=index_for_ever, args=(copy, real), daemon=True)
        flow.start()
        with serving("--data", copy, "--no-check-alerts") as (client, pid, _):
            client.search(QUERIES[0])
            for clients in (32, 200):
                crowd(client, clients)
            standing(client, pid)
            for number in range(STANDING):
                client.api.DeleteQuery(DeleteQueryRequest(name=str(number)))
            spawning = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
            stop = spawning.Event()
            filler = spawning.Process(target=fill_and_merge, args=(copy, real, stop), daemon=True)
            filler.start()
            crowd(client, 32, 2 * SECONDS)
            stop.set()
            filler.join()
        assert flow.is_alive()
        flow.kill()
