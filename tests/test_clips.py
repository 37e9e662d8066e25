"""Clips of files, checked frame by frame against a full pass."""

import functools
import os
from fractions import Fraction

import av
import numpy as np
import pytest
from clips import encode
from feeds import multiplex
from hypothesis import given, settings, strategies
from numbered import frames_of, full_pass, numbered, numbers_of, out_of_step

from shotsift.core.deadline import cancellable
from shotsift.core.errors import BadInputError, DeadlineError, ShotsiftError
from shotsift.footage.play.clips import write_clip
from shotsift.footage.play.cuts import NoFootageError, has_footage
from shotsift.storage.file_store import FolderStore

WRAP = 2**33 / 90_000


def cut(source, start, end, output, *, for_preview=True, check_time=lambda: None):
    files = FolderStore(output.parent)
    with cancellable(lambda: check_time() or True):
        write_clip(source, files, start, end, output, for_preview=for_preview)
    return output


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def spliced(folder):
    """The clock goes back, and then the codec and the size change."""
    return joined(
        folder / "spliced.ts",
        numbered(folder / "1.ts", 22, clock=100),
        numbered(folder / "2.ts", 4, first=600, clock=110),
        numbered(folder / "3.ts", 4, first=800, codec="mpeg2video", sound="mp2", size=(192, 128)),
    )


KINDS = {
    "mp4": lambda at: numbered(at / "a.mp4", 40, rate=Fraction(30000, 1001)),
    "mkv": lambda at: numbered(at / "a.mkv", 40, clock=7, sound="flac"),
    "mxf": lambda at: numbered(at / "a.mxf", 40, codec="mpeg2video", sound="pcm_s16le"),
    "wrap": lambda at: numbered(at / "wrap.ts", 40, clock=WRAP - 10, sound="mp2"),
    "hls": lambda at: numbered(
        at / "hls" / "a.m3u8", 40, clock=WRAP - 10, sound="ac3", options={"hls_list_size": "0"}
    ),
    "spliced": spliced,
}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    return functools.cache(lambda kind: (*full_pass(KINDS[kind](folder)), folder / "clip.mp4"))


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=6)
@given(strategies.integers(1, 700), strategies.integers(1, 60), strategies.booleans())
def test_a_clip_has_exactly_the_frames_of_its_span(made, kind, back, count, for_preview):
    source, frames, output = made(kind)
    times = [*(seconds for seconds, _ in frames), source.duration_seconds]
    first = len(frames) - back
    wanted = frames[first : first + count]
    cut(source, times[first], times[first + len(wanted)], output, for_preview=for_preview)
    assert frames_of(output) == [(pytest.approx(t - times[first], abs=1e-4), n) for t, n in wanted]
    assert out_of_step(output) == []


def test_sound_stays_in_step_across_splices(made):
    source, frames, output = made("spliced")
    assert numbers_of(cut(source, 0, 100, output)) == [number for _, number in frames]
    assert out_of_step(output) == []


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "spliced"])
def test_a_late_shot_is_reached_without_reading_all_before_it(made, kind):
    source, frames, output = made(kind)
    steps = []
    cut(source, frames[-10][0], 100, output, check_time=lambda: steps.append(1))
    assert numbers_of(output) == [number for _, number in frames[-10:]]
    # Each packet of either stream is a step, and a full pass has at least two to a frame.
    assert len(steps) < 1.5 * len(frames)


def test_a_key_frame_further_back_than_the_jump(tmp_path):
    path = numbered(tmp_path / "a.ts", 40, sound=None, tuning={"g": "900", "sc_threshold": "0"})
    assert numbers_of(cut(full_pass(path)[0], 35, 35.2, tmp_path / "c.mp4")) == [*range(875, 880)]


def test_the_programme_of_a_multiplex(tmp_path):
    streams = [numbered(tmp_path / f"{n}.ts", 2, first=n, sound=None).read_bytes() for n in (0, 99)]
    (tmp_path / "all.ts").write_bytes(multiplex(*([stream] for stream in streams))[0])
    source, _ = full_pass(tmp_path / "all.ts", 2)
    assert numbers_of(cut(source, 1, 1.12, tmp_path / "c.mp4")) == [124, 125, 126]


def test_a_playlist_with_its_sound_apart(tmp_path):
    options = {
        "hls_list_size": "0",
        "var_stream_map": "v:0,agroup:sound a:0,agroup:sound,default:yes",
        "master_pl_name": "all.m3u8",
    }
    numbered(tmp_path / "%v.m3u8", 8, options=options)
    clip = cut(full_pass(tmp_path / "all.m3u8")[0], 3, 7, tmp_path / "c.mp4")
    assert (numbers_of(clip), out_of_step(clip)) == ([*range(75, 175)], [])


def test_a_slide_is_shown_from_the_middle_of_its_time(tmp_path):
    slides = [np.full((64, 96, 3), shade, np.uint8) for shade in (0, 255, 0)]
    source, _ = full_pass(encode(tmp_path / "a.mkv", slides, times=[0, 5, 10]))
    assert frames_of(cut(source, 3, 7, tmp_path / "c.mp4")) == [(0, 0), (2, 4095)]
    with av.open(str(tmp_path / "c.mp4")) as container:
        assert container.duration == 4_000_000


def anamorphic(stream):
    stream.codec_context.sample_aspect_ratio = Fraction(4, 3)


def odd(stream):
    stream.pix_fmt = "yuv444p10le"


@pytest.mark.parametrize(
    ("size", "prepare", "for_preview", "shown"),
    [
        ((96, 64), anamorphic, False, (128, 64)),
        ((97, 63), odd, False, (96, 64)),
        ((1440, 1080), anamorphic, True, (1280, 720)),
        ((1440, 1080), anamorphic, False, (1920, 1080)),
    ],
)
def test_what_a_browser_needs(tmp_path, size, prepare, for_preview, shown):
    path = numbered(tmp_path / "a.mkv", 0.12, first=5, size=size, prepare=prepare, sound="flac")
    clip = cut(full_pass(path)[0], 0, 1, tmp_path / "c.mp4", for_preview=for_preview)
    with av.open(str(clip)) as container:
        video, sound = container.streams
        assert (video.name, video.pix_fmt, sound.name) == ("h264", "yuv420p", "aac")
        assert (video.width, video.height) == shown
    assert numbers_of(clip) == [5, 6, 7]
    assert clip.read_bytes().index(b"moov") < clip.read_bytes().index(b"mdat")


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_picture_is_upright_as_in_the_index(tmp_path, degrees):
    pixels = np.zeros((64, 96, 3), np.uint8)
    pixels[:32, :32] = 255
    source, _ = full_pass(encode(tmp_path / "a.mp4", [pixels] * 2, rotation=degrees))
    with av.open(str(cut(source, 0, 1, tmp_path / "c.mp4"))) as container:
        frame = next(container.decode(video=0))
        assert (frame.rotation, len(container.streams)) == (0, 1)
        assert (
            (frame.to_ndarray(format="rgb24") > 128) == np.rot90(pixels > 0, degrees // 90)
        ).all()


def test_fields_are_not_shown_as_combs(tmp_path):
    with av.open(str(tmp_path / "a.ts"), "w") as container:
        stream = container.add_stream("libx264", 25, {"flags": "+ildct+ilme", "crf": "5"})
        stream.width, stream.height = 256, 64
        for number in range(6):
            pixels = np.zeros((64, 256, 3), np.uint8)
            pixels[::2, : 40 * number], pixels[1::2, : 40 * number + 20] = 255, 255
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    with av.open(str(cut(full_pass(tmp_path / "a.ts")[0], 0, 1, tmp_path / "c.mp4"))) as container:
        frames = [frame.to_ndarray(format="gray").astype(int) for frame in container.decode()]
    assert len(frames) == 6
    assert np.abs(np.diff(frames[2][8:-8], axis=0)).max() < 60


def test_only_the_file_as_it_was_indexed_is_given_out(tmp_path):
    path, files = numbered(tmp_path / "a.mp4", 1), FolderStore(tmp_path)
    source, _ = full_pass(path)
    assert has_footage(source, files, 0, 1)
    with pytest.raises(NoFootageError, match="no picture from 5 s to 6 s"):
        cut(source, 5, 6, tmp_path / "c.mp4")
    with pytest.raises(BadInputError, match="its own source"):
        cut(source, 0, 1, path)
    with pytest.raises(NoFootageError, match="changed since it was indexed"):
        cut(source, 0, 1, tmp_path / "c.mp4", check_time=lambda: os.utime(path, (0, 0)))
    assert not has_footage(source, files, 0, 1)
    path.unlink()
    with pytest.raises(NoFootageError, match="cannot be found"):
        cut(source, 0, 1, tmp_path / "c.mp4")
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("span", [(-1, 1), (2, 2), (0, float("nan")), (0, 3601), (1e300, 1e301)])
def test_a_bad_span_is_refused(made, tmp_path, span):
    with pytest.raises(BadInputError, match="a clip"):
        cut(made("mp4")[0], *span, tmp_path / "c.mp4")


def test_a_clip_that_fails_leaves_nothing(made, tmp_path):
    def check_time():
        if [*tmp_path.iterdir()]:
            raise DeadlineError

    with pytest.raises(DeadlineError):
        cut(made("mp4")[0], 0, 30, tmp_path / "c.mp4", check_time=check_time)
    assert not [*tmp_path.iterdir()]
    with pytest.raises(ShotsiftError, match=r"cannot write .*No such file"):
        cut(made("mp4")[0], 0, 1, tmp_path / "none" / "c.mp4")


def test_a_clock_that_slips_back_by_a_few_frames(tmp_path):
    parts = [
        numbered(tmp_path / "1.ts", 4, clock=9),
        numbered(tmp_path / "2.ts", 24, first=100, clock=12.8),
    ]
    source, _ = full_pass(joined(tmp_path / "a.ts", *parts))
    for start in (3, 26):
        clip = cut(source, start, start + 2, tmp_path / "c.mp4")
        assert (numbers_of(clip), out_of_step(clip)) == ([*range(25 * start, 25 * start + 50)], [])
