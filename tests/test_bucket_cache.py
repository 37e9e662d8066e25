"""The size limit on the local copies of a bucket's files."""

import gc
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from filling import fill, found
from scores import scores_of

from shotsift.app.storage import open_index
from shotsift.index.files import MappedArrays, check_file, copy_file, write_arrays
from shotsift.storage import bucket_store, cache
from shotsift.storage.bucket_store import BucketStore
from shotsift.storage.cache import CacheLimit
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FolderStore

SIZE = 10_000


def store_of(bucket, root, shard="0", files=3.5):
    limit = CacheLimit(root, round(files * SIZE))
    return BucketStore(f"{bucket}/{shard}", FolderStore(root / shard), limit)


def written(store, count):
    return [write_arrays(store, {"values": np.full(SIZE, n, np.uint8)}) for n in range(count)]


def held(root):
    return {f"segments/{path.name}" for path in root.glob("*/segments/*")}


def age(root):
    """Makes every copy's last use a minute older."""
    for path in root.glob("*/segments/*"):
        os.utime(path, (path.stat().st_atime - 60, path.stat().st_mtime - 60))


def test_the_least_recently_used_copy_of_any_shard_goes_and_stays_valid(bucket, tmp_path):
    one, other = store_of(bucket, tmp_path), store_of(bucket, tmp_path, "1")
    (a, b), (c, d) = written(one, 2), written(other, 2)
    mapped = MappedArrays(one, b)
    for use in (lambda: one.local_path(a), lambda: "values" in mapped, lambda: other.local_path(c)):
        use()
        age(tmp_path)
    one.local_path(a)
    age(tmp_path)
    turn = one.cache_turn()
    other.local_path(d)
    assert held(tmp_path) == {a, c, d} and one.cache_turn() != turn
    assert set(mapped["values"]) == {1} and not mapped.has_changed()
    assert set(MappedArrays(one, b)["values"]) == {1}


def test_a_slow_download_is_not_deleted_to_make_room_for_another(tmp_path):
    def slowly():
        yield bytes(SIZE)
        age(tmp_path)
        CacheLimit(tmp_path, SIZE).make_room(SIZE)

    name = FolderStore(tmp_path / "0").add(slowly())
    assert held(tmp_path) == {name}


def test_using_a_copy_does_not_look_like_damage(bucket, tmp_path):
    store = store_of(bucket, tmp_path)
    mapped = MappedArrays(store, *written(store, 1))
    assert "values" in mapped
    store.local_path(mapped.name)
    assert not mapped.has_changed()


def test_a_reader_may_need_more_than_the_limit_for_a_while(bucket, tmp_path, monkeypatch):
    store = store_of(bucket, tmp_path, files=2.5)
    paths = [*map(store.local_path, written(store, 5))]
    assert all(path.exists() for path in paths)
    age(tmp_path)
    monkeypatch.setattr(cache.time, "monotonic", lambda now=time.monotonic: now() + 60)
    store.cache_turn()
    assert [path.exists() for path in paths] == [False] * 3 + [True] * 2


def test_without_a_limit_it_takes_half_of_the_room(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(CacheLimit, "_free_bytes", lambda _: (7 - len(held(tmp_path))) * SIZE)
    store = store_of(bucket, tmp_path, files=0)
    for name in (names := written(store, 5)):
        store.local_path(name)
        age(tmp_path)
    assert held(tmp_path) == {*names[2:]}


def test_a_large_file_is_copied_in_parts_and_a_damaged_one_is_not(bucket, tmp_path, monkeypatch):
    monkeypatch.setattr(bucket_store, "_RANGE_BYTES", 4000)
    far, near = store_of(bucket, tmp_path / "cache"), FolderStore(tmp_path / "near")
    sound, damaged = written(near, 2)
    copy_file(near, far, sound)
    assert far.local_path(sound).read_bytes() == near.read(sound)
    far.put(damaged, near.read(sound))
    for work in lambda: check_file(far, damaged), lambda: copy_file(far, near, damaged):
        with pytest.raises(DamagedFileError, match="checksum"):
            work()
    check_file(near, damaged)
    assert near.listing("segments").keys() == {sound, damaged}


def test_a_search_of_more_than_the_limit_is_whole_and_lets_go(in_redis, bucket, monkeypatch):
    fill(settings := replace(in_redis, bucket=bucket))
    expected = found(replace(settings, data=settings.data / "unlimited"))
    monkeypatch.setattr(cache, "_GRACE_SECONDS", 0)
    small = replace(settings, data=settings.data / "small", cache_gb=1e-6)
    with open_index(small) as index:
        assert scores_of(index, "cat") == expected and len(expected) == 20
        assert len([*small.data.glob("cache/*/segments/*")]) < len(index.snapshot().files)
        gc.collect()
        maps = Path("/proc/self/maps").read_text().splitlines()
    assert not [line for line in maps if str(small.data) in line and "(deleted)" in line]
