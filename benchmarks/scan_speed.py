"""Searches of 10 and 40 million made-up shots that have only eight concepts and captions."""

import time
from collections.abc import Sequence
from datetime import timedelta
from itertools import combinations, islice
from pathlib import Path

import numpy as np
import synthetic
from common import milliseconds, serving
from mosaics import CONCEPTS, Mosaics, caption_words, real_arguments, real_indexes
from search_speed import memory

from shotsift.app.querying import make_engine
from shotsift.app.storage import open_index
from shotsift.client import Client
from shotsift.client.requests import search_request
from shotsift.concepts.idf import IdfTable
from shotsift.config.settings import Settings
from shotsift.index.layers import EVERY
from shotsift.query.collect.protocol import execute
from shotsift.query.collect.ranked import RankedCollector
from shotsift.query.execute.matcher import Matcher
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.top import Ordering
from shotsift.query.terms.protocol import Shard
from shotsift.v1.query_pb2 import GetAirtimeRequest

QUERIES = [" and ".join(four) for four in islice(combinations(CONCEPTS, 4), 0, 70, 5)]


def compare(name: str, ours: float, theirs: float) -> None:
    print(f"{name}: {ours:.1f} ms, peer {theirs:.0f} ms, {theirs / ours:.1f} x", flush=True)


def bank_query(client: Client, **options: object) -> float:
    requests = [search_request(query, **{"limit": 1000} | options) for query in QUERIES]
    return milliseconds(client.api.Search, requests * 2)


def other_queries(client: Client) -> None:
    day = {"since": synthetic.FIRST_DAY, "until": synthetic.FIRST_DAY + timedelta(days=1)}
    print(f"  one channel and day: {bank_query(client, channels='channel 3', **day):.0f} ms")
    for name, query, options in [
        ("captions", 'said:"tennis racket"', {}),
        ("captions and a concept", 'car and said:"parked on"', {}),
        ("captions, two common words", 'said:"on the"', {}),
        ("those and a concept", 'car and said:"on the"', {}),
        ("words that are never said together", 'said:"purple giraffe"', {}),
        ("newest matches", "car and tree", {"order": "newest"}),
        ("a sequence", "car then dog", {}),
        ("three steps, one of them common", "car and tree then dog then not boat", {}),
    ]:
        requests = [search_request(query, **options)] * 3
        print(f"  {name}: {milliseconds(client.api.Search, requests):,.0f} ms", flush=True)
    airtime = [GetAirtimeRequest(search=search_request("car and tree"), by_day=True)] * 3
    print(f"  airtime: {milliseconds(client.api.GetAirtime, airtime):,.0f} ms", flush=True)


def ten_million(folder: Path) -> None:
    with open_index(Settings(data=folder)) as index:
        snapshot = index.snapshot()
        layers = [next(iter(segment.scores.values()))[0] for segment in snapshot.segments]
        columns = [np.concatenate([x.column(at, EVERY) for x in layers]) for at in range(4)]
    columns = [((c - c.min()) / np.ptp(c)).astype(np.float32) for c in columns]

    def numpy_fusion(weights: Sequence[float]) -> object:
        scores = columns[0] ** weights[0]
        for column, weight in zip(columns[1:], weights[1:], strict=True):
            scores *= column**weight
        best = np.argpartition(scores, -1000)[-1000:]
        return best[np.argsort(-scores[best])]

    with open_index(Settings(data=folder)) as index:
        planner = make_engine(Settings(), index, long_running=True).planner

        def fusion(query: str) -> object:
            request, snapshot = search_request(query), index.snapshot()
            shard = Shard(snapshot, snapshot.every_shot)
            matcher = Matcher(planner.plan(request, snapshot), shard, 0)
            scorer = Scorer(matcher, matcher.statistics(), request, IdfTable(), may_compile=True)
            return execute(RankedCollector(Ordering(snapshot), 1000), scorer, shard)

        theirs = milliseconds(numpy_fusion, [(1.3, 1.1, 1.7, 1.4)] * 6)
        compare(f"Fusion alone of {len(columns[0]):,}", milliseconds(fusion, QUERIES * 2), theirs)
    with serving("--data", folder) as (client, pid, _):
        print(f"  through gRPC: {bank_query(client):.0f} ms; {memory(pid)}")
        other_queries(client)


def forty_million(folder: Path) -> None:
    started = time.perf_counter()
    with serving("--data", folder) as (client, pid, _):
        serves = time.perf_counter()
        shots = client.search(QUERIES[0]).shots_searched
        print(f"{shots:,} shots: serving after {serves - started:.1f} s")
        print(f"  a search that comes at once: {time.perf_counter() - serves:.2f} s")
        print(f"  four concepts: {bank_query(client):.0f} ms; {memory(pid)}")
        other_queries(client)
        print(f"  after those: {memory(pid)}")


if __name__ == "__main__":
    parser = real_arguments(__doc__)
    parser.add_argument("--only-ten", action="store_true", help="leave out the 40 million")
    arguments = parser.parse_args()
    for millions, measure in [(10, ten_million), (40, forty_million)][: 2 - arguments.only_ten]:
        folder = arguments.work / f"{millions}M"
        with open_index(Settings(data=folder), create=True) as index:
            if not index.snapshot().shots:
                words = caption_words(arguments.data)
                mosaics = Mosaics(real_indexes(arguments), CONCEPTS)
                mosaics.fill(index, millions * 10**6, words, layers={"text"})
        measure(folder)
