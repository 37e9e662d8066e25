"""The memory of each request, and of all requests together."""

import io
import json
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from unittest.mock import Mock

import grpc
import numpy as np
import pillow_heif
import pytest
from google.protobuf import json_format
from numbered import full_pass, numbered
from PIL import Image, ImageOps
from scores import MODEL, bank, engine, scored, scratch_index

from shotsift.api import grpc_requests as receiving
from shotsift.api.grpc_server import serving
from shotsift.api.http.json_messages import from_json, to_json
from shotsift.api.http.site import WebSite
from shotsift.app.querying import make_service
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.core import memory
from shotsift.core.errors import BadInputError, BusyError
from shotsift.core.limits import OWN_MEMORY_BYTES, SHARED_MEMORY_BYTES
from shotsift.footage.play.clips import write_clip
from shotsift.index import quantized
from shotsift.indexer.service import Indexer
from shotsift.media.pictures import read_picture
from shotsift.query.execute import candidates, sequences
from shotsift.query.terms import nearest, vector
from shotsift.runtime.http import serving_http
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.runtime.probes import Probes
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import Registration

MIB = 2**20
BANK = bank("things", "a", "b")
SEARCH = "/shotsift.v1.QueryService/Search"
LONG_SEQUENCE = " then ".join("ab" * 32)
MANY_PHRASES = " and ".join(f'"phrase {n}"' for n in range(64))


@pytest.fixture(scope="module")
def index():
    """12,000 shots in 12 segments, each of which has a faiss index."""
    random = np.random.default_rng(0)
    with scratch_index() as index, pytest.MonkeyPatch.context() as patch:
        patch.setattr(quantized, "LEAST_FRAMES", 1000)
        indexer = Indexer(index, segment_shots=1000)
        indexer.register(Registration(model=MODEL, embedding_width=8, banks=[BANK]))
        for first in range(1, 12_000, 1000):
            shots = [
                scored(n, (BANK, random.normal(size=2)), embedding=[random.integers(-99, 99, 8)])
                for n in range(first, first + 1000)
            ]
            indexer.store(shots)
        yield index


@pytest.fixture
def query_service(index):
    def encode(model, phrase):
        vector = np.random.default_rng([*phrase.encode()]).normal(size=8).astype(np.float32)
        return vector / np.linalg.norm(vector), True

    return make_service(Settings(), index, engine(index, encode), dict)


@pytest.fixture
def pool(monkeypatch):
    """The shared memory, with no wait for it."""
    monkeypatch.setattr(memory, "_POOL", pool := memory.MemoryPool(SHARED_MEMORY_BYTES, 0))
    return pool


@pytest.fixture
def reserved(monkeypatch):
    """Gains a request's total whenever that changes."""
    totals, resize = [], memory._Account.resize
    monkeypatch.setattr(memory._Account, "resize", lambda *a: (totals.append(a[1]), resize(*a)))
    return totals


def peak_of(work):
    work()  # Imports and caches are no part of a request.
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def picture_file(image, form, **options):
    image.save(file := io.BytesIO(), form, **options)
    return file.getvalue()


def test_a_long_sequence_does_not_hold_every_shot_for_every_step(query_service):
    request = search_request(LONG_SEQUENCE, fusion="sum", within_seconds=3600, limit=1)
    assert peak_of(lambda: query_service.Search(request)) < 16 * MIB


@pytest.mark.parametrize("steps", [2, 16])
def test_a_sequence_takes_no_more_than_it_reserves(query_service, reserved, monkeypatch, steps):
    monkeypatch.setattr(sequences, "_KEPT_SHOTS", 0)
    monkeypatch.setattr("shotsift.query.execute.matcher._SCORE_BYTES", 0)
    request = search_request(" then ".join("a" * steps), fusion="sum", within_seconds=3600, limit=1)
    assert peak_of(lambda: query_service.Search(request)) < max(reserved)


@pytest.mark.parametrize("one_in", [1, 20])
def test_a_deep_search_reserves_only_the_candidates_it_holds(index, reserved, monkeypatch, one_in):
    monkeypatch.setattr(nearest, "_USUAL_FRAMES_A_SEGMENT", 10)
    near = nearest.NearShots(np.eye(8, dtype=np.float32)[0], index.snapshot().segments)
    allowed = {s: np.arange(s.table.size) % one_in == one_in - 1 for s in near.segments}
    assert near.best(allowed, 12_000).keys() == allowed.keys()
    assert max(reserved) == 16 * 12_000 // one_in


@pytest.mark.parametrize("order", ["score", "newest"])
def test_steps_that_are_scored_again_give_the_same_chains(query_service, monkeypatch, order):
    query = "a then b then not a then b then a"
    request = search_request(query, fusion="sum", within_seconds=5, order=order, limit=50)
    kept = query_service.Search(request)
    monkeypatch.setattr(sequences, "_KEPT_SHOTS", 0)
    assert len(kept.hits) == 50 and query_service.Search(request) == kept


def test_candidates_are_scored_in_batches_with_the_same_answer(query_service, monkeypatch):
    monkeypatch.setattr(vector, "LEAST_ESTIMATED_SHOTS", 0)
    request = search_request(MANY_PHRASES)
    whole, whole_peak = (
        query_service.Search(request),
        peak_of(lambda: query_service.Search(request)),
    )
    monkeypatch.setattr(candidates, "_SCORES_AT_ONCE", 1)
    assert len(whole.hits) == 20 and query_service.Search(request) == whole
    assert peak_of(lambda: query_service.Search(request)) < 0.75 * whole_peak


def exported(form, limit):
    request = pb.ExportListRequest(form=form, search=search_request("a", limit=limit))
    request.search.min_confidence = 0
    return lambda query_service: list(query_service.ExportList(request))


def searched(query, **options):
    return lambda query_service: query_service.Search(search_request(query, **options))


LARGE = {
    "hits": searched("a", limit=10_000),
    "sequence": searched(LONG_SEQUENCE, fusion="sum", within_seconds=3600),
    "phrases": searched(MANY_PHRASES),
    "channels": searched("a", channels=[f"c{n}" for n in range(100_000)]),
    "airtime": lambda query_service: query_service.GetAirtime(
        pb.GetAirtimeRequest(search=search_request(MANY_PHRASES))
    ),
    "sheet": exported("sheet", 200),
    "timeline": exported("otio", 2_000),
    "picture": lambda query_service: read_picture(
        picture_file(Image.new("L", (2000, 2000)), "PNG")
    ),
}


@pytest.mark.parametrize("kind", LARGE)
def test_a_large_request_is_refused_past_either_limit(query_service, pool, monkeypatch, kind):
    monkeypatch.setattr(memory, "OWN_MEMORY_BYTES", MIB)
    LARGE[kind](query_service)
    pool.take(SHARED_MEMORY_BYTES)  # All of it has come back.
    with pytest.raises(BusyError, match="try again"):
        LARGE[kind](query_service)
    pool.give_back(SHARED_MEMORY_BYTES)
    monkeypatch.setattr(memory, "MAX_REQUEST_MEMORY_BYTES", MIB)
    with pytest.raises(BadInputError, match=r"past the limit of 1 MiB; \w+"):
        LARGE[kind](query_service)
    pool.take(SHARED_MEMORY_BYTES)


def test_ordinary_searches_are_answered_while_large_ones_hold_all_the_memory(query_service, pool):
    pool.take(SHARED_MEMORY_BYTES)
    queries = ["a and not b", '"a phrase" and a', "a then b", "a or b"] * 16
    with ThreadPoolExecutor(64) as threads:
        answers = threads.map(
            lambda query: query_service.Search(search_request(query, limit=100)), queries
        )
        assert [len(answer.hits) for answer in answers] == [100] * 64


def test_a_request_waits_for_room(monkeypatch):
    pool, waiting = memory.MemoryPool(10, 60), threading.Event()
    monkeypatch.setattr(memory, "check_time", waiting.set)
    pool.take(8)
    with ThreadPoolExecutor(1) as threads:
        taken = threads.submit(pool.take, 5)
        assert waiting.wait(60) and not taken.done()
        pool.give_back(8)
        taken.result()


def test_an_export_is_counted_until_it_is_sent(query_service, pool, monkeypatch):
    monkeypatch.setattr(memory, "OWN_MEMORY_BYTES", 0)
    pieces = query_service.ExportList(pb.ExportListRequest(form="csv", search=search_request("a")))
    next(pieces)
    with pytest.raises(BusyError):
        pool.take(SHARED_MEMORY_BYTES)
    with ThreadPoolExecutor(1) as threads:
        threads.submit(pieces.close).result()
    pool.take(SHARED_MEMORY_BYTES)


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "1"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_picture_read_in_strips_is_the_picture_resized_whole(mode, orientation):
    pixels = np.random.default_rng(0).integers(0, 256, (700, 900, 4), np.uint8)
    (exif := Image.Exif())[274] = orientation
    content = picture_file(Image.fromarray(pixels).convert(mode), "PNG", exif=exif)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    small = upright.convert("RGBA").resize((224, 224), Image.Resampling.BILINEAR)
    expected = Image.alpha_composite(Image.new("RGBA", small.size, "white"), small).convert("RGB")
    assert np.array_equal(read_picture(content), expected)


def test_a_clip_reserves_by_the_size_of_its_pictures(tmp_path, reserved):
    def most(size, for_preview):
        source, _ = full_pass(numbered(tmp_path / "a.mp4", 1, size=size, sound=None))
        with memory.memory_scope():
            write_clip(source, None, 0, 0.2, tmp_path / "clip.mp4", for_preview=for_preview)
            return reserved[-1]

    assert most((96, 64), False) < most((720, 576), True) < most((720, 576), False) < 80 * MIB


def test_a_thin_picture_is_refused_before_it_is_decoded():
    with pytest.raises(BadInputError, match=r"20,000,000 by 1 pixels .* scale it down"):
        read_picture(picture_file(Image.new("1", (20_000_000, 1)), "PNG"))


def test_a_phone_photograph_needs_no_shared_memory_unless_it_is_progressive(pool):
    pool.take(SHARED_MEMORY_BYTES)
    photograph = Image.new("RGB", (4800, 3600))
    read_picture(picture_file(photograph, "JPEG"))
    with pytest.raises(BusyError):
        read_picture(picture_file(photograph, "JPEG", progressive=True))


MEASURE = """
import re, sys
from shotsift.media import pictures

def status(name):
    return 1024 * int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1])

pictures.Image.init()
pictures._register_heif()
pictures.reserve = lambda size, *_: print(size)
content, before = sys.stdin.buffer.read(), status("VmRSS")
pictures.read_picture(content)
print(status("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
@pytest.mark.parametrize(
    ("form", "mode", "options"),
    [
        ("PNG", "RGBA", {"compress_level": 1}),
        ("PNG", "I;16", {"compress_level": 1}),
        ("TIFF", "RGBA", {"compression": "tiff_adobe_deflate", "strip_size": 2**30}),
        ("WEBP", "RGBA", {"method": 0}),
        ("AVIF", "RGBA", {"speed": 10}),
        ("HEIF", "RGBA", {"enc_params": {"preset": "ultrafast"}}),
        ("JPEG", "CMYK", {"progressive": True}),
    ],
)
def test_a_picture_takes_no_more_than_it_reserves(form, mode, options):
    pillow_heif.register_heif_opener()
    (exif := Image.Exif())[274] = 6
    content = picture_file(Image.new(mode, (3000, 2000)), form, exif=exif, **options)
    output = subprocess.check_output([sys.executable, "-c", MEASURE], input=content)
    reserved, taken = map(int, output.split())
    assert 6 * MIB < taken < reserved + OWN_MEMORY_BYTES // 2


class Held:
    """Keeps each search that has examples waiting until it is let go."""

    def __init__(self):
        self.arrived, self.let_go = threading.Semaphore(0), threading.Event()

    def Search(self, request):
        if request.examples:
            self.arrived.release()
            self.let_go.wait(60)
        return pb.SearchResponse()


@contextmanager
def channel_to(api):
    with (
        serving(api, ListenOptions(), 0, Lifecycle()) as address,
        grpc.insecure_channel(address) as channel,
    ):
        yield channel


def test_large_messages_share_a_limit_that_small_ones_pass(monkeypatch):
    monkeypatch.setattr(receiving, "_MESSAGES_BYTES", 5 * MIB)
    large = pb.SearchRequest(examples=[pb.Example(picture=bytes(2 * MIB))]).SerializeToString()
    with channel_to(api := Held()) as channel:
        search = channel.unary_unary(SEARCH)
        held = [search.future(large) for _ in range(2)]
        assert all(api.arrived.acquire(timeout=60) for _ in held)
        assert search.future(large, timeout=30).code() == grpc.StatusCode.RESOURCE_EXHAUSTED
        assert search(b"") == b""
        assert search.future(b"\xff").code() == grpc.StatusCode.INVALID_ARGUMENT
        api.let_go.set()
        assert [call.result() for call in held] == [b"", b""]
        assert search(large) == b""


def test_slow_uploads_are_answered_and_hold_up_no_small_call(monkeypatch):
    monkeypatch.setattr(receiving, "_SLOW_UPLOAD_SECONDS", 0)
    sent = threading.Event()

    def slowly():
        sent.wait(60)
        yield b""

    with channel_to(Held()) as channel:
        slow = [channel.stream_unary(SEARCH).future(slowly()) for _ in range(63)]
        assert channel.unary_unary(SEARCH)(b"") == b""
        sent.set()
        assert [call.result() for call in slow] == [b""] * 63


def test_too_many_fields_are_refused_before_they_are_parsed():
    many = pb.SearchRequest(examples=[pb.Example()] * 100_001)
    with channel_to(Held()) as channel:
        for call, request in [
            (channel.unary_unary(SEARCH), many),
            (
                channel.unary_unary(SEARCH.replace("Search", "GetAirtime")),
                pb.GetAirtimeRequest(search=many),
            ),
        ]:
            assert "over 100,000 fields" in call.future(request.SerializeToString()).details()
        search = channel.unary_unary(SEARCH)
        assert "malformed" in search.future(b"\xff" * MIB).details()
        named = pb.SearchRequest(channels=["x" * 200] * 1000, within_seconds=1, limit=300)
        assert search(named.SerializeToString()) == b""
    body = json_format.MessageToJson(many).encode()

    def refuse():
        with pytest.raises(BadInputError, match="over 100,000 fields"):
            from_json(body, pb.SearchRequest())

    assert peak_of(refuse) < MIB // 10


def test_json_is_made_hit_by_hit_and_is_counted(query_service, reserved):
    answer = query_service.Search(search_request("a then b", limit=500))
    status = pb.GetStatusResponse(shots_by_channel={"one": 1}, banks=[pb.BankStatus()], lag=0)
    for message in (answer, status, pb.SavedQueries()):
        assert json.loads(to_json(message)) == json_format.MessageToDict(
            message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
        )
    reserved.clear()
    assert peak_of(lambda: to_json(answer)) < max(reserved) < 3 * len(to_json(answer))


def test_a_large_json_answer_is_counted_until_it_is_sent(pool):
    notes = ["x" * MIB] * 64
    probes = Probes(listening := ListenOptions(), Lifecycle())
    probes.site = WebSite(Mock(Search=lambda _: pb.SearchResponse(notes=notes)), listening)
    with (
        serving_http(listening, [0], probes) as url,
        closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as connection,
    ):
        connection.request("POST", "/api/Search", "{}", {"Content-Type": "application/json"})
        answer = connection.getresponse()
        with pytest.raises(BusyError):
            pool.take(SHARED_MEMORY_BYTES)
        assert json.load(answer)["notes"] == notes
    pool.take(SHARED_MEMORY_BYTES)


def test_a_stalled_upload_gives_way(monkeypatch):
    monkeypatch.setattr(receiving, "MAX_UPLOADS", 1)
    monkeypatch.setattr(receiving, "_SLOW_UPLOAD_SECONDS", 0)
    over = threading.Event()
    with channel_to(Held()) as channel, ExitStack() as stack:
        stack.callback(over.set)
        stalled = channel.stream_unary(SEARCH).future(iter(over.wait, True), timeout=60)
        while not stalled.done():
            answered = channel.unary_unary(SEARCH).future(b"").code()
        assert stalled.code() == grpc.StatusCode.CANCELLED
        assert answered == grpc.StatusCode.OK
