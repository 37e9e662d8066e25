import av
import numpy as np
import pytest
from av.codec.hwaccel import HWAccel
from clips import encode, index_files, pictures_of
from hypothesis import given
from hypothesis import strategies as st

from shotsift.app.demo import photograph
from shotsift.app.settings import Settings
from shotsift.cli.main import main
from shotsift.core.errors import ShotsiftError
from shotsift.media.decoding import EXACT, FOR_SCORING, Decoding, Purpose
from shotsift.media.files import open_file
from shotsift.media.frame import Frame, Scalers
from shotsift.media.halving import halved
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


def samples(frame):
    kind = np.uint16 if frame.format.name.endswith("le") else np.uint8
    return [np.frombuffer(p, kind).reshape(p.height, -1)[:, : p.width] for p in frame.planes]


@given(
    st.integers(2, 70),
    st.integers(2, 20),
    st.sampled_from(["yuv420p", "yuvj422p", "yuv411p", "yuv410p", "yuv444p", "yuv420p10le"]),
)
def test_halving_averages_each_square(width, height, name):
    frame, random = av.VideoFrame(width, height, name), np.random.default_rng(width)
    for plane in samples(frame):
        plane[:] = random.integers(1 << frame.format.components[0].bits, size=plane.shape)
    for plane, half in zip(samples(frame), samples(halved(frame)), strict=True):
        rows, columns = half.shape
        even = np.pad(plane, (0, 1), "edge")[: 2 * rows, : 2 * columns]
        assert np.array_equal(half, (even.reshape(rows, 2, columns, 2).sum((1, 3)) + 2) // 4)


@pytest.mark.parametrize(
    ("size", "name", "tags"),
    [
        ((1920, 1080), "yuv420p", {"colorspace": 1}),
        ((1443, 1081), "yuv422p", {"color_range": 2}),
        ((3840, 2160), "yuv420p10le", {"colorspace": 9, "color_primaries": 9, "color_trc": 18}),
        ((1920, 1080), "nv12", {}),
        ((1920, 1080), "gbrp", {}),
    ],
)
def test_a_large_frame_looks_the_same_for_scoring(size, name, tags):
    decoded = av.VideoFrame.from_image(photograph("coffee")).reformat(*size, name)
    for tag, value in tags.items():
        setattr(decoded, tag, value)
    place = {"seconds": 0, "duration_seconds": 1, "after_gap": False, "pixel_aspect": 1}
    exact, quick = (
        Frame(decoded, Scalers(), **place, purpose=purpose)
        for purpose in (Purpose.SHOWING, Purpose.SCORING)
    )
    assert np.abs(exact.picture() - quick.picture().astype(float)).mean() < 1.2
    assert quick.aspect() == exact.aspect()


def test_a_large_interlaced_frame_keeps_one_field(tmp_path):
    fields = np.zeros((1080, 1920, 3), np.uint8)
    fields[::2, :, 0] = fields[1::2, :, 2] = 200
    with av.open(path := tmp_path / "fields.mkv", "w") as output:
        options = {"flags": "+ildct", "qp": "4"}
        stream = output.add_stream("libx264", 25, options, width=1920, height=1080)
        stream.pix_fmt = "yuv422p"
        output.mux(stream.encode(av.VideoFrame.from_ndarray(fields)) + stream.encode())
    (frame,) = frames(path, FOR_SCORING)
    assert frame.picture().mean(axis=(0, 1)) == pytest.approx([200, 0, 0], abs=5)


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
