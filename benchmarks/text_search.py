"""CPU time of each kind of text search, on a synthetic index whose shots have ten words each.

The words are COCO's captions. Every tenth is replaced by a noun of WordNet, so that a segment has
as many different words as news does.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import synthetic
from mosaics import caption_words

from shotsift.app.querying import make_engine
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.concepts.methods import OBJECTS, make_bank
from shotsift.concepts.wordnet import nouns
from shotsift.config.settings import Settings
from shotsift.core.records import bank_key
from shotsift.models.spec import MODEL
from shotsift.v1.records_pb2 import Concept

QUERIES = [
    'said:"tennis racket"',
    'said:"on the"',
    'said:"purple giraffe"',
    'car and said:"parked on"',
    'car and said:"on the"',
    "car and said:skateb*",
    "car and said:co*",
    'car and said:"man frisbee"~5',
    "car and said:Skatebord~",
    "said:Zelensky~",
    'said:"Angela Merkel"~',
]


def build(folder: Path, data: Path, shots: int) -> None:
    words = caption_words(data)
    random, rare = np.random.default_rng(0), [n for _, names in nouns() for n in names]
    words[::10] = (rare[at].split()[0] for at in random.integers(len(rare), size=len(words[::10])))
    bank = make_bank("objects", MODEL, OBJECTS.name, [Concept(name="car")])

    def draw() -> dict[str, np.ndarray]:
        return {bank_key(bank): random.standard_normal((synthetic.SEGMENT_SHOTS, 1), np.float32)}

    synthetic.fill(folder, shots, [bank], words, draw)


def measure(folder: Path, queries: list[str]) -> None:
    with open_index(settings := Settings(data=folder)) as index:
        engine = make_engine(settings, index, long_running=False)
        for query in queries:
            figures = []
            for limit in 20, 1000:
                request, taken = search_request(query, limit=limit), []
                for _ in range(3):
                    start = time.process_time()
                    hits = engine.search(request).hits
                    taken.append(time.process_time() - start)
                figures.append(f"{1000 * min(taken):,.0f} ms for {len(hits):,} hits")
            print(f"{query}: {', '.join(figures)}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path, help="where the index is, or is to be made")
    parser.add_argument("queries", nargs="*", default=QUERIES)
    parser.add_argument("--shots", type=int, default=10**6)
    arguments = parser.parse_args()
    build(arguments.folder, arguments.data, arguments.shots)
    measure(arguments.folder, arguments.queries)
