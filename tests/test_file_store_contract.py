import time

import pytest

from shotsift.core.errors import ShotsiftError
from shotsift.index.bucket_store import BucketStore
from shotsift.index.file_store import FolderStore, MissingFileError


@pytest.fixture(params=["folder", "bucket"])
def store(request, tmp_path):
    if request.param == "folder":
        return FolderStore(tmp_path / "files")
    return BucketStore(request.getfixturevalue("bucket"), tmp_path / "cache")


def test_files_come_back_and_go_away(store):
    assert store.listing("segments") == {}
    contents = {"segments/a": bytes(range(256)) * 40_000, "segments/b": b"", "other/c": b"c"}
    for name, content in contents.items():
        store.put(name, content)
    assert {name: store.local_path(name).read_bytes() for name in contents} == contents
    now = pytest.approx(time.time(), abs=120)
    assert store.listing("segments") == {"segments/a": now, "segments/b": now}

    store.prune_cache(set())
    store.delete(["segments/a", "segments/never"])
    assert store.local_path("segments/b").exists()
    with pytest.raises(MissingFileError):
        store.local_path("segments/a")


def test_the_cache_keeps_only_files_in_use(bucket, tmp_path):
    store = BucketStore(bucket, tmp_path)
    for name in ("segments/a", "segments/b"):
        store.put(name, b"x")
        store.local_path(name)
    store.prune_cache({"segments/a"})
    assert [path.name for path in (tmp_path / "segments").iterdir()] == ["a"]


def test_a_bucket_that_does_not_exist_is_no_outage(bucket, tmp_path):
    with pytest.raises(ShotsiftError, match="no-such-bucket") as raised:
        BucketStore("s3://no-such-bucket/x", tmp_path).listing("segments")
    assert type(raised.value) is ShotsiftError
