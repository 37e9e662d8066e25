import logging
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from feeds import in_background

from shotsift.core.errors import OutageError, ShotsiftError
from shotsift.storage.bucket_store import BucketStore
from shotsift.storage.checksums import DamagedFileError, arrays_name, checksum, with_checksum
from shotsift.storage.file_store import FolderStore, MissingFileError

LARGE = bytes(range(256)) * 40_000
A, B = arrays_name(checksum(LARGE)), arrays_name(checksum(b"b"))
CHECKPOINT = "checkpoints/000000000001"


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "files")
    return BucketStore(request.getfixturevalue("bucket"), FolderStore(tmp_path / "cache"))


def test_files_come_back_and_go_away(store):
    assert store.listing("segments") == {}
    contents = {A: LARGE, B: b"b", CHECKPOINT: b"c"}
    for name, content in contents.items():
        store.put(name, content)
    assert {name: store.local_path(name).read_bytes() for name in contents} == contents
    now = pytest.approx(time.time(), abs=120)
    assert store.listing("segments") == {A: now, B: now}

    store.prune_cache(set())
    store.delete([A, arrays_name(checksum(b"never"))])
    assert store.local_path(B).exists()
    with pytest.raises(MissingFileError):
        store.local_path(A)


def test_other_files_are_neither_listed_nor_deleted(store):
    store.put(CHECKPOINT, b"c")
    names = ["segments/a.mp4", "checkpoints/202601011200", "frames/holiday/1/1001"]
    for name in names:
        store.put(name, b"theirs")
    assert not (store.listing("segments") or store.listing("frames") or store.folders("frames"))
    assert [*store.listing("checkpoints")] == [CHECKPOINT]
    store.delete(names)
    assert [*map(store.read, names)] == [b"theirs"] * 3


@pytest.mark.parametrize(
    ("name", "content"),
    [(B, b"x"), (B, b""), (CHECKPOINT, with_checksum(b"whole")[:-1])],
    ids=["changed", "emptied", "cut short"],
)
def test_damage_is_found_on_reading(store, name, content):
    store.put(name, content)
    with pytest.raises(DamagedFileError):
        store.read(name)


def test_a_damaged_download_is_not_cached(bucket, tmp_path):
    store = BucketStore(bucket, FolderStore(tmp_path))
    store.put(B, b"x")
    with pytest.raises(DamagedFileError, match="checksum"):
        store.local_path(B)
    assert not [*tmp_path.glob("*/*")]


def test_the_cache_keeps_only_files_in_use(bucket, tmp_path):
    store = BucketStore(bucket, FolderStore(tmp_path))
    for name, content in ((A, LARGE), (B, b"b")):
        store.put(name, content)
        store.local_path(name)
    store.prune_cache({A})
    assert [*(tmp_path / "segments").iterdir()] == [tmp_path / A]


def test_a_bucket_that_does_not_exist_is_no_outage(bucket, tmp_path):
    with pytest.raises(ShotsiftError, match="no-such-bucket") as raised:
        BucketStore("s3://no-such-bucket/x", FolderStore(tmp_path)).listing("segments")
    assert type(raised.value) is ShotsiftError


@pytest.mark.parametrize(
    ("status", "code", "kind"),
    [
        (400, "RequestTimeout", OutageError),
        (400, "IncompleteBody", OutageError),
        (409, "OperationAborted", OutageError),
        (400, "InvalidArgument", ShotsiftError),
        (403, "AccessDenied", ShotsiftError),
    ],
)
def test_only_a_lasting_refusal_stops_a_service(
    bucket, tmp_path, monkeypatch, caplog, status, code, kind
):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.answer(200, "<ListBucketResult></ListBucketResult>")

        def do_PUT(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.answer(status, f"<Error><Code>{code}</Code></Error>")

        do_POST = do_DELETE = do_PUT

        def answer(self, number, text):
            self.send_response(number)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text.encode())

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        in_background(lambda: server.serve_forever(0.01))
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        store = BucketStore(bucket, FolderStore(tmp_path))
        with pytest.raises(ShotsiftError, match=code) as raised:
            store.put(B, b"b")
        with caplog.at_level(logging.WARNING):
            store.delete([B])
        server.shutdown()
    assert type(raised.value) is kind
    assert "cannot be deleted" in caplog.text and code in caplog.text
