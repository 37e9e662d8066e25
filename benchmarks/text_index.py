"""How long tantivy takes to give every shot that has a phrase, as fusion and airtime need.

It tells which documents match, but not where in them. So a document has to be one shot.
"""

import argparse
import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tantivy
from common import milliseconds

from shotsift.core.textfile import read_text

SHOTS = 10_000_000


def build(folder: str, words: list[str]) -> tantivy.Index:
    builder = tantivy.SchemaBuilder().add_text_field("text").add_unsigned_field("shot", fast=True)
    index = tantivy.Index(builder.build(), folder)
    writer = index.writer(1_000_000_000, 1)
    for shot, at in enumerate(np.random.default_rng(0).integers(len(words) - 10, size=SHOTS)):
        writer.add_json(json.dumps({"shot": shot, "text": " ".join(words[at : at + 10])}))
    writer.commit()
    writer.wait_merging_threads()
    index.reload()
    return index


def shots_saying(index: tantivy.Index, phrase: str) -> np.ndarray:
    searcher = index.searcher()
    query = tantivy.Query.phrase_query(index.schema, "text", [*phrase.split()])
    hits = searcher.search(query, SHOTS // 10, count=False, order_by_field="shot").hits
    return np.array([shot for shot, _ in hits])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    path = parser.parse_args().data / "vocabulary" / "captions_val2017.json.gz"
    words = " ".join(x["caption"] for x in json.loads(read_text(path))["annotations"]).split()
    with tempfile.TemporaryDirectory() as folder:
        index = build(folder, words)
        for phrase in "tennis racket", "parked on", "on the":
            taken = milliseconds(partial(shots_saying, index), [phrase] * 5)
            print(f"{phrase}: {len(shots_saying(index, phrase)):,} shots, {taken:,.0f} ms")
