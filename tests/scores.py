"""Score messages with known values, and an index to put them in."""

import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from shotsift.app.storage import open_index
from shotsift.client import Results
from shotsift.client.requests import search_request
from shotsift.concepts.idf import IdfTable
from shotsift.concepts.methods import make_bank
from shotsift.concepts.similarity import ModelWords
from shotsift.config.settings import Settings
from shotsift.core.records import bank_key
from shotsift.index.layers import EVERY
from shotsift.index.records import ShotRecord, is_bank
from shotsift.indexer.sealing import seal_tail
from shotsift.query.engine import SearchEngine
from shotsift.query.look.model import NoLookError
from shotsift.query.look.shots import ShotLooks
from shotsift.query.plan.planner import Planner
from shotsift.v1.pipeline_pb2 import Registration, ShotScores
from shotsift.v1.records_pb2 import TEXT_KIND_CAPTIONS, Concept, Location, Shot, Source

MODEL = "test-model"


def bank(name, *concepts, method="test"):
    rows = (concept.split(", ") for concept in concepts)
    return make_bank(name, MODEL, method, [Concept(name=n, synonyms=rest) for n, *rest in rows])


def registration(*banks, model=MODEL):
    return Registration(model=model, embedding_width=3, banks=banks)


def scored(number, *pairs, source="a", embedding=None, captions=None, **fields):
    """Shot `number` lasts from second number - 1 to second number. `pairs` are (bank, scores)."""
    fields.setdefault("locations", [Location(path=f"/video/{source}.mp4".encode())])
    return ShotScores(
        source=Source(source_id=source, **fields),
        shot=Shot(
            shot_id=f"{source}{number}",
            source_id=source,
            number=number,
            start_seconds=number - 1,
            end_seconds=number,
            captions=captions,
            text_kinds=[] if captions is None else [TEXT_KIND_CAPTIONS],
        ),
        model=MODEL,
        scores={bank_key(b): np.array(values, "<f4").tobytes() for b, values in pairs},
        embeddings=[np.array(frame, "<i2").tobytes() for frame in embedding or ()],
        thumbnail=f"picture of {source}{number}".encode(),
    )


def encode_axis(model, phrase):
    """The phrase "axis N" points along that axis of a space of three."""
    return np.eye(3, dtype=np.float32)[int(phrase[-1]) if phrase[-1].isdigit() else 0], True


def see_axis(model, picture):
    return encode_axis(model, picture.decode())[0]


class NoLooker:
    """As if the second look's model could not be had."""

    def load(self):
        raise NoLookError("there is no model")

    def look(self, picture, texts, *, is_urgent):
        self.load()

    def close(self):
        pass


def engine(index, encode=encode_axis, words=None, compile_from=10**9, looker=None):
    looks = ShotLooks(index, encode, looker or NoLooker())
    words = words or ModelWords(encode, index.files.local_path)
    return SearchEngine(index, Planner(encode, see_axis, words), IdfTable(), compile_from, looks)


def search(index, query, **options):
    request = search_request(query, **{"limit": 10_000} | options)
    return Results.from_response(engine(index).search(request))


def scores_of(index, query, **options):
    return {hit.shot_id: hit.score for hit in search(index, query, **options).hits}


def seal(index):
    with index.edit() as edit:
        seal_tail(edit)


def records_of(snapshot):
    """Every shot, in order of its key. Sealed scores come back as their 8-bit codes say."""
    records = []
    for segment in snapshot.segments:
        table = segment.table
        own = [ShotRecord(table.shot(row), table.thumbnail(row), {}) for row in range(table.size)]
        for name, layer in segment.layers():
            if not is_bank(name):
                values = layer.values(np.arange(len(layer.rows)))
            else:
                concepts = range(len(snapshot.banks[name].concepts))
                values = np.array([layer.column(at, EVERY) for at in concepts], np.float32).T
            for row, value in zip(layer.rows, values, strict=True):
                own[row].layers[name] = value
        records += (own[row] for rows in table.rows_by_source.values() for row in rows)
    return sorted(records, key=lambda record: record.key)


@contextmanager
def scratch_index():
    with (
        tempfile.TemporaryDirectory() as folder,
        open_index(Settings(data=Path(folder)), create=True) as index,
    ):
        yield index
