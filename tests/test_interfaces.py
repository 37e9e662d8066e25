"""The command line, gRPC and HTTP give the same answers, all at once and on busy cores."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from types import SimpleNamespace

import numpy as np
import pytest
from clips import encode
from deployment import WEIGHTLESS
from google.protobuf import json_format
from PIL import Image
from scores import MODEL, bank, scored

from shotsift.app.storage import open_index
from shotsift.client import Client, Results
from shotsift.client.plain import to_json
from shotsift.client.requests import search_request
from shotsift.config.settings import Settings
from shotsift.core.cores import available_cores
from shotsift.indexer.service import Indexer
from shotsift.models.spec import EMBEDDING_WIDTH
from shotsift.v1 import query_pb2 as pb
from shotsift.v1.pipeline_pb2 import Registration
from shotsift.v1.records_pb2 import Caption

# The command line, with towers whose vector depends only on the bytes of their input.
TOWERLESS = f"""
import zlib
import numpy as np
from shotsift.query import encoders
from shotsift.cli.main import run

def draw(content):
    vector = np.random.default_rng(zlib.crc32(content)).standard_normal({EMBEDDING_WIDTH}, "f")
    return vector / np.linalg.norm(vector)

class Tower:
    def embed(self, phrases): return np.stack([draw(phrase.encode()) for phrase in phrases])
    def fits(self, phrase): return True
    def embed_picture(self, picture): return draw(picture.tobytes())

encoders.PhraseVectors._load = encoders.PictureVectors._load = lambda *_: Tower()
run()
"""
BANK = bank("things", "podium", "flag", "crowd", "man", "dog")
SOURCE_SHOTS = (1100, 1100, 1100, 200)
NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
SINCE, UNTIL = NOON + timedelta(minutes=5), NOON + timedelta(hours=2, minutes=5)
PICTURE = "example.png"

# Each kind: its query, its flags on the command line, and the same as the client's options.
SEARCHES = {
    "concepts": ("podium and flag", [], {}),
    "or and not": ("(podium or flag) and not crowd", ["--fusion=sum"], {"fusion": "sum"}),
    "phrase": ('"a harbour at dusk" and flag', [], {}),
    "sentence": ("a man standing behind a podium", [], {}),
    "said": ('said:"interest rates" and man', [], {}),
    "shot examples": ("", ["--like=a7", "--like=d9"], {"like": ["a7", "d9"]}),
    "picture example": ("", [f"--picture={PICTURE}"], {"like": [PICTURE]}),
    "wrong marks": ("dog", ["--like=b3", "--unlike=c5"], {"like": ["b3"], "unlike": ["c5"]}),
    "sequence": ("podium then crowd", ["--within=5"], {"within_seconds": 5}),
    "newest": ("flag", ["--sort=newest"], {"order": "newest"}),
    "oldest": ("flag", ["--sort=oldest"], {"order": "oldest"}),
    "channel and time": (
        '"a harbour at dusk"',
        ["--channel=One", f"--since={SINCE.isoformat()}", f"--until={UNTIL.isoformat()}"],
        {"channels": "One", "since": SINCE, "until": UNTIL},
    ),
    "folder and confidence": (
        "dog",
        ["--folder=/video/d.mp4", "--min-confidence=0.6"],
        {"folders": "/video/d.mp4", "min_confidence": 0.6},
    ),
    "repeats": ("", ["--like=a7", "--group-repeats"], {"like": ["a7"], "group_repeats": True}),
    "offset": ("man or dog", ["--offset=30", "--limit=50"], {"offset": 30, "limit": 50}),
}
AIRTIME = 'flag or said:"interest rates"'


def build(folder):
    """Four sources an hour apart, each of which airs the same footage in new scores."""
    random = np.random.default_rng(0)
    looks = random.normal(0, 4000, (max(SOURCE_SHOTS), EMBEDDING_WIDTH))

    def shot(at, number):
        said = Caption(start_seconds=number - 1, end_seconds=number, text="interest rates rose")
        return scored(
            number,
            (BANK, random.random(len(BANK.concepts))),
            source="abcd"[at],
            embedding=[looks[number - 1] + random.normal(0, 200, EMBEDDING_WIDTH)],
            captions=[said] * (number % 9 == 0),
            channel=("One", "Two")[at % 2],
            aired_at=NOON + timedelta(hours=at),
        )

    with open_index(Settings(data=folder), create=True) as index:
        indexer = Indexer(index)
        indexer.register(Registration(model=MODEL, embedding_width=EMBEDDING_WIDTH, banks=[BANK]))
        for at, shots in enumerate(SOURCE_SHOTS):
            indexer.store([shot(at, number) for number in range(1, shots + 1)])


@pytest.fixture
def served(tmp_path):
    build(tmp_path / "data")
    Image.linear_gradient("L").save(tmp_path / PICTURE)
    command = [sys.executable, "-c", TOWERLESS, "serve", "--grpc-port=0", "--http-port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            grpc, url = (server.stderr.readline().split()[-1] for _ in range(2))
            yield SimpleNamespace(grpc=grpc, http=url.removeprefix("http://"), folder=tmp_path)
        finally:
            server.kill()


@pytest.fixture
def busy_cores():
    with ExitStack() as stack:
        # Beside other tests, they are busy already.
        for _ in range(0 if "PYTEST_XDIST_WORKER" in os.environ else available_cores()):
            # It ends with its parent, however that ends.
            spin = "import os\nparent = os.getppid()\nwhile os.getppid() == parent: pass"
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", spin])).kill)
        yield


def by_command_line(served, kind):
    if kind == "airtime":
        arguments = ["airtime", AIRTIME, "--by=hour", "--time-zone=UTC"]
    else:
        query, flags, _ = SEARCHES[kind]
        arguments = ["search", *filter(None, [query]), *flags]
    command = [sys.executable, "-c", TOWERLESS, *arguments, "--json"]
    done = subprocess.run(command, cwd=served.folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def call_for(served, kind):
    if kind == "airtime":
        return "GetAirtime", pb.GetAirtimeRequest(search=search_request(AIRTIME), time_zone="UTC")
    query, _, options = SEARCHES[kind]
    if options.get("like") == [PICTURE]:
        options = {"like": [(served.folder / PICTURE).read_bytes()]}
    return "Search", search_request(query, **options)


def by_grpc(served, kind):
    name, request = call_for(served, kind)
    with Client(served.grpc) as client:
        return getattr(client.api, name)(request)


def by_http(served, kind):
    name, request = call_for(served, kind)
    connection = HTTPConnection(served.http, timeout=60)
    body = json_format.MessageToJson(request)
    connection.request("POST", f"/api/{name}", body, {"Content-Type": "application/json"})
    answer = connection.getresponse()
    content = answer.read()
    connection.close()
    assert answer.status == 200, (kind, content)
    return json_format.Parse(content, getattr(pb, f"{name}Response")())


def as_printed(kind, response):
    if kind == "airtime":
        names = ("channel", "start", "matched_seconds", "indexed_seconds")
        return [{name: getattr(row, name) for name in names} for row in response.rows]
    hits = Results.from_response(response).hits
    return [json.loads(to_json(hit)) for hit in hits]


def test_every_kind_of_search_has_one_answer(served, busy_cores):
    kinds = [*SEARCHES, "airtime"]
    with ThreadPoolExecutor(8) as commands, ThreadPoolExecutor(8) as callers:
        printed = {kind: commands.submit(by_command_line, served, kind) for kind in kinds}

        def ask_meanwhile(ask, first):
            """Goes round the kinds at least once, and for as long as commands are running."""
            answers = []
            while len(answers) < len(kinds) or not all(p.done() for p in printed.values()):
                kind = kinds[(first + len(answers)) % len(kinds)]
                answers.append((kind, ask(served, kind)))
            return answers

        rounds = [
            callers.submit(ask_meanwhile, ask, n) for n in range(4) for ask in (by_grpc, by_http)
        ]
        answers = [answer for done in rounds for answer in done.result()]

    agreed = dict(answers)
    for kind, response in answers:
        assert response == agreed[kind], kind
    for kind in kinds:
        assert printed[kind].result() == as_printed(kind, agreed[kind]) != [], kind

    # Each search is of the kind that it is named for, and the index is as it was meant to be.
    routes = {term.route for kind in SEARCHES for term in agreed[kind].terms}
    assert routes >= {pb.ROUTE_PHRASE, pb.ROUTE_CAPTIONS, pb.ROUTE_EXAMPLES}
    assert agreed["sequence"].hits[0].following and len(agreed["repeats"].hits[0].repeats) == 3
    assert [agreed[kind].hits[0].source_id for kind in ("oldest", "newest")] == ["a", "d"]
    with open_index(Settings(data=served.folder / "data")) as index:
        sizes = [segment.table.size for segment in index.snapshot().segments]
    assert len(sizes) >= 4 and 0 < sizes[-1] < 1024 <= sizes[0]
    assert agreed["concepts"].shots_covered == sum(SOURCE_SHOTS)


def test_a_cold_command_does_not_import_the_http_server(tmp_path):
    video = encode(tmp_path / "a.mp4", [np.zeros((72, 128, 3), np.uint8)] * 5)
    for arguments in (["--help"], ["index", video], ["status"], ["search", "podium"]):
        command = [sys.executable, "-X", "importtime", *WEIGHTLESS[1:], *arguments]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        packages = set(re.findall(r"\| +(\w+)", report))
        assert "shotsift" in packages and not packages & {"starlette", "uvicorn"}, arguments
