"""Searches of a million made-up shots beside exact faiss search, with the files cold and warm.

The shots have every concept, 1 to 5 frames and captions. The newest 394,000 have patch codes too,
which makes the index 22 GB. The peer has one vector for each shot, and always has it in memory.
"""

import ctypes
import io
import mmap
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path

# As in the product. Otherwise this process's idle threads would spin while the service is timed.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("GOMP_SPINCOUNT", "20000")

import faiss
import numpy as np
import synthetic
from common import milliseconds, serving, shotsift
from mosaics import Mosaics, caption_words, real_arguments, real_indexes

from shotsift.app.querying import make_engine
from shotsift.app.storage import open_index
from shotsift.client import Client
from shotsift.client.requests import search_request
from shotsift.concepts.defaults import default_banks
from shotsift.config.settings import Settings
from shotsift.evaluation.topics import read_topics
from shotsift.index.store import Index
from shotsift.media.demo_video import PHOTOGRAPHS, photograph
from shotsift.models.spec import MODEL
from shotsift.query.encoders import PhraseVectors, PictureVectors
from shotsift.query.engine import SearchEngine
from shotsift.v1.query_pb2 import SearchRequest

SEGMENTS, UNCODED_SEGMENTS = 16, 10
_SOURCES_A_CHANNEL = UNCODED_SEGMENTS * synthetic.SEGMENT_SOURCES / len(synthetic.CHANNELS)
CODED_SINCE = synthetic.FIRST_DAY + timedelta(
    seconds=_SOURCES_A_CHANNEL * synthetic.SOURCE_SHOTS * synthetic.SHOT_SECONDS
)
RECALL_QUERIES = 4
# The service answers so many searches for other concepts before any is timed.
EARLIER_SEARCHES = 40
SETTLING_SECONDS = 0.05


def memory(pid: int) -> str:
    line = next(x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if "RssAnon" in x)
    return f"{int(line.split()[1]) / 1024:,.0f} MB without mapped files"


def bytes_read(pid: int) -> int:
    counts = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(counts["read_bytes"])


def drop_from_memory(folder: Path) -> None:
    """Takes the index's files out of the file cache, which keeps any page that is mapped."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        if f"{folder.resolve()}/segments/" in line:
            start, end = (int(address, 16) for address in line.split()[0].split("-"))
            span = ctypes.c_void_p(start), ctypes.c_size_t(end - start)
            ctypes.CDLL(None).madvise(*span, mmap.MADV_DONTNEED)
    for path in (folder / "segments").iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def concept_queries(count: int) -> list[str]:
    """Each has four concepts of any banks, and no two share one."""
    names = {c.name for bank in default_banks().values() for c in bank.concepts}
    chosen = np.random.default_rng(0).permutation(sorted(filter(str.isalpha, names)))[: 4 * count]
    return [" and ".join(f'"{name}"' for name in four) for four in chosen.reshape(-1, 4)]


def pictures() -> Iterator[bytes]:
    for name in PHOTOGRAPHS:
        photograph(name).save(buffer := io.BytesIO(), "JPEG")
        yield buffer.getvalue()


def requests_of(data: Path) -> dict[str, list[SearchRequest]]:
    """Gives requests by kind. The first of each only warms the models up."""
    topics = read_topics(data / "trecvid" / "tv17.avs.txt").values()
    phrases = [f'"{text.removeprefix("Find shots of ")}"' for text in topics]
    top = partial(search_request, limit=100)
    return {
        "Four concepts": [search_request(query, limit=1000) for query in concept_queries(16)],
        "A new phrase": [*map(top, phrases[:10])],
        "A new phrase, on the shots with codes": [
            top(p, since=CODED_SINCE) for p in phrases[10:20]
        ],
        "A picture": [top("", like=picture) for picture in pictures()],
    }


def load_peers(index: Index) -> list[Callable]:
    """Gives the peer's search for each kind of request."""
    exact = faiss.IndexFlatIP(768)
    for segment in index.snapshot().segments:
        arrays = segment.embeddings[0].arrays
        exact.add(arrays["vectors"][arrays["starts"]] / arrays["lengths"][arrays["starts"], None])
    phrases, examples = PhraseVectors(Settings()), PictureVectors(Settings())
    coded = faiss.IDSelectorRange(UNCODED_SEGMENTS * synthetic.SEGMENT_SHOTS, exact.ntotal, True)

    def phrase(request: SearchRequest, **options: object) -> object:
        return exact.search(phrases.encode(MODEL, request.query)[0][None], 100, **options)

    return [
        lambda request: exact.search(exact.reconstruct(len(request.query))[None], 1000),
        phrase,
        partial(phrase, params=faiss.SearchParameters(sel=coded)),
        lambda request: exact.search(
            examples.encode(MODEL, request.examples[0].picture)[None], 100
        ),
    ]


def cold_time(engine: SearchEngine, folder: Path, requests: Sequence[SearchRequest]) -> float:
    """Times a running engine that must read each page from the disk."""
    taken = []
    for request in requests:
        drop_from_memory(folder)
        taken.append(milliseconds(lambda r: r and engine.search(r), [None, request]))
    return float(np.median(taken[1:]))


def warm_time(
    engine: SearchEngine, client: Client, pid: int, requests: Sequence[SearchRequest]
) -> tuple[float, float]:
    """Gives the milliseconds of a request that is new to the service, and the MB that it read.

    Encoding, mapping and checking are in its time. Another process has just read the same pages,
    since a machine may drop idle ones from its file cache within a minute.
    """
    client.api.Search(requests[0])
    taken = []
    for request in requests[1:]:
        engine.search(request)
        time.sleep(SETTLING_SECONDS)
        read, started = bytes_read(pid), time.perf_counter()
        client.api.Search(request)
        taken.append((1000 * (time.perf_counter() - started), (bytes_read(pid) - read) / 1e6))
    return tuple(np.median(taken, axis=0))


def recall(search: Callable, requests: Sequence[SearchRequest]) -> float:
    def best(request: SearchRequest, least: float = 0) -> set[tuple[str, int]]:
        asked = SearchRequest.FromString(request.SerializeToString())
        asked.min_confidence = least
        return {(hit.source_id, hit.shot_number) for hit in search(asked).hits}

    # Any least confidence makes a search exact.
    return np.mean([len(best(r) & best(r, 1e-30)) / r.limit for r in requests])


def measure(folder: Path, data: Path, *, with_recall: bool) -> None:
    requests = requests_of(data)
    with ExitStack() as stack:
        index = stack.enter_context(open_index(Settings(data=folder)))
        print(f"{index.snapshot().shots:,} shots", flush=True)
        engine, searches = make_engine(Settings(), index, long_running=True), load_peers(index)
        cold = {name: cold_time(engine, folder, some[:6]) for name, some in requests.items()}
        # Like the service, this one has checked nothing yet, so it reads the same whole blocks.
        index = stack.enter_context(open_index(Settings(data=folder)))
        engine = make_engine(Settings(), index, long_running=True)
        client, pid, _ = stack.enter_context(serving("--data", folder))
        for query in concept_queries(16 + EARLIER_SEARCHES)[16:]:
            client.api.Search(search_request(query, limit=1000))
        peer = {}
        for search, (name, some) in zip(searches, requests.items(), strict=True):
            warm, megabytes = warm_time(engine, client, pid, some)
            peer[name] = milliseconds(search, some[:6])
            print(
                f"{name}: peer {peer[name]:.0f} ms; warm {warm:.1f} ms, {peer[name] / warm:.1f} x, "
                f"{megabytes:.1f} MB from disk; "
                f"cold {cold[name]:.0f} ms, {peer[name] / cold[name]:.1f} x",
                flush=True,
            )
        again = milliseconds(client.api.Search, requests["Four concepts"] * 2)
        first = [search_request(query, limit=20) for query in concept_queries(16)]
        print(f"Four concepts again: {again:.1f} ms, {peer['Four concepts'] / again:.1f} x")
        print(f"  their top 20: {milliseconds(client.api.Search, first):.1f} ms; {memory(pid)}")
        for name, some in [*requests.items()][1:] if with_recall else ():
            print(f"{name}: recall {recall(client.api.Search, some[:RECALL_QUERIES]):.3f}")
    command = milliseconds(
        lambda query: shotsift("search", query, "--data", folder, quiet=True), concept_queries(4)
    )
    print(f"shotsift search for four concepts: {command:.0f} ms")


def main() -> None:
    parser = real_arguments(__doc__)
    parser.add_argument("--recall", action="store_true", help="compare with exact searches too")
    arguments = parser.parse_args()
    data, work = arguments.data, arguments.work
    with open_index(Settings(data=(folder := work / "1M")), create=True) as index:
        if not index.snapshot().shots:
            shots, words = SEGMENTS * synthetic.SEGMENT_SHOTS, caption_words(data)
            Mosaics(real_indexes(arguments)).fill(
                index, shots, words, uncoded_segments=UNCODED_SEGMENTS
            )
    measure(folder, data, with_recall=arguments.recall)


if __name__ == "__main__":
    main()
