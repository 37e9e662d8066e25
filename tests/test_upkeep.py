"""Compaction, backups, and catalogs that lose things."""

import itertools
import os
import resource
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import redis
from clips import clip
from deployment import WEIGHTLESS, assert_same_index, eventually
from filling import BANK, back_up, fill, found
from scores import bank, registration, scored, scores_of, scratch_index

from shotsift.app import recovery
from shotsift.app.storage import open_index
from shotsift.bus.interface import Position
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.index.checkpoints import CatalogLostError
from shotsift.index.shards import Shards
from shotsift.indexer.offsets import CatalogOffsets
from shotsift.indexer.service import Indexer
from shotsift.indexer.sources import replaced_sources
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.v1.records_pb2 import Location


def test_small_segments_are_compacted(settings):
    fill(settings, "abcd", shots=8)
    with open_index(settings) as index:
        assert len(index.snapshot().sealed.segments) == 4
        Indexer(index).remove(lambda _: {"b", "c", "d"})
        Indexer(index, segment_shots=8).compact()
        assert [segment.table.size for segment in index.snapshot().segments] == [8]
        assert index.files.listing("segments").keys() == index.snapshot().files
    assert found(settings) == pytest.approx({f"a{n + 1}": n / 7 for n in range(8)}, abs=0.03)


def test_housekeeping_merges_segments_that_were_sealed_small(settings):
    fill(settings, shots=12)
    with open_index(settings) as index:
        Housekeeping(replace(settings, segment_shots=24), index, set)()
        eventually(lambda: [segment.table.size for segment in index.snapshot().segments] == [24])


def test_a_replay_does_not_bring_a_removed_source_back(settings):
    fill(settings, seen_micros=5)
    with open_index(settings) as index:
        Indexer(index).remove(lambda _: {"a"})
        removed_at = index.snapshot().removed["a"]
    fill(settings, seen_micros=5)
    assert len(found(settings)) == 10
    fill(settings, seen_micros=removed_at + 1)
    assert len(found(settings)) == 20


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_the_latest_news_about_a_path_wins_in_any_order(order):
    here = {"locations": [Location(path=b"/tv/now.ts")], "total_shots": 1}
    news = [
        scored(1, (BANK, [0]), source="old", seen_micros=1, **here),
        scored(1, (BANK, [1]), source="new", seen_micros=2, channel="Wrong", **here),
        scored(1, (BANK, [1]), source="new", seen_micros=3, channel="Right", **here),
    ]
    with scratch_index() as index:
        Indexer(index).register(registration(BANK))
        for number in order * 2:
            Indexer(index).store([news[number]])
        assert replaced_sources(index.snapshot()) == {"old"}
        assert index.snapshot().sources["new"].channel == "Right"


def test_files_left_by_a_crash_are_swept_once_they_are_old(settings):
    fill(settings)
    before, folder = found(settings), settings.data / "segments"
    stale, fresh = (folder / f"{letter * 32}.safetensors" for letter in "ab")
    stale.touch()
    for path in folder.iterdir():
        os.utime(path, (0, 0))
    fresh.touch()
    with open_index(settings) as index:
        Indexer(index).checkpoint()
    assert (stale.exists(), fresh.exists()) == (False, True)
    assert found(settings) == before


def test_redis_holds_no_sealed_scores(in_redis):
    wide = bank("wide", *map(str, range(4000)))
    client, sizes = redis.Redis.from_url(in_redis.redis), []
    with open_index(in_redis) as index:
        indexer = Indexer(index, segment_shots=100)
        indexer.register(registration(wide))
        for first in range(0, 2000, 100):
            indexer.store([scored(first + n + 1, (wide, np.full(4000, n))) for n in range(100)])
            sizes.append(sum(map(len, client.hvals(f"{in_redis.namespace}:catalog"))))
    assert (sizes[-1] - sizes[0]) / 19 < 1000


def test_an_evicted_catalog_is_an_error_until_it_is_rebuilt(in_redis):
    fill(in_redis, shots=8)
    before = found(in_redis)
    with open_index(in_redis) as running:
        running.snapshot()
        redis.Redis.from_url(in_redis.redis).delete(f"{in_redis.namespace}:catalog")
        for use in (running.snapshot, lambda: found(in_redis), lambda: fill(in_redis)):
            with pytest.raises(CatalogLostError, match="shotsift rebuild"):
                use()
        assert recovery.rebuild(in_redis) == 16
        assert scores_of(running, "cat") == before


def test_a_writer_with_another_folder_is_refused(in_redis, tmp_path):
    fill(in_redis)
    with pytest.raises(ShotsiftError, match="same --data folder"):
        fill(replace(in_redis, data=tmp_path / "elsewhere"), "c")


def test_a_backup_moves_between_the_modes(settings, in_redis, bucket, tmp_path):
    backup = tmp_path / "backup"
    fill(settings, "abc")
    back_up(settings, backup)
    with open_index(settings) as index:
        Indexer(index).remove(lambda _: {"c"})
    back_up(settings, backup)

    cluster = replace(in_redis, bucket=bucket, data=tmp_path / "other machine")
    assert recovery.restore(cluster, backup) == 20
    assert_same_index(cluster, settings)
    with pytest.raises(BadInputError, match="already there"):
        recovery.restore(cluster, backup)

    fill(cluster, "d")
    back_up(cluster, backup)
    laptop = replace(settings, data=tmp_path / "laptop")
    assert recovery.restore(laptop, backup) == 30
    assert found(laptop) == found(cluster)


def test_a_restore_never_replaces_newer_segments(in_redis, tmp_path):
    fill(in_redis, "a", shots=8)
    for _ in range(3):
        back_up(in_redis, tmp_path / "backup")
    fill(in_redis, "b", shots=8)
    redis.Redis.from_url(in_redis.redis).delete(f"{in_redis.namespace}:catalog")
    with pytest.raises(BadInputError, match="newer than the backup"):
        recovery.restore(in_redis, tmp_path / "backup")
    assert recovery.rebuild(in_redis) == 16


def test_an_idle_indexer_does_not_stand_in_the_way_of_a_restore(settings, in_redis, tmp_path):
    fill(settings)
    back_up(settings, tmp_path / "backup")
    with open_index(in_redis) as idle:
        offsets = CatalogOffsets(Shards(idle))
        assert offsets.advance(offsets.read()[0], {0: Position(0)})
        assert recovery.restore(in_redis, tmp_path / "backup") == 20
        assert scores_of(idle, "cat") == found(settings)


def test_a_bucket_is_never_shared_with_a_local_catalog(settings):
    with pytest.raises(BadInputError, match="needs Redis"):
        found(replace(settings, bucket="s3://any"))


def test_a_backup_never_overwrites_another_index(settings, tmp_path):
    other = replace(settings, data=tmp_path / "other")
    fill(settings), fill(other, "c")
    back_up(settings, tmp_path / "backup")
    with pytest.raises(ShotsiftError, match="another index"):
        back_up(other, tmp_path / "backup")
    with pytest.raises(BadInputError, match="holds no backup"):
        recovery.restore(other, tmp_path)


def test_a_disk_that_takes_no_more_stops_indexing_and_the_index_stays_whole(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", " ".join(["red green blue"] * 30))
    command = [*WEIGHTLESS, "index", str(video)]
    full = subprocess.run(
        command,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, 2**20)),
        capture_output=True,
        text=True,
    )
    assert full.returncode == 1
    assert full.stderr.startswith(f"error: {settings.data}") and full.stderr.count("\n") == 1
    assert len(found(settings)) < 90
    subprocess.run(command, check=True)
    subprocess.run([*command, "--data", tmp_path / "roomy"], check=True)
    assert_same_index(settings, replace(settings, data=tmp_path / "roomy"))
