import itertools
import os
import shutil
import threading
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest
from clips import COLOURS, ColourScorer, Log, clip, encode, hits, index_files, pictures_of, status
from scores import bank

from shotsift.app.storage import open_index
from shotsift.indexer.service import Indexer
from shotsift.segmenter.spans import ShotList

LONG = " ".join(["red green blue"] * 8)


def shots(settings):
    return sorted((hit.shot_id, hit.start, hit.end, hit.score) for hit in hits(settings))


def interrupt(settings, video, **batch):
    """Leaves some of the file's shots stored, and not all."""
    stored = threading.Event()
    log, calls = Log(), itertools.count()  # The first call is for the file's start.
    log.progress = lambda *_: next(calls) and stored.set()

    def on_call(frames_so_far):
        if frames_so_far >= 12:
            stored.wait()
            raise InterruptedError

    with pytest.raises(InterruptedError):
        index_files(settings, video, scorer=ColourScorer(on_call=on_call), log=log, **batch)
    (source,) = (source for source in status(settings).sources if not source.complete)
    assert 0 < source.shots < 24
    return source.shots


def test_video_becomes_ranked_shots(settings, tmp_path):
    noon = datetime(2026, 3, 4, 12, tzinfo=UTC)
    video = clip(tmp_path / "a.mp4", "red green blue", seconds=2)
    log = index_files(settings, video, channel="One", aired_at=noon)
    assert (log.outcomes, log.frames_scored, log.steps[-1]) == ({"a.mp4": "3 shots"}, 3, (6, 6))
    best = hits(settings, "green and not red")[0]
    assert (best.source, best.channel, best.start, best.end) == (str(video), "One", 2, 4)
    assert best.aired_at == noon.replace(second=2)


def test_all_frames_scores_ten_a_shot(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green", seconds=3)
    assert index_files(replace(settings, all_frames=True), video).frames_scored == 20


def test_a_long_shot_is_split(settings, tmp_path):
    index_files(replace(settings, max_shot_seconds=2), clip(tmp_path / "a.mp4", "red", seconds=5))
    assert [(start, end) for _, start, end, _ in shots(settings)] == [(0, 2), (2, 4), (4, 5)]


def test_indexing_twice_changes_nothing(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green")
    index_files(settings, video, channel="One")
    with open_index(settings) as index:
        before = index.snapshot()
        log = index_files(settings, video)
        assert index.snapshot() is before
    assert (log.outcomes, log.frames_scored) == ({"a.mp4": "already indexed"}, 0)


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv", "a.h264"])
@pytest.mark.parametrize("listed", [False, True])
def test_an_interrupted_run_resumes_mid_file(settings, tmp_path, name, listed):
    video = clip(tmp_path / name, LONG, seconds=2)
    rows = [(n * 20, n * 20 + 19) for n in range(24)]
    batch = {"shot_lists": {video: ShotList(rows, timed=False)}} if listed else {}
    undisturbed = replace(settings, data=tmp_path / "undisturbed")
    index_files(undisturbed, video, **batch)

    stored = interrupt(settings, video, **batch)
    log = index_files(settings, video, **batch)
    assert log.frames_scored == 24 - stored
    assert shots(settings) == shots(undisturbed)
    assert status(settings).sources[0].complete


def test_a_moved_file_is_relinked_without_extraction(settings, tmp_path):
    video = clip(tmp_path / "old" / "a.mp4", "red green")
    index_files(settings, video)
    before = shots(settings)
    moved = video.rename(tmp_path / "b.mp4")
    assert index_files(settings, moved).frames_scored == 0
    assert shots(settings) == before
    assert {hit.source for hit in hits(settings)} == {str(moved)}
    assert not hits(settings, folders=tmp_path / "old")


def test_a_changed_file_replaces_its_shots(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green blue")
    index_files(settings, video)
    index_files(settings, clip(video, "blue red", seed=1))
    assert [(hit.start, hit.score) for hit in hits(settings)] == [(1, 1), (0, 0)]
    assert len(status(settings).sources) == 1


def test_a_change_that_keeps_size_and_date_is_noticed(settings, tmp_path):
    video = clip(tmp_path / "a.y4m", "red green", codec="rawvideo")
    before = video.stat()
    index_files(settings, video)
    clip(video, "green red", codec="rawvideo")
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert video.stat().st_size == before.st_size
    index_files(settings, video)
    assert [hit.start for hit in hits(settings)] == [1, 0]


def test_old_shots_stay_until_the_new_ones_are_whole(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green")
    index_files(settings, video)
    video.write_bytes(b"not video any more")
    assert index_files(settings, video).errors
    assert len(hits(settings)) == 2
    assert len(hits(settings)) + interrupt(settings, clip(video, LONG)) == len(hits(settings))
    index_files(settings, clip(video, "blue", seed=2))
    assert len(hits(settings)) == 1


def test_rotated_names_need_no_extraction(settings, tmp_path):
    a, b, c = (clip(tmp_path / f"{n}.mp4", "red green", seed=n) for n in range(3))
    index_files(settings, a, b, c)
    before = {hit.shot_id: hit.source for hit in hits(settings)}
    spare = a.rename(tmp_path / "spare")
    b.rename(a), c.rename(b), spare.rename(c)
    assert index_files(settings, a, b, c).frames_scored == 0
    now_at = {str(b): str(a), str(c): str(b), str(a): str(c)}
    assert {h.shot_id: h.source for h in hits(settings)} == {
        s: now_at[p] for s, p in before.items()
    }


def test_two_files_with_one_name_are_two_sources(settings, tmp_path):
    index_files(settings, *(clip(tmp_path / str(n) / "a.mp4", "red", seed=n) for n in (1, 2)))
    assert len({hit.shot_id for hit in hits(settings)}) == 2


def test_a_copy_is_the_same_source_and_outlives_the_original(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green")
    copy = shutil.copy(video, tmp_path / "b.mp4")
    assert index_files(settings, video, copy).frames_scored == 2
    index_files(settings, clip(video, "blue", seed=1))
    assert sorted(hit.source for hit in hits(settings)) == [str(video), str(copy), str(copy)]


def test_a_file_on_an_unplugged_disk_stays_searchable(settings, tmp_path):
    video = clip(tmp_path / "disk" / "a.mp4", "red green")
    index_files(settings, video)
    shutil.rmtree(video.parent)
    log = index_files(settings, video, clip(tmp_path / "b.mp4", "blue", seed=1))
    assert log.errors == [f"{video}: No such file or directory"]
    assert hits(settings)[0].source == str(video)
    assert [source.online for source in status(settings).sources] == [True, False]


def test_a_new_bank_joins_shots_that_are_indexed(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green blue")
    index_files(settings, video)
    before = shots(settings)
    banks = [bank("colours", *COLOURS), bank("fruit", "cherry", "lime", "plum")]
    log = index_files(settings, video, scorer=ColourScorer(banks=banks))
    assert log.outcomes == {"a.mp4": "missing scores or captions added to 3 shots"}
    assert shots(settings) == before
    assert [hit.start for hit in hits(settings, "lime and not red")][:1] == [1]


def test_a_shot_list_takes_the_place_of_detection(settings, tmp_path):
    video = encode(tmp_path / "v7.mp4", pictures_of("red green blue"))
    index_files(settings, video)
    listed = ShotList([(0, 9), (10, 9), (10, 29), (500, 600)], timed=False)
    log = index_files(settings, video, shot_lists={video: listed})
    assert log.warnings == [f"{video}: listed shots with no frame: 1"]
    assert index_files(settings, video).frames_scored == 0
    assert [shot[:3] for shot in shots(settings)] == [("shotv7_1", 0, 1), ("shotv7_3", 1, 3)]


def test_scores_that_are_not_finite_cost_only_their_shot(settings, tmp_path):
    class Faulty(ColourScorer):
        def __call__(self, jpegs):
            scores, *others = super().__call__(jpegs)
            scores[scores.argmax(axis=1) == COLOURS["green"]] = np.nan
            return scores, *others

    video = clip(tmp_path / "a.mp4", "red green blue")
    (error,) = index_files(settings, video, scorer=Faulty()).errors
    assert "a.mp4" in error and "not finite" in error
    assert sorted(hit.start for hit in hits(settings)) == [0, 2]
    assert not status(settings).sources[0].complete
    index_files(settings, video)
    assert sorted(hit.start for hit in hits(settings)) == [0, 1, 2]
    assert status(settings).sources[0].complete


def test_a_path_means_only_what_is_there_now(settings, tmp_path):
    one = clip(tmp_path / "one" / "x.mp4", "red green")
    (tmp_path / "two").mkdir()
    two, three = (shutil.copy(one, tmp_path / name) for name in ("two/x.mp4", "three.mp4"))
    index_files(settings, one, two, three)
    index_files(settings, clip(one, "blue", seed=1))
    assert [hit.source for hit in hits(settings, folders=one.parent)] == [str(one)]
    assert [hit.source for hit in hits(settings, folders=two.parent)] == [str(two)] * 2
    with open_index(settings) as index:
        Indexer(index).forget_files([bytes(one), bytes(three)])
    assert [hit.source for hit in hits(settings)] == [str(two)] * 2


def test_a_shot_list_replaces_the_shots_of_copies_too(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red green")
    index_files(settings, video, shutil.copy(video, tmp_path / "b.mp4"))
    index_files(settings, video, shot_lists={video: ShotList([(0, 19)], timed=False)})
    assert [hit.shot_id for hit in hits(settings)] == ["shota_1"]


def test_a_changed_file_keeps_its_channel(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "red")
    index_files(settings, video, channel="One", aired_at=datetime.now(UTC))
    (warning,) = index_files(settings, clip(video, "red green")).warnings
    assert "--aired-at again" in warning
    assert {(hit.channel, hit.aired_at) for hit in hits(settings)} == {("One", None)}


def test_runs_with_other_settings_never_mix_their_shots(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", LONG, seconds=2)
    interrupt(settings, video)
    index_files(replace(settings, max_shot_seconds=1), video)
    assert sorted((hit.start, hit.end) for hit in hits(settings)) == [(n, n + 1) for n in range(48)]
