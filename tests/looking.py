"""A stand-in for the second look's model, and an index whose pictures it understands."""

import io
import os
import threading
import time

import numpy as np
from PIL import Image
from scores import bank, engine, registration, scored

from shotsift.app.querying import make_service
from shotsift.client import Results
from shotsift.client.requests import search_request
from shotsift.concepts.methods import TRAINED
from shotsift.core.deadline import check_time
from shotsift.core.errors import ShotsiftError
from shotsift.indexer.service import Indexer
from shotsift.query.look.model import NoLookError

PETS, LOGOS = bank("pets", "cat", "dog", "sofa"), bank("logos", "zq7", method=TRAINED)
THINGS = ("cat", "dog", "sofa")
YES, NO = 8.0, -8.0


def jpeg(shows):
    """Red stands for a cat, green for a dog and blue for a sofa."""
    content = io.BytesIO()
    Image.new("RGB", (16, 16), tuple(255 * (t in shows) for t in THINGS)).save(content, "JPEG")
    return content.getvalue()


def see(picture, texts):
    return [YES if picture[..., THINGS.index(text)].mean() > 128 else NO for text in texts]


def encode_thing(model, phrase):
    return np.eye(3, dtype=np.float32)[THINGS.index(phrase)], True


class StandIn:
    """It waits while `is_free` is clear, and raises `error` if there is one."""

    def __init__(self):
        self.asked, self.loads, self.error = [], 0, None
        self.is_free = threading.Event()
        self.is_free.set()

    def load(self):
        self.loads += 1
        self._wait()

    def look(self, picture, texts, *, is_urgent):
        self._wait()
        if texts == ["nothing"]:
            return [NO]
        self.asked.append(list(texts))
        return see(picture, texts)

    def close(self):
        pass

    def go_missing(self):
        self.error = NoLookError("cannot download it")

    def _wait(self):
        while not self.is_free.wait(0.005):
            check_time()
        if self.error:
            raise self.error


class Studio:
    def __init__(self, settings, index):
        self.index, self.looker = index, StandIn()
        self._engine = engine(index, encode_thing, looker=self.looker)
        self.service = make_service(settings, index, self._engine, dict)
        self._indexer = Indexer(index, segment_shots=8)
        self._indexer.register(registration(PETS, LOGOS))

    def air(self, number, shows="", *, seconds=None, zq7=-9, cat=-9, dog=-9, sofa=-9, **fields):
        """Each score is its concept's first log-odds."""
        message = scored(number, (PETS, [cat, dog, sofa]), (LOGOS, [zq7]), **fields)
        message.thumbnail = b"" if shows is None else jpeg(shows)
        if seconds:
            message.shot.start_seconds, message.shot.end_seconds = seconds
        self._indexer.store([message])

    def search(self, query, **options):
        return Results.from_response(self.service.Search(search_request(query, **options)))


def load_in_child(marker):
    """Stands in for the model in its process. A file's text says how it behaves."""
    if marker.read_text() == "missing":
        raise ShotsiftError("cannot download it")

    def look(picture, texts):
        if marker.read_text() == "crash":
            os._exit(3)
        while marker.read_text() == "slow":
            time.sleep(0.01)
        return [float(len(text)) for text in texts]

    return look
