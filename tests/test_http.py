"""The HTTP server's guards and limits, over real sockets, in front of an API that tests steer."""

import json
import logging
import resource
import select
import socket
import ssl
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection, HTTPResponse, HTTPSConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from clips import encode
from deployment import WEIGHTLESS, eventually
from prometheus_client import REGISTRY

from shotsift.api.http import bodies
from shotsift.api.http.site import WebSite
from shotsift.core.deadline import check_time
from shotsift.core.errors import DeadlineError, NotFoundError, ShotsiftError
from shotsift.core.limits import MAX_REQUEST_BYTES
from shotsift.core.parallel import shared_map
from shotsift.runtime import connections
from shotsift.runtime.http import serving_http
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.runtime.listening import ListenOptions
from shotsift.runtime.probes import Probes
from shotsift.v1 import query_pb2 as pb

TOKEN = "a-token-of-enough-length"
JSON = {"Content-Type": "application/json"}
MIB = 2**20


class SteeredApi:
    """A search echoes its query. One for "wait" runs in several threads until it is released."""

    def __init__(self):
        self.release = threading.Event()
        self.waiting, self.cancelled, self.closed_files = [], [], []

    def Search(self, request):
        if request.query == "wait":
            self.waiting.append(request)
            try:
                shared_map(self._wait, range(4))
            except DeadlineError:
                self.cancelled.append(request)
                raise
        if request.query == "fail":
            raise KeyError("a secret")
        return pb.SearchResponse(interpretation=request.query)

    def GetThumbnail(self, request):
        return pb.GetThumbnailResponse(jpeg=f"{request.source_id} {request.shot_number}".encode())

    def ExportClip(self, request):
        """Yields a MiB for each second of margin."""
        if not request.margin_seconds:
            raise NotFoundError("there is no such shot")
        try:
            for _ in range(int(request.margin_seconds)):
                yield pb.FilePiece(content=bytes(MIB), media_type="video/mp4")
        finally:
            self.closed_files.append(request)

    def _wait(self, _):
        while not self.release.wait(0.05):
            check_time()


class Caller:
    def __init__(self, url, stack, certificate=None):
        self.url, self._stack = url, stack
        self._place = urlsplit(url).hostname, urlsplit(url).port
        self._tls = certificate and ssl.create_default_context(cafile=certificate)

    def connection(self):
        if self._tls:
            return HTTPSConnection(*self._place, timeout=20, context=self._tls)
        return HTTPConnection(*self._place, timeout=20)

    def ask(self, method, path, body=None, headers=None):
        with closing(self.connection()) as connection:
            connection.request(method, path, body, headers or {})
            return received(connection.getresponse())

    def search(self, query="cup", **headers):
        return self.ask("POST", "/api/Search", json.dumps({"query": query}), JSON | headers)

    def open(self, sent=b""):
        """Returns a plain socket that has sent those bytes. It is closed after the test."""
        opened = self._stack.enter_context(socket.create_connection(self._place, 20))
        opened.sendall(sent)
        return opened


def received(answer):
    return SimpleNamespace(status=answer.status, headers=answer.headers, body=answer.read())


def answer_on(opened):
    answer = HTTPResponse(opened)
    answer.begin()
    return received(answer)


def post(name, body=b"", length=None):
    head = f"POST /api/{name} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {length or len(body)}\r\n\r\n".encode() + body


def is_dropped(opened):
    """Only for a socket to which the server has nothing to say."""
    watcher = select.poll()
    watcher.register(opened, select.POLLIN)
    return bool(watcher.poll(0))


@pytest.fixture
def api():
    api = SteeredApi()
    yield api
    api.release.set()


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start(api, stack, caplog):
    """Starts a server. Nothing that a client does may leave a line in its log."""
    with ExitStack() as servers:

        def start(ports=(0,), **options):
            listening, lifecycle = ListenOptions(**options), Lifecycle()
            lifecycle.working()
            probes = Probes(listening, lifecycle)
            probes.site = WebSite(api, listening)
            url = servers.enter_context(serving_http(listening, ports, probes))
            return Caller(url, stack, listening.certificate)

        start.stop = servers.close
        yield start
        stack.close()
    records = [*caplog.get_records("call"), *caplog.records]
    assert not [record for record in records if record.levelno >= logging.WARNING]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "CLIENT_TIMEOUT_SECONDS", 1)


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(before[0], 2048), before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize(
    "path", ["/", "/main.js", "/healthz", "/api/thumbnail?source_id=a&shot_number=3"]
)
def test_head_is_get_without_the_body(start, path):
    with closing(start().connection()) as connection:
        answers = []
        for method in ("HEAD", "GET"):
            connection.request(method, path)
            answers.append(received(connection.getresponse()))
    head, get = answers
    assert (head.status, get.status) == (200, 200)
    assert int(head.headers["Content-Length"]) == len(get.body) > 0


def test_a_body_may_come_in_chunks_but_not_past_the_limit(start):
    caller = start()
    answer = caller.ask("POST", "/api/Search", [b'{"query"', b': "cup"}'], JSON)
    assert json.loads(answer.body)["interpretation"] == "cup"
    whole = [b"{}".ljust(MAX_REQUEST_BYTES)]
    assert caller.ask("POST", "/api/Search", whole, JSON).status == 200
    assert caller.ask("POST", "/api/Search", [*whole, b" "], JSON).status == 413
    assert answer_on(caller.open(post("Search", length=MAX_REQUEST_BYTES + 1))).status == 413


def test_malformed_requests_are_refused(start):
    caller = start()
    chunked = b" HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert answer_on(caller.open(b"nonsense\r\n\r\n")).status == 400
    assert answer_on(caller.open(b"POST /healthz" + chunked + b"zz\r\n")).status == 400
    answered = caller.open(b"POST /healthz" + chunked)
    assert answer_on(answered).status == 200
    answered.sendall(b"zz\r\n")
    assert answered.recv(1) == b""
    assert caller.ask("POST", "/api/Search", "{", JSON).status == 400
    assert caller.ask("GET", "/api/Search").status == 415
    assert caller.ask("OPTIONS", "/api/Search").status == 501


def test_a_fault_goes_to_the_log_and_not_to_the_caller(start, caplog):
    answer = start().search("fail")
    assert answer.status == 500 and b"secret" not in answer.body
    assert "a secret" in caplog.text
    caplog.clear()


def test_the_token_and_the_cookie(start):
    caller, bearer = start(token=TOKEN), {"Authorization": f"Bearer {TOKEN}"}
    paths = ("/", "/readyz", "/metrics", "/api/thumbnail")
    assert [caller.ask("GET", path).status for path in paths] == [200, 200, 401, 401]
    assert caller.ask("GET", "/metrics", headers=bearer | {"Host": "any.example"}).status == 200
    for origin, is_secure in (("http", False), ("https", True)):
        headers = JSON | bearer | {"Origin": caller.url.replace("http", origin)}
        cookie = caller.ask("POST", "/api/login", "{}", headers).headers["Set-Cookie"]
        assert TOKEN not in cookie and ("Secure" in cookie) == is_secure
    assert caller.search(Cookie=cookie.partition(";")[0]).status == 200
    assert caller.search(Cookie="shotsift=00").status == 401


@pytest.mark.parametrize(
    ("names", "headers", "status"),
    [
        ("shots.example", "Origin: http://shots.example", 200),
        ("shots.example", "Origin: http://shots.example:8080", 200),
        ("shots.example", "Origin: https://shots.example", 200),
        ("shots.example", "Origin: https://shots.example\r\nSec-Fetch-Site: same-origin", 200),
        ("shots.example", "Origin: https://shots.example:8443\r\nSec-Fetch-Site: same-site", 403),
        ("shots.example", "Origin: http://shots.example.elsewhere.example", 403),
        ("shots.example", "Origin: http://localhost:3000", 403),
        ("shots.example", "Origin: http://127.0.0.2", 403),
        ("shots.example", "Origin: null", 403),
        ("other.example", "Origin: http://shots.example", 403),
    ],
)
def test_behind_a_proxy_that_sends_its_own_host(start, names, headers, status):
    """The request is as nginx passes it on with only proxy_pass."""
    caller = start(names=(names,))
    sent = (
        f"POST /api/Search HTTP/1.0\r\nHost: {urlsplit(caller.url).netloc}\r\nConnection: close\r\n"
        f"Content-Length: 2\r\nContent-Type: application/json\r\n{headers}\r\n\r\n{{}}"
    )
    assert answer_on(caller.open(sent.encode())).status == status


def test_a_taken_port_gives_way_to_the_next(start):
    taken = urlsplit(start().url).port
    assert start([taken, 0]).search().status == 200
    with pytest.raises(ShotsiftError, match="see --http-port"):
        start([taken])


def test_ipv6(start):
    assert start(host="::1").search().status == 200


def test_a_caller_that_hangs_up_cancels_its_call_and_no_other(start, api):
    caller = start()
    leaving, staying = (caller.open(post("Search", b'{"query": "wait"}')) for _ in range(2))
    eventually(lambda: len(api.waiting) == 2, 20)
    leaving.close()
    eventually(lambda: api.cancelled, 20)
    api.release.set()
    assert answer_on(staying).status == 200


def test_probes_and_thumbnails_are_answered_while_every_slot_is_busy(start, api):
    caller = start()
    running = [caller.open(post("Search", b'{"query": "wait"}')) for _ in range(64)]
    eventually(lambda: len(api.waiting) == 64, 20)
    assert caller.search().status == 503
    for path in ("/healthz", "/readyz", "/metrics", "/", "/api/thumbnail"):
        assert caller.ask("GET", path).status == 200
    api.release.set()
    assert {answer_on(opened).status for opened in running} == {200}
    assert caller.search().status == 200


def test_slow_uploads_turn_no_search_away(start, many_descriptors):
    caller = start()
    for _ in range(connections.MAX_CONNECTIONS + 50):
        caller.open(post("Search", b"{", length=MAX_REQUEST_BYTES))
    with ThreadPoolExecutor(8) as callers:
        assert {answer.status for answer in callers.map(caller.search, "abcdefgh" * 4)} == {200}


def test_uploads_share_a_limit_on_memory(start, monkeypatch):
    monkeypatch.setattr(bodies, "_MAX_HELD_BYTES", 4 * MIB)
    caller, large = start(), "x" * MIB
    stalled = caller.open(post("Search", bytes(4 * MIB), length=5 * MIB))
    time.sleep(0.5)  # Were it still being read, it could be the one that is refused.
    assert (caller.search(large).status, caller.search().status) == (503, 200)
    stalled.close()
    eventually(lambda: caller.search(large).status == 200, 20)
    assert {caller.search(large).status for _ in range(5)} == {200}


def test_idle_connections_give_way_and_end_no_call_or_upload(start, api, many_descriptors):
    caller = start()
    upload = caller.open(post("Search", b"{", length=2))
    call = caller.open(post("Search", b'{"query": "wait"}'))
    eventually(lambda: api.waiting, 20)
    idle = [caller.open() for _ in range(400)]
    assert caller.search().status == 200
    kept = [not is_dropped(opened) for opened in idle]
    assert kept == sorted(kept) and 0 < sum(kept) < connections.MAX_CONNECTIONS
    upload.sendall(b"}")
    api.release.set()
    assert (answer_on(upload).status, answer_on(call).status) == (200, 200)


def test_handshakes_that_never_come_count_as_connections(start, certificate, many_descriptors):
    caller = start(certificate=certificate[0], key=certificate[1])
    caller.open(b"GET / HTTP/1.1\r\n\r\n")
    idle = [caller.open() for _ in range(300)]
    assert caller.search().status == 200
    assert sum(not is_dropped(opened) for opened in idle) < connections.MAX_CONNECTIONS


def test_a_client_that_stalls_or_drips_is_dropped(start, certificate, impatient):
    plain, secure = start(), start(certificate=certificate[0], key=certificate[1])
    refused = plain.open(post("absent", length=MIB))
    assert answer_on(refused).status == 404
    silent = [plain.open(), secure.open(), plain.open(post("Search", length=9))]
    dripping = [
        plain.open(b"GET / HTTP/1.1\r\nHost: "),
        plain.open(post("Search", length=MIB)),
        secure.open(b"\x16\x03\x01\x20\x00"),
        refused,
    ]

    def are_all_dropped():
        for opened in dripping:
            with suppress(OSError):
                opened.sendall(b"x")
        return all(map(is_dropped, silent + dripping))

    assert not are_all_dropped()
    eventually(are_all_dropped, 10)


def test_a_long_call_and_steady_transfers_outlast_the_time_limit(start, api, impatient):
    caller = start()
    call = caller.open(post("Search", b'{"query": "wait"}'))
    download = caller.open(post("Search", json.dumps({"query": "x" * 30 * MIB}).encode()))
    answer = HTTPResponse(download)
    answer.begin()
    upload = caller.open(post("Search", b"{}", length=2 + 25 * MIB))
    for _ in range(25):
        upload.sendall(b" " * MIB)
        assert len(answer.read(MIB)) == MIB
        time.sleep(0.1)
    api.release.set()
    assert (answer_on(call).status, answer_on(upload).status) == (200, 200)
    assert answer.read().endswith(b"}")


def test_a_download_is_whole_or_has_a_status(start, api):
    caller = start()
    answer = caller.ask("POST", "/api/ExportClip", '{"margin_seconds": 3}', JSON)
    assert (answer.body, answer.headers["Content-Type"]) == (bytes(3 * MIB), "video/mp4")
    assert caller.ask("POST", "/api/ExportClip", "{}", JSON).status == 404


def test_a_download_that_nobody_reads_is_dropped_and_its_file_closed(start, api, impatient):
    start().open(post("ExportClip", b'{"margin_seconds": 1e9}'))
    eventually(lambda: api.closed_files, 10)


def test_a_download_over_tls_is_dropped_too(start, api, certificate, impatient):
    with closing(start(certificate=certificate[0], key=certificate[1]).connection()) as connection:
        connection.request("POST", "/api/ExportClip", '{"margin_seconds": 1e9}', JSON)
        eventually(lambda: api.closed_files, 10)


def test_leaving_lets_an_answer_out_and_waits_for_no_client(start, api):
    caller = start()
    caller.open()
    caller.open(post("Search", length=9))
    caller.open(post("ExportClip", b'{"margin_seconds": 1e9}'))
    caller.open(post("Search", b'{"query": "wait"}'))
    finishing = caller.open(post("Search", b"{", length=2))
    eventually(lambda: api.waiting, 20)
    threading.Timer(0.5, finishing.sendall, [b"}"]).start()
    started = time.monotonic()
    start.stop()
    assert time.monotonic() - started < 5
    assert answer_on(finishing).status == 200 and api.cancelled and api.closed_files
    with pytest.raises(ConnectionRefusedError):
        caller.open()


def test_indexing_goes_on_under_1100_idle_connections(tmp_path, stack, many_descriptors):
    (watched := tmp_path / "watched").mkdir()
    options = ["--watch", "--settle-seconds=1", "--grpc-port=0", "--http-port=0"]
    command = [*WEIGHTLESS, "serve", watched, *options]
    limited = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *command]
    server = stack.enter_context(subprocess.Popen(limited, stderr=subprocess.PIPE, text=True))
    stack.callback(server.kill)
    caller = Caller(next(line for line in server.stderr if "probes" in line).split()[-1], stack)
    for _ in range(1100):
        caller.open()
    encode(tmp_path / "a.mp4", [np.zeros((72, 128, 3), np.uint8)] * 5).rename(watched / "a.mp4")

    def shots():
        return int(json.loads(caller.ask("POST", "/api/GetStatus", "{}", JSON).body)["shots"])

    assert caller.ask("GET", "/readyz").status == 200
    eventually(shots, 60)


def test_searches_are_counted_by_their_outcome(start, caplog):
    def counts():
        name = "shotsift_query_seconds_count"
        return [REGISTRY.get_sample_value(name, {"code": c}) or 0 for c in ("OK", "INTERNAL")]

    answered, failed = counts()
    caller = start()
    caller.search(), caller.search(), caller.search("fail")
    assert counts() == [answered + 2, failed + 1]
    caplog.clear()
