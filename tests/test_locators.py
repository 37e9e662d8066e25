"""Routine work opens only the segments that it needs, and gives what asking them all would."""

import random
from dataclasses import replace
from functools import reduce
from operator import or_

import numpy as np
import pytest
from filling import BANK, HARMS, command, flip_in, found, snapshot_of
from scores import engine, registration, scored, seal
from tiny_thresholds import tiny_thresholds  # noqa: F401

from shotsift.app.querying import make_engine
from shotsift.app.recovery import rebuild
from shotsift.app.status import read_status
from shotsift.app.storage import open_index
from shotsift.client.requests import search_request
from shotsift.core.errors import BadInputError
from shotsift.core.records import bank_key
from shotsift.index.locators import Locators, entries_of, shot_key
from shotsift.index.strings import pack_strings
from shotsift.index.table import ShotTable
from shotsift.indexer import locating, settling
from shotsift.indexer.merging import merge
from shotsift.indexer.service import Indexer
from shotsift.indexer.tiers import next_merge
from shotsift.ingest.snapshots import lasting_snapshot
from shotsift.v1.query_pb2 import ShotRef
from shotsift.v1.storage_pb2 import SegmentManifest

NAMES = "abcdefgh"


def shots(name, numbers=(1, 2)):
    values = {n: [(ord(name) - ord("a")) / 10 + n / 100] for n in numbers}
    return [scored(n, (BANK, values[n]), source=name, channel=name) for n in numbers]


def fill(settings):
    """Gives a segment for each source, named by its place in NAMES."""
    with open_index(settings, create=True) as index:
        (indexer := Indexer(index, segment_shots=2)).register(registration(BANK))
        for name in NAMES:
            indexer.store(shots(name))
        assert not index.snapshot().sealed.lookup.uncovered


def source_of(index, shot_id):
    segment, row = index.read(lambda snapshot: snapshot.find(ShotRef(shot_id=shot_id)))
    return segment.table.facts(row)[1]


def test_routine_work_opens_only_its_own_segments(settings):
    def opened():
        return "".join(NAMES[int(n) - 1] for n in sorted(index.snapshot().sealed.segments.opened))

    fill(settings)
    with open_index(settings) as index:
        assert read_status(settings, index, dict, brief=True).shots == 16
        assert (next_merge(index.snapshot(), 2), opened()) == ([], "")
        assert (source_of(index, "b2"), opened()) == ("b", "b")
        hits = (
            make_engine(settings, index, long_running=False)
            .search(search_request("cat", channels="d"))
            .hits
        )
        assert ([hit.shot_id for hit in hits], opened()) == (["d2", "d1"], "bd")
        Indexer(index).forget_files([b"/video/e.mp4"])
        assert (index.snapshot().shots, opened()) == (14, "bd")


def test_a_segmenter_counts_shots_after_their_files_are_merged_away(settings):
    with open_index(settings, create=True) as index, open_index(settings) as segmenter:
        (indexer := Indexer(index, segment_shots=4)).register(registration(BANK))
        for one, other in "ab", "cd", "ef":
            indexer.store([*shots(one), *shots(other)])
        indexer.forget_files([b"/video/d.mp4"])
        lasting, now = lasting_snapshot(segmenter), index.snapshot()
        assert merge(index, now, now.sealed.segments.names)
        assert [lasting.shots_by_source[name] for name in "abcdef"] == [2, 2, 2, 0, 2, 2]


def test_a_segmenter_counts_shots_without_seeing_the_locators(in_redis, tmp_path, monkeypatch):
    monkeypatch.setattr(settling, "LEAST_RECORDS", 100)
    fill(in_redis)
    with open_index(replace(in_redis, data=tmp_path / "elsewhere")) as blind:
        assert blind.snapshot().sealed.locators.every
        assert [lasting_snapshot(blind).shots_by_source[name] for name in "ahz"] == [2, 2, 0]


@pytest.mark.parametrize("array", ["key_hashes", "key_rows"])
def test_a_segmenter_meets_no_damage_in_a_locator_later(settings, array):
    fill(settings)
    for name in snapshot_of(settings).sealed.locators.every:
        flip_in(settings.data / name, array)
    with open_index(settings) as segmenter:
        assert lasting_snapshot(segmenter).shots_by_source["a"] == 2


def test_shot_ids_share_a_key_and_are_still_told_apart(settings):
    assert shot_key("0a1f-1500") == shot_key("0a1f-0-r0123abcd") != shot_key("0a1e-1500")
    fill(settings)
    with open_index(settings) as index:
        (twin,), (other,) = shots("x", [1]), shots("y", [1])
        twin.shot.shot_id, other.shot.shot_id = "a1", "b7"
        for messages in [twin, other], shots("z"):
            Indexer(index, segment_shots=2).store(messages)
        assert (source_of(index, "b7"), source_of(index, "b1")) == ("y", "b")
        with pytest.raises(BadInputError, match="2 sources"):
            source_of(index, "a1")


def test_a_garbled_id_of_format_2_does_not_stop_a_locator():
    table = ShotTable({"a": 2}, pack_strings("ids", [b"a1", b"\xe12"]))
    assert shot_key("a1") in entries_of(SegmentManifest(), table)[:, 0]


def test_merged_segments_are_found_and_leave_the_locators(settings):
    fill(settings)
    with open_index(settings) as index:
        old = index.snapshot()
        names = old.sealed.segments.names
        assert merge(index, old, names[:6])
        assert [source_of(index, f"{name}2") for name in NAMES] == [*NAMES]
        sealed = index.snapshot().sealed
        locating.write_locator(index, sealed, locating.Work([], [*sealed.locators.every]))
        # Another writer has changed the locators since this one began.
        locating.write_locator(
            index, replace(sealed, locators=Locators({})), locating.Work(names[:1], [])
        )
        assert [source_of(index, f"{name}1") for name in NAMES] == [*NAMES]
        assert [len(each.tables) for each in index.snapshot().sealed.locators.every.values()] == [2]
        assert set(index.files.listing("segments")) == index.snapshot().files


@pytest.mark.parametrize(
    ("harm", "mend"), [("zeroed", ("verify", "--repair")), ("deleted", ("compact",))]
)
def test_a_damaged_locator_loses_nothing(settings, harm, mend):
    fill(settings)
    whole, locators = found(settings), snapshot_of(settings).sealed.locators.every
    for name in locators:
        HARMS[harm](settings.data / name)
    with open_index(settings) as index:
        assert [source_of(index, f"{name}2") for name in NAMES] == [*NAMES]
        assert index.snapshot().damaged.keys() == locators.keys()
    command(settings, *mend)
    assert command(settings, "verify") == 0 and found(settings) == pytest.approx(whole, abs=0.01)


@pytest.mark.parametrize("task", ["load", "warm_up", "rebuild"])
def test_shots_are_counted_past_a_lost_locator(settings, task):
    fill(settings)
    with open_index(settings) as index:
        (indexer := Indexer(index)).store(shots("z"))
        indexer.checkpoint()
        for name in index.snapshot().sealed.locators.every:
            HARMS["deleted"](settings.data / name)
    if task == "rebuild":
        assert rebuild(settings) == 18
    else:
        with open_index(settings) as index:
            getattr(engine(index), task)()
    assert not snapshot_of(settings).sealed.locators.sound


@pytest.mark.parametrize("seed", range(2))
def test_the_running_range_follows_removals(settings, seed):
    draw, left = random.Random(seed), [f"s{number}x" for number in range(14)]
    with open_index(settings, create=True) as index:
        (indexer := Indexer(index)).register(registration(BANK))
        for step in range(5):
            some = draw.sample(left, 8)
            indexer.store([scored(step + 1, (BANK, [draw.random()]), source=i) for i in some])
            if step < 4:
                seal(index)
        while len(left) > 2:
            indexer.remove(lambda now, name=left.pop(): {name} & {*now.sources})  # noqa: B008
            now, key = index.snapshot(), bank_key(BANK)
            true, running = reduce(or_, (s.ranges[key] for s in now.segments)), now.ranges[key]
            assert running.shots == true.shots == now.shots
            for part in "minimum", "maximum", "total":
                np.testing.assert_allclose(getattr(running, part), getattr(true, part))
