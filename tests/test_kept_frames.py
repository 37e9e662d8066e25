import io
import time
from dataclasses import replace

import numpy as np
import pytest
from airing import impatient, on_air, wait_for_seconds
from clips import clip, index_files
from commands import main
from feeds import broadcast
from PIL import Image

from shotsift.app.storage import open_index
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError
from shotsift.footage.record.cleaning import delete_unclaimed
from shotsift.footage.record.frames import KeptFrames
from shotsift.storage.bucket_store import BucketStore
from shotsift.storage.file_store import FolderStore

DAY = 86_400

SOURCE_ID = "0123456789abcdef-01234567"


@pytest.fixture
def settings(settings):
    return replace(impatient(settings), keep_frames=True)


def kept_colours(settings):
    """The strongest channel of each kept frame, for each shot of the only source."""
    with open_index(settings) as index:
        (source_id,) = index.snapshot().sources
        shots = index.snapshot().shots_of(source_id)
        jpegs = [KeptFrames(index.files).get(source_id, shot.number) for shot, _ in shots]
    return [
        [np.asarray(Image.open(io.BytesIO(j))).mean(axis=(0, 1)).argmax() for j in shot]
        for shot in jpegs
    ]


def test_frames_are_kept_only_when_asked(settings, tmp_path):
    video = clip(tmp_path / "a.mp4", "blue red")
    index_files(settings, video)
    assert kept_colours(settings) == [[2], [0]]
    without = replace(settings, data=tmp_path / "other", keep_frames=False)
    index_files(without, video)
    assert kept_colours(without) == [[], []]


def test_a_live_channel_keeps_its_frames(settings, web):
    with on_air(settings, Channel("news", web.connections("/a", broadcast(3)))):
        wait_for_seconds(settings, 6)
    assert kept_colours(settings) == [[0], [1], [2]]


def test_frames_go_with_a_replaced_or_removed_file(settings, tmp_path):
    index_files(settings, clip(tmp_path / "a.mp4", "blue red"))
    index_files(settings, clip(tmp_path / "a.mp4", "green"))
    assert len(FolderStore(settings.data).listing("frames")) == 1
    assert main(["remove", str(tmp_path / "a.mp4")]) == 0
    assert not [*(settings.data / "frames").iterdir()]


def test_frames_that_no_source_claims_go_after_a_week(settings, tmp_path):
    index_files(settings, clip(tmp_path / "a.mp4", "blue"))
    with open_index(settings) as index:
        kept = KeptFrames(index.files)
        kept.put(SOURCE_ID, 1, [b"jpeg"])
        for days, left in ((6, [b"jpeg"]), (8, [])):
            delete_unclaimed(index.files, index.snapshot(), time.time() + days * DAY)
            assert kept.get(SOURCE_ID, 1) == left
    assert kept_colours(settings) == [[2]]


def test_frames_in_a_bucket_leave_no_local_copy(bucket, tmp_path):
    store = BucketStore(bucket, FolderStore(tmp_path / "cache"))
    KeptFrames(store).put(SOURCE_ID, 1001, [b"one", b"two"])
    assert [KeptFrames(store).get(SOURCE_ID, n) for n in (1001, 1)] == [[b"one", b"two"], []]
    assert store.folders("frames") == {SOURCE_ID}
    assert [*store.listing(f"frames/{SOURCE_ID}")] == [f"frames/{SOURCE_ID}/1/1001"]
    assert not (tmp_path / "cache").exists()


def test_an_id_cannot_lead_out_of_the_folder(tmp_path):
    with pytest.raises(BadInputError, match="not a source's id"):
        KeptFrames(FolderStore(tmp_path)).get("../segments", 1)
