from types import SimpleNamespace

import numpy as np
import pytest
from av.codec.hwaccel import HWAccel
from clips import encode, index_files, pictures_of
from commands import main

from shotsift.config.settings import Settings
from shotsift.core.errors import BadInputError, ShotsiftError
from shotsift.media.decoding import EXACT, FOR_SCORING, Decoding, Purpose
from shotsift.media.files import open_file
from shotsift.media.frame import in_bursts
from shotsift.segmenter.shots import detect_shots

FOR_DETECTING = Decoding(Purpose.DETECTING)


def panning(path, size, codec="libx264"):
    stills = pictures_of("red green blue", 0.9, size=size)
    return encode(path, [np.roll(p, 2 * n, axis=1) for n, p in enumerate(stills)], codec=codec)


def frames(path, decoding, from_seconds=0.0, threads=1):
    with open_file(path, decoding=decoding, threads=threads) as video:
        return list(video.frames(from_seconds))


def sketches(frames):
    return [(frame.seconds, frame.sketch.tobytes()) for frame in frames]


@pytest.mark.parametrize("codec", ["libx264", "mpeg2video"])
def test_shortcuts_keep_every_frame_and_shot_also_after_a_resume(tmp_path, codec):
    path = panning(tmp_path / "hd.ts", (1440, 800), codec)
    exact = frames(path, EXACT)
    spans = [shot.span for shot in detect_shots(exact)]
    assert len(spans) == 3
    for decoding in (FOR_SCORING, FOR_DETECTING):
        quick = frames(path, decoding)
        assert [frame.seconds for frame in quick] == [frame.seconds for frame in exact]
        assert [shot.span for shot in detect_shots(quick)] == spans
        resumed = frames(path, decoding, 2.3, threads=3)
        assert resumed and sketches(resumed) == sketches(quick[-len(resumed) :])
    assert sketches(quick) != sketches(exact)


def test_small_video_is_decoded_exactly(tmp_path):
    path = panning(tmp_path / "small.mp4", (384, 288))
    exact = frames(path, EXACT)
    for one, other in zip(exact, frames(path, FOR_SCORING), strict=True):
        assert np.array_equal(one.picture(), other.picture())
    assert sketches(frames(path, FOR_DETECTING)) == sketches(exact)


@pytest.mark.parametrize("device", ["abacus", "cuda:99", "cuda:first"])
def test_a_missing_hardware_decoder_is_named_and_the_file_is_not_blamed(tmp_path, capsys, device):
    path = panning(tmp_path / "small.mp4", (96, 64))
    assert main(["shots", str(path), "--hardware-decoding", device]) == 1
    error = capsys.readouterr().err
    assert error.startswith("error: --hardware-decoding: ")
    assert device.partition(":")[0] in error and path.name not in error


@pytest.mark.parametrize("name", ["a.mp4", "a.ts"])
def test_the_processor_takes_a_codec_that_the_device_lacks(tmp_path, monkeypatch, name):
    # FFmpeg has no H.264 decoder for this kind, so no device is opened.
    monkeypatch.setattr("shotsift.media.decoding._working_accelerator", HWAccel)
    path, warnings = panning(tmp_path / name, (96, 64)), []
    with open_file(path, decoding=Decoding(Purpose.SCORING, "drm"), warn=warnings.append) as video:
        assert sketches(video.frames()) == sketches(frames(path, EXACT))
    assert warnings == [f"{path}: drm does not decode h264, so the processor does"]


def test_indexing_stops_at_a_missing_hardware_decoder(tmp_path):
    settings = Settings(data=tmp_path / "index", hardware_decoding="cuda:99")
    with pytest.raises(ShotsiftError, match="--hardware-decoding"):
        index_files(settings, panning(tmp_path / "a.mp4", (96, 64)))


def test_bursts_give_every_frame_that_came_before_a_failure():
    def failing():
        yield from frames
        raise BadInputError("cut short")

    frames, seen = [SimpleNamespace(seconds=number / 25) for number in range(40)], []
    with pytest.raises(BadInputError):
        seen.extend(in_bursts(failing()))
    assert seen == frames == [*in_bursts(frames)]


@pytest.mark.parametrize("step", [0.04, 0.3, 7])
def test_bursts_read_as_far_ahead_wherever_they_start(step):
    def read_to(first):
        read = []
        frames = (read.append(n) or SimpleNamespace(seconds=n * step) for n in range(first, 60))
        return [read[-1] for _ in in_bursts(frames)][10 - first :]

    assert read_to(0) == read_to(3) == read_to(8)
    assert max(last - number for number, last in enumerate(read_to(0), 10)) * step <= 0.5
