"""The picture of one of a shot's frames."""

import io
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from airing import impatient, on_air, wait_for_seconds
from clips import encode, index_files, picture
from feeds import broadcast
from PIL import Image
from scores import engine

from shotsift.app.querying import make_service
from shotsift.app.storage import open_index
from shotsift.core.channels import Channel
from shotsift.core.errors import NotFoundError
from shotsift.segmenter.live import recorder
from shotsift.v1 import query_pb2 as pb


def frames_of(settings, shot_at, numbers):
    """`shot_at` counts the index's shots from 0, in air order."""
    with (
        open_index(settings) as index,
        closing(make_service(settings, index, engine(index), dict)) as service,
    ):
        snapshot = index.snapshot()
        sources = sorted(snapshot.sources.values(), key=lambda s: s.aired_at.ToMicroseconds())
        shots = [shot for source in sources for shot, _ in snapshot.shots_of(source.source_id)]
        shot = pb.ShotRef(shot_id=shots[shot_at].shot_id)
        return [service.GetFrame(pb.GetFrameRequest(shot=shot, frame=n)) for n in numbers]


def pixels(answer):
    return np.asarray(Image.open(io.BytesIO(answer.jpeg)))


def letterboxed_clip(path):
    """A blue shot of 2 s, and a red one of 3 s that a white square crosses."""
    inside = [picture("blue", 1, (256, 96))] * 20
    for step in range(30):
        inside.append(picture("red", 2, (256, 96)).copy())
        inside[-1][38:58, 8 * step : 8 * step + 20] = 255
    return encode(path, [np.pad(some, ((24, 24), (0, 0), (0, 0))) for some in inside])


@pytest.mark.parametrize("keep", [False, True])
def test_each_frame_is_the_moment_that_was_scored_without_its_bars(settings, tmp_path, keep):
    settings = replace(settings, all_frames=True, keep_frames=keep)
    index_files(settings, letterboxed_clip(tmp_path / "a.mp4"))
    answers = frames_of(settings, 1, range(10))
    assert [a.seconds for a in answers] == pytest.approx([2.1 + 0.3 * n for n in range(10)])
    for answer in answers:
        assert answer.origin == (pb.FRAME_ORIGIN_KEPT if keep else pb.FRAME_ORIGIN_DECODED)
        height, width, _ = (shown := pixels(answer)).shape
        assert width / height == pytest.approx(256 / 96, rel=0.05)
        assert shown[[2, -3], :, 0].mean() > 100
        middle = np.flatnonzero(shown[height // 2].min(axis=1) > 220).mean() * 256 / width
        assert middle == pytest.approx(80 * (answer.seconds - 2) + 10, abs=3)
    with pytest.raises(NotFoundError, match="frames are 0 to 9"):
        frames_of(settings, 1, [10])


def test_the_thumbnail_stands_in_once_the_file_is_gone(settings, tmp_path):
    index_files(settings, video := letterboxed_clip(tmp_path / "a.mp4"))
    video.unlink()
    (answer,) = frames_of(settings, 0, [0])
    assert answer.origin == pb.FRAME_ORIGIN_THUMBNAIL and not answer.HasField("seconds")
    assert pixels(answer).mean(axis=(0, 1)).argmax() == 2


def test_a_live_shots_frame_is_decoded_from_the_recording(settings, web, monkeypatch):
    monkeypatch.setattr(recorder, "_SOURCE_SECONDS", 3)  # The last source starts in mid-feed.
    settings = replace(impatient(settings), record_hours=1)
    with on_air(settings, Channel("news", web.connections("/a", broadcast(3)))):
        wait_for_seconds(settings, 6)
    answers = [frames_of(settings, shot, [0])[0] for shot in range(3)]
    assert [answer.origin for answer in answers] == [pb.FRAME_ORIGIN_DECODED] * 3
    assert [pixels(answer).mean(axis=(0, 1)).argmax() for answer in answers] == [0, 1, 2]
