"""`shotsift spread`, and the commands that keep a spread index."""

import shutil
import time
from collections import Counter
from contextlib import suppress
from datetime import timedelta
from functools import reduce
from operator import or_

import hypothesis
import numpy as np
import pytest
import redis
from filling import command, flip
from hypothesis import strategies as st
from scores import bank, scored
from sharded import (
    BANK,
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
from test_guide import DAY, SIX, guide, list_guide, load, programme
from test_released import migrate, old  # noqa: F401

from shotsift.app.spreading import spread
from shotsift.app.storage import open_files, open_index, open_shards
from shotsift.core.errors import DiskFullError
from shotsift.core.records import bank_key
from shotsift.core.sharding import shard_of
from shotsift.footage.record.frames import KeptFrames
from shotsift.index.fence import WrongShardError
from shotsift.index.guide_edits import expire_listings
from shotsift.index.shards import SpreadingError
from shotsift.indexer import settling
from shotsift.indexer.following import follow
from shotsift.indexer.service import Indexer
from shotsift.maintenance.shared_upkeep import ShardUpkeep, clean_footage, expire_guide
from shotsift.maintenance.spreading import steps
from shotsift.v1.query_pb2 import SavedQuery
from shotsift.v1.records_pb2 import Caption
from shotsift.v1.storage_pb2 import RetentionPolicy


def killed_at(commits, settings, count, look=lambda: None):
    with killed_after(commits, look):
        spread(settings, count)


def whole_range(snapshots):
    return reduce(or_, (s.ranges[bank_key(BANK)] for s in snapshots if s.ranges))


def lose(settings, shard, *, files=False):
    with redis.Redis.from_url(settings.redis) as client:
        assert client.delete(f"{settings.namespace}:catalog" + (f":{shard}" if shard else ""))
    if files:
        shutil.rmtree(folder_of(settings, shard))


def folder_of(settings, shard):
    return settings.data / "cluster" / settings.namespace / "shards" / str(shard)


@pytest.fixture
def three(in_redis):
    spread(in_redis, 3)
    fill_channels(in_redis)
    return in_redis


def test_the_hash_is_even_and_moves_sources_only_to_new_shards():
    names = [f"channel {number}" for number in range(2000)]
    few, more = ([shard_of(name, "", count) for name in names] for count in (4, 7))
    assert all(420 < count < 580 for count in Counter(few).values())
    assert all(new == was or new >= 4 for was, new in zip(few, more, strict=True))
    assert (
        shard_of("STRASSE", "x", 99) == shard_of("Straße", "y", 99) == shard_of("", "strasse", 99)
    )
    # Stored indexes depend on these.
    assert few[:12] == [1, 0, 3, 0, 3, 0, 0, 0, 2, 1, 3, 3]


@hypothesis.settings(max_examples=4, suppress_health_check=list(hypothesis.HealthCheck))
@hypothesis.given(st.randoms(use_true_random=True), st.integers(1, 3), st.integers(1, 2))
def test_spreading_keeps_everything_once_wherever_it_is_killed(
    in_redis, monkeypatch, rng, first, added
):
    monkeypatch.setattr(settling, "LEAST_RECORDS", 3)
    settings, count = afresh(in_redis), first + added
    spread(settings, first)
    messages = []
    for name in "abcdefghij":
        fields = {"source": name, "channel": rng.choice(["", name]), "fingerprint": name * 2}
        for number in range(1, rng.randint(2, 5)):
            pair, frames = (BANK, [rng.random(), rng.random()]), [[number, rng.randrange(9), 1]]
            messages.append(scored(number, pair, embedding=frames, **fields))
            if rng.random() < 0.5:
                words = [Caption(text=f"{name} {number}", end_seconds=number)]
                messages.append(scored(number, captions=words, **fields))
    rng.shuffle(messages)
    with indexing(settings, segment_shots=rng.choice([5, 9])) as indexer:
        for start in range(0, len(messages), 9):
            indexer.store(messages[start : start + 9])
    with open_shards(settings) as shards:
        for index in shards:
            Indexer(index).remove(lambda snapshot: {"a"} & {*snapshot.sources})
        before = shards.snapshots()
        expected, running = contents(before), whole_range(before)

        seen = [before]

        def search():
            with suppress(SpreadingError):
                if [*map(id, now := shards.snapshots())] != [*map(id, seen[-1])]:
                    seen.append(now)
                    assert contents(now) == expected

        killed_at(rng.randrange(16), settings, count, search)
        # With the old count, it undoes the first run.
        killed_at(rng.randrange(16), settings, rng.choice([count, shards.count()]), search)
        killed_at(10**6, settings, count, search)
        after = [index.snapshot() for index in shards.settled()]

    assert len(after) == count and contents(after) == expected
    assert not any(snapshot.sealed.marked for snapshot in after)
    assert all(snapshot.banks == before[0].banks for snapshot in after)
    joined = whole_range(after)
    assert (*joined.minimum, *joined.maximum) == (*running.minimum, *running.maximum)
    assert joined.shots == running.shots
    np.testing.assert_allclose(joined.total, running.total, rtol=1e-14)


def test_writers_wait_for_a_spread_and_cannot_miss_it(in_redis, capsys):
    fill_channels(in_redis)
    with open_index(in_redis) as asleep:
        killed_at(3, in_redis, 3)
        with pytest.raises(SpreadingError):
            Indexer(asleep).store([shot("a", 11, CHANNELS[0])])
        assert command(in_redis, "remove", "--channel", CHANNELS[1]) == 1
        assert command(in_redis, "spread", 3) == 0
        with pytest.raises(WrongShardError):
            Indexer(asleep).store([shot("b", 11, CHANNELS[1])])
    assert sources_by_shard(in_redis) == ["a", "b", "c"]
    assert capsys.readouterr().out.split()[-6:] == ["1", "1", "10", "2", "1", "10"]


def test_a_damaged_file_undoes_the_spread(in_redis, capsys):
    fill_channels(in_redis)
    manifest = max(snapshots_of(in_redis)[0].sealed.manifests.items())[1]
    flip(open_files(in_redis).local_path(manifest.layers[0].file))
    assert command(in_redis, "spread", 3) == 1
    assert "the spread is undone" in capsys.readouterr().err
    assert not [*folder_of(in_redis, 1).glob("*/*")]
    assert command(in_redis, "verify", "--repair", "--no-backup") == 0
    assert command(in_redis, "spread", 3) == 0


def test_a_segment_that_is_set_aside_at_the_last_moment_undoes_the_spread(in_redis, monkeypatch):
    fill_channels(in_redis)
    manifest = max(snapshots_of(in_redis)[0].sealed.manifests.items())[1]
    with open_index(in_redis) as index:  # As a migration may find damage.
        harm = {manifest.layers[0].file: "it is garbled"}
        monkeypatch.setattr(Indexer, "migrate", lambda _: index.set_aside(harm))
        assert command(in_redis, "spread", 3) == 1
    assert sources_by_shard(in_redis) == ["abc"]


@pytest.mark.parametrize("shard", [0, 1])
def test_damage_that_is_found_in_the_switch_can_be_repaired(in_redis, monkeypatch, capsys, shard):
    def switch(shares, count):
        if shares.shard == shard and harmed:
            for name in harmed.pop():
                shares.index.files.local_path(name).unlink()
            shares.index.unload()
            shares = steps.Shares(shares.index, shard, count)
        original(shares, count)

    spread(in_redis, 2)
    with indexing(in_redis, segment_shots=4) as indexer:
        for name in "abcdefgh":
            indexer.store([shot(name, 1, name), shot(name, 2, name)])
    assert command(in_redis, "backup", in_redis.data.parent / "backup") == 0
    expected = contents(before := snapshots_of(in_redis))
    harmed = [[manifest.layers[0].file for manifest in before[shard].sealed.manifests.values()]]
    original = steps._switch
    monkeypatch.setattr(steps, "_switch", switch)
    assert command(in_redis, "spread", 4) == 1
    assert ("the spread is undone", "run shotsift verify --repair")[
        shard
    ] in capsys.readouterr().err
    assert command(in_redis, "verify", "--repair") == 0
    assert command(in_redis, "spread", 4) == 0
    assert contents(snapshots_of(in_redis)) == expected


def test_a_full_disk_undoes_the_spread(in_redis, monkeypatch):
    def fill_up(*_):
        raise DiskFullError("no space left")

    fill_channels(in_redis)
    monkeypatch.setattr(steps, "copy_records", fill_up)
    assert command(in_redis, "spread", 3) == 1
    assert not [*folder_of(in_redis, 1).glob("*/*")]
    assert command(in_redis, "remove", "/video/b.mp4") == 0


def test_what_cannot_be_done_is_refused(three, settings, tmp_path, capsys):
    assert command(three, "backup", tmp_path / "backup") == 0
    for place, arguments, cause in [
        (three, ["spread", 2], "shards can only be added"),
        (three, ["spread", 129], "1 to 128 shards"),
        (settings, ["spread", 2], "shards need Redis"),
        (three, ["index", tmp_path], "an index of one shard, and this one has 3"),
        (three, ["serve"], "an index of one shard, and this one has 3"),
        (settings, ["restore", tmp_path / "backup"], "3 shards, which need Redis"),
        (three, ["restore", tmp_path / "backup"], "an index is already there"),
    ]:
        assert command(place, *arguments) == 1
        assert cause in capsys.readouterr().err


def test_an_index_of_one_process_is_spread_through_a_backup(settings, in_redis, tmp_path):
    fill_channels(settings)
    assert command(settings, "backup", tmp_path / "backup") == 0
    assert command(in_redis, "restore", tmp_path / "backup") == 0
    assert command(in_redis, "spread", 3) == 0
    assert contents(snapshots_of(in_redis)) == contents(snapshots_of(settings))


def test_backups_have_every_shard(three, tmp_path, capsys):
    folder, first = tmp_path / "backup", contents(snapshots_of(three))
    for _ in range(2):
        assert command(three, "backup", folder) == 0
    assert command(three, "remove", "--channel", CHANNELS[2]) == 0
    assert command(three, "backup", folder) == 0
    capsys.readouterr()
    assert command(three, "backup", folder, "--list") == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    assert [(row[0], *row[-2:]) for row in rows] == [("2", "2", "20"), ("1", "3", "30")]

    assert command(other := afresh(three), "restore", folder, "--generation", 1) == 0
    assert contents(snapshots_of(other)) == first

    lose(three, 1, files=True)
    assert command(three, "compact") == 1
    assert "neither a catalog nor a checkpoint" in capsys.readouterr().err
    assert command(three, "restore", folder) == 0
    assert sources_by_shard(three) == ["a", "b", ""]

    assert command(three, "backup", folder, "--backup-days", 0) == 0
    assert not [*folder.glob("*/shards/2/*/segments/*")]


def test_a_shard_is_verified_repaired_and_rebuilt(three, tmp_path, capsys):
    assert command(three, "backup", tmp_path / "backup") == 0
    expected = contents(snapshots_of(three))
    flip(damaged := min(folder_of(three, 2).glob("segments/*")))
    assert command(three, "verify") == 1
    assert f"shards/2/segments/{damaged.name}" in capsys.readouterr().out
    lose(three, 1)
    assert command(three, "verify", "--repair", "--backup", tmp_path / "backup") == 0
    for shard in 0, 2:
        lose(three, shard)
    assert command(three, "rebuild") == 0
    assert "holds 30 shots" in capsys.readouterr().err
    assert contents(snapshots_of(three)) == expected


def test_removal_and_retention_reach_every_shard(three):
    assert command(three, "remove", "/video") == 1  # It would empty the index.
    assert command(three, "remove", "/video/b.mp4") == 0
    assert sources_by_shard(three) == ["a", "", "c"]
    expire = "remove", "--expired", "--yes", "--keep-channel-days"
    assert command(three, *expire, "mistyped=1") == 1
    assert command(three, *expire, f"{CHANNELS[2]}=1") == 0
    assert sources_by_shard(three) == ["a", "", ""]
    assert command(three, "compact") == 0


def test_footage_stays_while_any_shard_has_its_source(in_redis, monkeypatch):
    kept, removed = "0" * 20, "1" * 20
    with indexing(in_redis) as indexer:
        indexer.store([shot(kept, 1, CHANNELS[1]), shot(removed, 1, CHANNELS[2])])
    frames = KeptFrames(open_files(in_redis))
    for source_id in kept, removed:
        frames.put(source_id, 1, [b"jpeg"])
    spread(in_redis, 3)
    assert command(in_redis, "remove", "--channel", CHANNELS[2]) == 0
    assert not frames.get(removed, 1)
    later = time.time() + 30 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    with open_shards(in_redis) as shards:
        clean_footage(shards)
    assert command(in_redis, "remove", "--channel", CHANNELS[0]) == 1
    assert frames.get(kept, 1)


def test_the_guide_keeps_what_any_shard_needs(in_redis):
    spread(in_redis, 3)
    fill_channels(in_redis, shots=1, aired_at=SIX + timedelta(days=3))
    days = (programme(day * DAY, day * DAY + 9, "News", CHANNELS[2]) for day in range(10))
    policy, now = RetentionPolicy(days=2), SIX.timestamp() + 10 * DAY
    with open_shards(in_redis) as shards:
        load(shards.home, guide(*days))
        expire_listings(shards.home, policy, now)
        expire_guide(shards, policy, now)
        assert [list_guide(each).channels[0].programmes for each in shards.snapshots()] == [7] * 3


def test_shards_follow_the_home_shard(three):
    added = bank("studio", "desk")
    with open_shards(three) as shards:
        Indexer(shards.home).add_bank(added, {"vectors": np.ones((1, 3), np.float32)})
        with shards.home.edit() as edit:
            edit.put("query", "cats", SavedQuery(name="cats").SerializeToString())
        ShardUpkeep(three, shards, set)({1})
        assert [len(each.added_banks) for each in shards.snapshots()] == [1, 1, 0]
        assert shards[1].checked_path(added.file) and "cats" in shards[1].snapshot().queries
        unchanged = shards[1].snapshot()
        follow(shards.home, shards[1])
        assert shards[1].snapshot() is unchanged

        for name in "studio", "animals":
            assert command(three, "banks", "remove", name) == 0
        assert not any(each.banks or each.ranges for each in shards.snapshots())
        assert added.file not in shards[1].files.listing("segments")


@pytest.mark.parametrize("old", ["cluster"], indirect=True)
def test_a_format_2_index_is_spread(old):  # noqa: F811
    copy = old.elsewhere()
    assert command(copy, "restore", old.backup) == 0
    migrate(copy)
    spread(old.settings, 4)
    snapshots = snapshots_of(old.settings)
    assert contents(snapshots) == contents(snapshots_of(copy))
    assert sum(snapshot.shots > 0 for snapshot in snapshots) > 1
    assert snapshots[3].queries == snapshots_of(copy)[0].queries != {}
