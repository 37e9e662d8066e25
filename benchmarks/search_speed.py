"""Searches of large synthetic indexes through gRPC, beside exact faiss search and NumPy."""

import io
import json
import time
from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import combinations, islice
from pathlib import Path

import faiss
import numpy as np
import synthetic
from common import milliseconds, reel_arguments, serving, shotsift

from shotsift.app.querying import make_engine
from shotsift.app.storage import open_index
from shotsift.client import Client
from shotsift.client.requests import search_request
from shotsift.concepts.idf import IdfTable
from shotsift.config.settings import Settings
from shotsift.core.textfile import read_text
from shotsift.evaluation.topics import read_topics
from shotsift.index.layers import EVERY
from shotsift.media.demo_video import PHOTOGRAPHS, photograph
from shotsift.models.spec import MODEL
from shotsift.query.collect.protocol import execute
from shotsift.query.collect.ranked import RankedCollector
from shotsift.query.encoders import PhraseVectors, PictureVectors
from shotsift.query.execute.matcher import Matcher
from shotsift.query.execute.scorer import Scorer
from shotsift.query.execute.top import Ordering
from shotsift.query.terms.protocol import Shard
from shotsift.v1.query_pb2 import GetAirtimeRequest

QUERIES = [" and ".join(four) for four in islice(combinations(synthetic.CONCEPTS, 4), 0, 70, 5)]
# Each million takes 1.7 GB and half a minute to build, and the script must end within ten minutes.
EMBEDDED_MILLIONS = 6
# Too many shots to be read whole, even of the first million.
FILTER = {
    "channels": ["channel 3", "channel 4", "channel 5"],
    "since": synthetic.FIRST_DAY + timedelta(hours=10),
}


def compare(name: str, ours: float, theirs: float) -> None:
    print(f"{name}: {ours:.1f} ms, peer {theirs:.0f} ms, {theirs / ours:.1f} x", flush=True)


def memory(pid: int) -> str:
    line = next(x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if "RssAnon" in x)
    return f"{int(line.split()[1]) / 1024:,.0f} MB without mapped files"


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


def recall(client: Client, queries: Sequence[str], **options: object) -> float:
    """At 100. Any least confidence makes a search exact."""

    def best(query: str, **more: object) -> set[tuple[str, int]]:
        hits = client.search(query, limit=100, **options, **more).hits
        return {(hit.source_id, hit.shot_number) for hit in hits}

    return np.mean([len(best(q) & best(q, min_confidence=1e-12)) / 100 for q in queries])


def phrase_queries(client: Client, phrases: Sequence[str]) -> None:
    """Each timed request is new to the service, so the encoder's time is in it."""
    english = [f"a dog beside a car and {phrase}" for phrase in phrases[:6]]
    taken = milliseconds(client.api.Search, [*map(search_request, english)])
    print(f"  plain English: {taken:.0f} ms; recall at 100: {recall(client, english[:4]):.3f}")
    mixed = [f'dog and "{phrase}"' for phrase in phrases[:4]]
    print(f"  a concept and a phrase, recall at 100: {recall(client, mixed):.3f}")
    quoted, options = [f'"a photo of {p}"' for p in phrases[:10]], FILTER | {"min_similarity": 1}
    taken = milliseconds(lambda query: client.search(query, limit=100, **options), quoted)
    found = recall(client, quoted, **options)
    print(f"  a phrase on three channels from a time: {taken:.0f} ms; recall at 100: {found:.3f}")


def pictures() -> Iterator[bytes]:
    for name in PHOTOGRAPHS:
        photograph(name).save(buffer := io.BytesIO(), "JPEG")
        yield buffer.getvalue()


def one_million(folder: Path, phrases: Sequence[str]) -> None:
    exact, keys = faiss.IndexFlatIP(768), []
    with open_index(Settings(data=folder)) as index:
        for segment in index.snapshot().segments:
            exact.add(segment.embeddings[0].frames(EVERY)[0])
            rows = np.arange(segment.table.size)
            keys += zip(segment.table.source_ids(rows), segment.table.numbers.tolist(), strict=True)
    phrase_vectors, picture_vectors = PhraseVectors(Settings()), PictureVectors(Settings())
    vectors = [exact.reconstruct(at)[None] for at in range(16)]
    with serving("--data", folder) as (client, pid, _):
        # A round of ours is so short that one busy spell on the machine would decide it.
        rounds = [
            (bank_query(client), milliseconds(lambda vector: exact.search(vector, 1000), vectors))
            for _ in range(15)
        ]
        compare(f"Four concepts, top 1,000 of {len(keys):,}", *np.median(rounds, axis=0))
        ratios = [theirs / ours for ours, theirs in rounds]
        print(f"  from {min(ratios):.0f} to {max(ratios):.0f} x over {len(rounds)} rounds")
        print(f"  top 20: {bank_query(client, limit=20):.1f} ms; {memory(pid)}")
        for name, inputs, encode, request in [
            (
                "A new phrase",
                phrases,
                lambda text: phrase_vectors.encode(MODEL, text)[0],
                lambda text: search_request(f'"{text}"', limit=100, min_similarity=1),
            ),
            (
                "A picture",
                [*pictures()],
                lambda picture: picture_vectors.encode(MODEL, picture),
                lambda picture: search_request("", limit=100, like=picture),
            ),
        ]:
            ours, theirs = {}, {}

            def ask(given, request=request, found=ours):
                found[given] = client.api.Search(request(given)).hits

            def peer(given, encode=encode, found=theirs):
                found[given] = exact.search(encode(given)[None], 100)[1][0]

            compare(name, milliseconds(ask, inputs), milliseconds(peer, inputs))
            shared = [
                {(hit.source_id, hit.shot_number) for hit in ours[given]}
                & {keys[at] for at in best}
                for given, best in theirs.items()
            ]
            print(f"  recall at 100: {np.mean([*map(len, shared)]) / 100:.3f}; {memory(pid)}")
        phrase_queries(client, phrases)
        grouped = bank_query(client, limit=24, group_repeats=True)
        print(f"  a page with repeats grouped: {grouped:.0f} ms")
        other_queries(client)
    cold = milliseconds(
        lambda query: shotsift("search", query, "--data", folder, quiet=True), QUERIES[:4]
    )
    print(f"  a cold shotsift search: {cold:.0f} ms")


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


def most_embedded(folder: Path, phrases: Sequence[str]) -> None:
    quoted = [f'"{phrase}"' for phrase in phrases]
    with serving("--data", folder) as (client, pid, _):
        taken = milliseconds(lambda q: client.search(q, limit=100, min_similarity=1), quoted)
        found = recall(client, quoted[:10], min_similarity=1)
        print(f"A new phrase at {client.status().shots:,} shots: {taken:.0f} ms")
        print(f"  recall at 100: {found:.3f}")
        taken = milliseconds(lambda picture: client.search(like=picture, limit=100), [*pictures()])
        found = np.mean([recall(client, [""], like=picture) for picture in pictures()])
        print(f"  a picture: {taken:.0f} ms; recall at 100: {found:.3f}")
        phrase_queries(client, phrases)
        print(f"  after those: {memory(pid)}")


if __name__ == "__main__":
    with reel_arguments(__doc__) as (reels, work):
        data = reels[0].parents[1]
        captions = json.loads(read_text(data / "vocabulary" / "captions_val2017.json.gz"))
        words = " ".join(entry["caption"] for entry in captions["annotations"]).split()
        real = synthetic.Real([work / reel.stem for reel in reels])

        def built(millions: int, *, embedded: bool) -> Path:
            folder = work / f"{millions}M"
            synthetic.build(folder, millions * 10**6, real, words, embedded=embedded)
            return folder

        phrases = list(read_topics(data / "trecvid" / "tv17.avs.txt").values())[:20]
        one_million(built(1, embedded=True), phrases)
        ten_million(built(10, embedded=False))
        forty_million(built(40, embedded=False))
        most_embedded(built(EMBEDDED_MILLIONS, embedded=True), phrases)
