import io
import os
import wave

import av
import numpy as np
import pytest
from clips import RATE, clip, encode, pictures_of
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shotsift.core.errors import BadInputError
from shotsift.media import identity
from shotsift.media.discovery import discover
from shotsift.media.files import open_file
from shotsift.media.timeline import FrameClock
from shotsift.segmenter.shots import detect_shots


def read(path, from_seconds=0.0):
    warnings = []
    with open_file(path, threads=2, warn=warnings.append) as video:
        return list(video.frames(from_seconds)), warnings


def spans(frames):
    return [(s.span.start_seconds, s.span.end_seconds) for s in detect_shots(frames)]


def spliced(tmp_path, *offsets):
    """A transport stream whose two-second parts each have a clock of their own."""
    parts = [
        clip(tmp_path / "part.ts", "red", 2, options={"output_ts_offset": str(o)}).read_bytes()
        for o in offsets
    ]
    (tmp_path / "whole.ts").write_bytes(b"".join(parts))
    return tmp_path / "whole.ts"


@pytest.mark.parametrize(
    ("offsets", "expected"),
    [
        ((100, 10), [(0, 2), (2, 4)]),
        ((10, 40_000), [(0, 2), (2, 4)]),
        ((10, 20), [(0, 2), (10, 12)]),
        ((2**33 / 90_000 - 1,), [(0, 2)]),
    ],
    ids=["restart", "leap", "outage", "wrap"],
)
def test_time_moves_forward_and_no_shot_spans_a_gap(tmp_path, offsets, expected):
    frames, _ = read(spliced(tmp_path, *offsets))
    assert len(frames) == 2 * RATE * len(offsets)
    assert np.array(spans(frames)) == pytest.approx(np.array(expected), abs=1e-3)


def test_skipping_ahead_gives_the_frames_of_a_full_pass(tmp_path):
    path = spliced(tmp_path, 100, 10, 40_000, 5, 7, 20)
    everything, _ = read(path)
    for start in (0.05, 3.0, 7.35, 11.0):
        expected = [(f.seconds, f.sketch.tobytes()) for f in everything if f.seconds >= start]
        assert [(f.seconds, f.sketch.tobytes()) for f in read(path, start)[0]] == expected


def test_a_variable_frame_rate_keeps_its_times(tmp_path):
    times = [0, 0.1, 0.2, 0.7, 1.2, 1.3]
    frames, _ = read(encode(tmp_path / "a.mkv", pictures_of("red", 0.6), times=times))
    assert [frame.seconds for frame in frames] == pytest.approx(times)


def test_damage_is_skipped_with_a_warning(tmp_path):
    path = clip(tmp_path / "a.mp4", "red green blue")
    with av.open(str(path)) as container:
        position = list(container.demux(video=0))[5].pos
    with path.open("r+b") as file:
        file.seek(position)
        file.write(b"\xff" * 8)
    frames, warnings = read(path)
    assert len(frames) >= 25
    assert frames[-1].seconds == pytest.approx(2.9)
    assert warnings == [f"{path}: damaged packets were skipped: 1"]


def test_a_rotated_picture_is_set_upright(tmp_path):
    stored = np.zeros((64, 96, 3), np.uint8)
    stored[:, 48:] = 255
    (frame, *_), _ = read(encode(tmp_path / "a.mp4", [stored] * 3, rotation=90))
    assert frame.aspect() == pytest.approx(64 / 96)
    assert frame.picture()[:100].mean() > 250 > 5 > frame.picture()[124:].mean()


def test_a_tag_that_is_not_utf8_is_no_obstacle(tmp_path):
    path = clip(tmp_path / "a.mkv", "red")
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe9vf"))
    assert len(read(path)[0]) == RATE


@pytest.mark.parametrize("name", ["concat:a|b.mp4", "100%d.mp4", "-x\n.mp4", "caf\udce9.mp4"])
def test_any_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    clip(tmp_path / "a.mp4", "red").rename(name)
    assert len(read(*discover([name]).videos)[0]) == RATE


def write_song_with_a_cover(path):
    Image.new("RGB", (64, 64)).save(cover := io.BytesIO(), "JPEG")
    frame = b"APIC" + (len(cover.getvalue()) + 14).to_bytes(4) + b"\0\0\0image/jpeg\0\3\0"
    tag = frame + cover.getvalue()
    size = bytes(len(tag) >> shift & 127 for shift in (21, 14, 7, 0))
    silence = (b"\xff\xfb\x90\x00" + bytes(413)) * 50
    path.write_bytes(b"ID3\3\0\0" + size + tag + silence)
    with av.open(str(path)) as container:
        assert container.streams.video


def write_sound(path):
    with wave.open(str(path), "w") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(8000))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("missing.mp4", lambda path: None, "No such file"),
        ("empty.mp4", lambda path: path.touch(), "empty"),
        ("noise.mp4", lambda path: path.write_bytes(b"x" * 5000), "not a video"),
        ("notes.txt", lambda path: path.write_text("some words\n" * 500), "not a video"),
        ("photo.jpg", lambda path: Image.new("RGB", (64, 64)).save(path), "still picture"),
        ("photo.png", lambda path: Image.new("RGB", (64, 64)).save(path), "still picture"),
        ("sound.wav", write_sound, "no video stream"),
        ("song.mp3", write_song_with_a_cover, "no video stream"),
        ("pipe.mp4", os.mkfifo, "not a regular file"),
        ("huge.y4m", lambda p: p.write_text("YUV4MPEG2 W9000 H9000 F25:1\nFRAME\n"), "9000 x 9000"),
    ],
)
def test_an_unfit_file_is_named_with_the_cause(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(BadInputError, match=f"{name}: .*{cause}"):
        read(tmp_path / name)


def test_folders_and_playlists_give_each_video_once(tmp_path):
    a, b = clip(tmp_path / "tv" / "a.MP4", "red"), clip(tmp_path / "tv" / "deep" / "b.ts", "red")
    (tmp_path / "tv" / "hls").mkdir()
    hls = clip(tmp_path / "tv" / "hls" / "live.m3u8", "red green blue")
    (tmp_path / "tv" / "._a.mp4").write_text("a resource fork")
    (tmp_path / "tv" / "notes.txt").write_text("notes")
    (tmp_path / "tv" / "deep" / "loop").symlink_to(tmp_path / "tv")
    listed = tmp_path / "all.m3u"
    listed.write_bytes(
        b"\xef\xbb\xbf#EXTM3U\r\ntv/deep/b.ts\r\n\r\nall.m3u\r\nrtsp://u:secret@h/\r\n"
    )

    found = discover([str(listed), str(tmp_path / "tv")])
    assert found.videos == [b, a, hls]
    assert [path.name for path in found.skipped] == ["notes.txt"]
    assert (found.errors, found.channel_lists) == ([], [listed])
    assert len(read(hls)[0]) == 3 * RATE


def test_a_playlist_is_known_by_its_pieces(tmp_path):
    hls = clip(tmp_path / "live.m3u8", "red")
    before = identity.fingerprint(hls), identity.stamp(hls)
    clip(tmp_path / "live0.ts", "green")
    assert identity.fingerprint(hls) != before[0]
    assert identity.stamp(hls) != before[1]


@given(st.lists(st.tuples(st.none() | st.floats(-100, 100), st.floats(0.001, 2)), min_size=1))
def test_frame_times_start_at_zero_and_rise(frames):
    clock = FrameClock()
    times = [clock.place(shown, duration)[0] for shown, duration in frames]
    assert times[0] == 0
    assert (np.diff(times) > 0).all()
