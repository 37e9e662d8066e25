"""Files that are renamed, replaced, repeated or corrected end as they do in one shard."""

import shutil
import threading
from dataclasses import replace
from functools import partial

import pytest
from clips import ColourScorer, clip
from sharded import (
    CHANNELS,
    afresh,
    contents,
    fill_channels,
    indexing,
    killed_after,
    shot,
    snapshots_of,
    sources_by_shard,
)

from shotsift.app.one_process import LocalServices
from shotsift.app.spreading import spread
from shotsift.app.storage import open_shards
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key
from shotsift.index import manifests
from shotsift.indexer import settling
from shotsift.indexer.service import Indexer
from shotsift.indexer.sharded import ShardedIndexer
from shotsift.indexer.sources import replaced_sources
from shotsift.ingest.all_shards import snapshot_of_all, snapshot_on
from shotsift.ingest.batch import Batch
from shotsift.ingest.files import Ingest
from shotsift.ingest.text import TextPasses
from shotsift.v1.pipeline_pb2 import ShotScores
from shotsift.v1.records_pb2 import Caption

ONE, TWO, THREE = CHANNELS


def take_in(settings, *paths, **batch):
    """Returns how many frames were scored."""
    scorer, cores, stopping = ColourScorer(), CoreBudget(1), threading.Event()
    services = LocalServices(settings, scorer, 1, pytest.fail)
    with open_shards(settings) as read, open_shards(settings) as written:
        snapshot, banks = (
            partial(snapshot_of_all, read),
            {*map(bank_key, scorer.registration.banks)},
        )
        text = TextPasses(settings, {}, snapshot, cores, pytest.fail)
        rest = pytest.fail, pytest.fail, read.home.files, services.lifecycle, text

        def intake(output):
            ingest = Ingest(settings, output, snapshot, banks, cores, *rest)
            ingest.files(Batch(paths, **batch), stopping)

        services.run(intake, ShardedIndexer(written, 4), lambda *_: None)
        for index in written:
            Indexer(index).remove(replaced_sources)
    return scorer.frames


def summary(settings):
    sources, shots = contents(snapshots_of(settings))
    return (
        [
            (s.source_id, s.channel, s.total_shots, sorted(at.path for at in s.locations))
            for s in sources
        ],
        [(key, each.shot_id, thumbnail, sorted(layers)) for key, each, thumbnail, layers in shots],
    )


def test_every_change_to_files_ends_as_in_one_shard(in_redis, tmp_path):
    single, spread_out = in_redis, afresh(in_redis)
    spread(spread_out, 3)

    def both(*paths, sources, is_scored=False, **batch):
        frames = [take_in(settings, *paths, **batch) for settings in (single, spread_out)]
        assert summary(spread_out) == summary(single)
        assert len(summary(single)[0]) == sources
        assert frames[0] == frames[1] and bool(frames[0]) == is_scored

    path = clip(tmp_path / "news.mp4", "red green")
    both(path, sources=1, is_scored=True)
    for channel in *CHANNELS, "":  # The last is indexed again with no channel given.
        both(path, channel=channel, sources=1)
    both(path := path.rename(tmp_path / "renamed.mp4"), sources=1)
    both(repeat := shutil.copy(path, tmp_path / "repeat.mp4"), channel=ONE, sources=2)
    both(repeat, channel=THREE, sources=1)  # It is one airing with the first.
    both(clip(repeat, "blue", seed=1), channel=TWO, sources=2, is_scored=True)
    both(clip(path, "green", seed=2), channel=ONE, sources=2, is_scored=True)

    copies = [tmp_path / f"{channel}.mp4" for channel in CHANNELS[:2]]
    shutil.copy(clip(copies[0], "blue red", seed=3), copies[1])
    both(*copies, name_pattern="{channel}.mp4", sources=4, is_scored=True)


def file_shot(number, channel, seen=1, **fields):
    return shot("a", number, channel, fingerprint="f", seen_micros=seen, **fields)


def correction(channel, seen):
    return ShotScores(source=file_shot(1, channel, seen, total_shots=10).source)


@pytest.mark.parametrize("commits", [1, 3, 4])
def test_a_correction_that_is_killed_loses_and_doubles_nothing(in_redis, commits):
    spread(in_redis, 3)
    with indexing(in_redis) as indexer:
        indexer.store([file_shot(number, TWO) for number in range(1, 11)])
        with killed_after(commits):
            indexer.store([correction(THREE, seen=2)])
    with indexing(in_redis) as indexer:
        indexer.store([correction(THREE, seen=2)])
    assert sources_by_shard(in_redis) == ["", "", "a"]
    assert [snapshot.shots for snapshot in snapshots_of(in_redis)] == [0, 0, 10]


def test_late_messages_follow_a_source_that_has_moved_or_gone(in_redis):
    spread(in_redis, 3)
    with indexing(in_redis) as indexer, open_shards(in_redis) as shards:
        indexer.store([file_shot(1, TWO), correction(THREE, seen=2), correction(ONE, seen=3)])
        indexer.store([file_shot(1, TWO, captions=[Caption(text="late")]), file_shot(2, "", 4)])
        indexer.store([correction(THREE, seen=2)])
        assert sources_by_shard(in_redis) == ["a", "", ""]
        layers = [layers for _, layers in shards.home.snapshot().shots_of("a")]
        assert ["text/captions" in each for each in layers] == [True, False]
        # It is no news to the standing queries of a shard that has had no shots.
        assert shards.home.snapshot().shots_of("a")[0][0].stored_micros == 1

        Indexer(shards.home).remove(lambda snapshot: {"a"})
        indexer.store([file_shot(3, channel) for channel in ("", *CHANNELS)])
        assert sources_by_shard(in_redis) == ["", "", ""]


def test_a_segmenter_that_cannot_see_settled_sources_takes_no_file(in_redis, tmp_path, monkeypatch):
    monkeypatch.setattr(manifests, "MOST_LISTED", 0)
    fill_channels(in_redis, shots=8)
    with open_shards(replace(in_redis, data=tmp_path / "elsewhere")) as blind:
        assert snapshot_of_all(blind).sources.at_path(b"/video/a.mp4")
        monkeypatch.setattr(settling, "LEAST_RECORDS", 2)
        with open_shards(in_redis) as shards:
            Indexer(shards.home).compact()
            assert snapshot_of_all(shards).sources.at_path(b"/video/a.mp4")
        with pytest.raises(BadInputError, match="give it the indexers' --data"):
            snapshot_of_all(blind)
        assert not snapshot_on(blind, ONE).damaged


def test_an_airing_gets_what_reaches_another_shard_after_it(in_redis):
    spread(in_redis, 3)
    repeat = correction(THREE, seen=2)
    repeat.source.source_id, repeat.source.total_shots = "a-r00000001", 2
    del repeat.source.locations[:]
    with indexing(in_redis) as indexer:
        indexer.store([file_shot(1, TWO), repeat])
        indexer.store([file_shot(2, TWO, total_shots=2)])
        indexer.store([file_shot(1, TWO, captions=[Caption(text="late")])])
    shots = snapshots_of(in_redis)[2].shots_of("a-r00000001")
    assert ["text/captions" in layers for _, layers in shots] == [True, False]
    assert shots[0][0].shot_id.startswith("a1-r")
