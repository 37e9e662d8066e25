import io
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import av
import numpy as np
import pytest
from lettering import lettered, scenery
from PIL import Image

from shotsift.media.decoding import EXACT, Decoding, Purpose
from shotsift.media.files import open_file
from shotsift.media.legible import LegiblePictures
from shotsift.media.packets import Picture
from shotsift.models.text_reader import TextReader
from shotsift.segmenter.screens import ScreenSampler

RATE = 25


def picture(pixels, number=0):
    frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
    return Picture(
        frame.reformat(format="yuv420p"), number / RATE, 1 / RATE, False, 1, 0, RATE, False
    )


def pixels_of(screen):
    return np.asarray(Image.open(io.BytesIO(screen.jpeg)))


def interlaced(pixels):
    """Only a decoder can mark a frame as interlaced."""
    encoder = av.CodecContext.create("mpeg2video", "w")
    encoder.height, encoder.width = pixels.shape[:2]
    encoder.pix_fmt, encoder.time_base, encoder.bit_rate = "yuv420p", Fraction(1, RATE), 10**7
    encoder.options = {"flags": "+ildct+ilme"}
    [packet] = [*encoder.encode(picture(pixels).decoded), *encoder.encode(None)]
    decoder = av.CodecContext.create("mpeg2video", "r")
    return replace(picture(pixels), decoded=[*decoder.decode(packet), *decoder.decode(None)][0])


@pytest.mark.parametrize("knows_cuts", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_every_shot_gets_screens_from_inside_itself(knows_cuts, seed):
    lengths = np.random.default_rng(seed).choice([1, 2, 7, 24, 25, 26, 90], 12)
    shots = list(pairwise([0, *np.cumsum(lengths).tolist()]))
    sampler, waiting, taken = ScreenSampler(), list(shots), []
    if knows_cuts:
        sampler.expect([round(start / RATE, 3) for start, _ in shots])
    levels = [20 + 70 * shot % 230 for shot in range(12)]
    for level, (start, end) in zip(levels, shots, strict=True):
        for number in range(start, end):
            sampler.add(picture(np.full((36, 64, 3), level, np.uint8), number))
            while waiting and waiting[0][1] + (0 if knows_cuts else 40) <= number:
                taken.append(sampler.take(*(at / RATE for at in waiting.pop(0)), 10))
    taken += [sampler.take(start / RATE, end / RATE, 10) for start, end in waiting]
    for level, (start, _), [screen] in zip(levels, shots, taken, strict=True):
        assert screen.seconds == pytest.approx(start / RATE - 10)
        assert pixels_of(screen).mean() == pytest.approx(level, abs=4)


def test_a_small_change_gets_a_screen_and_given_shots_may_overlap_or_leave_gaps():
    sampler, shots = ScreenSampler(), [(0.2, 4), (0.2, 0.4), (1.4, 1.6), (5, 6)]
    sampler.expect([start for start, _ in shots])
    before, after = (picture(lettered(scenery(), f"Home {goals}", size=14)) for goals in "38")
    for number in range(6 * RATE):
        sampler.add(replace(before if number < 50 else after, seconds=number / RATE))
    times = [[screen.seconds for screen in sampler.take(*shot)] for shot in shots]
    assert times == [[0.2, 2.4], [0.2], [1.4], [5]]


def test_a_long_shot_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr("shotsift.segmenter.screens.MAX_SCREEN_BYTES_PER_SHOT", 20_000)
    sampler = ScreenSampler()
    for second in range(300):
        sampler.add(picture(scenery(size=(64, 36), drift=9 * second), RATE * second))
        assert sum(len(sample.jpeg) for sample in sampler._samples) < 50_000
    screens = sampler.take(0, 300)
    assert 15_000 < sum(len(screen.jpeg) for screen in screens) <= 20_000
    times = [screen.seconds for screen in screens]
    assert times[0] == 0 and np.diff([*times, 300]).max() < 3 * 300 / len(times)


def test_turned_squeezed_interlaced_hdr_and_4k_pictures_are_legible():
    reader, text = TextReader(), "Maria Keller"
    plain = lettered(scenery(size=(640, 96)), text, (200, 30), size=28)
    combed = plain.copy()
    combed[1::2] = np.roll(plain, 7, axis=1)[1::2]
    hdr = picture(plain // 2 + 30).decoded.reformat(format="yuv420p10le")
    hdr.color_trc, hdr.color_primaries, hdr.colorspace = 16, 9, 9
    for each in [
        replace(picture(np.rot90(plain, -1)), rotation=90),
        replace(picture(plain[:, ::2]), pixel_aspect=2),
        interlaced(combed),
        replace(picture(plain), decoded=hdr),
    ]:
        sampler = ScreenSampler()
        sampler.add(each)
        pixels = pixels_of(sampler.take(0, 1)[0])
        assert pixels.shape == plain.shape
        assert [line.text for line in reader.read(pixels)] == [text]
    large = replace(picture(plain), decoded=av.VideoFrame(3840, 2160, "yuv420p"))
    assert LegiblePictures().of(large).size == (1280, 720)


@pytest.mark.parametrize(
    ("name", "codec", "rate", "skips"),
    [
        ("a.mp4", "libx264", 25, True),
        ("a.ts", "mpeg2video", 25, True),
        ("a.avi", "libx264", 25, None),
        ("a.mpg", "mpeg2video", 25, None),
        ("slides.mp4", "libx264", 1, False),
    ],
)
def test_decoding_for_reading_leaves_out_frames_and_moves_none(tmp_path, name, codec, rate, skips):
    with av.open(str(tmp_path / name), "w") as container:
        stream = container.add_stream(codec, rate, {"bf": "2", "g": "12"}, width=96, height=64)
        for number in range(60):
            frame = picture(scenery(size=(96, 64), drift=number)).decoded
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))

    def decode(decoding):
        with open_file(tmp_path / name, decoding=decoding) as video:
            return {p.seconds: p.decoded.to_ndarray().tobytes() for p in video.pictures()}

    every, some = decode(EXACT), decode(Decoding(Purpose.READING))
    assert 0 in some and some.items() <= every.items()
    assert skips in (None, len(some) < len(every))


@pytest.mark.parametrize(
    ("name", "codec", "options", "jumps"),
    [
        ("a.mp4", "libx264", {}, True),
        ("a.mkv", "libx264", {"x264-params": "open-gop=1"}, True),
        ("a.ts", "mpeg2video", {}, True),
        ("a.ts", "libx264", {"flags": "+ildct+ilme"}, True),
        ("a.mov", "mjpeg", {"bf": "0", "strict": "-1"}, True),
        ("a.ts", "libx264", {"intra-refresh": "1"}, False),
        ("a.avi", "libx264", {}, None),
        ("a.mpg", "mpeg2video", {}, None),
    ],
)
def test_jumping_to_key_frames_changes_no_screen(tmp_path, name, codec, options, jumps):
    with av.open(str(tmp_path / name), "w") as container:
        options = {"bf": "2", "g": "12", "sc_threshold": "0"} | options
        stream = container.add_stream(codec, RATE, options, width=96, height=64)
        for number in range(8 * RATE):
            container.mux(stream.encode(picture(scenery(size=(96, 64), drift=number)).decoded))
        container.mux(stream.encode(None))
    cuts = [0, 47, 48, 96, 99, 121, 170, 200]
    spans = [(start / RATE, end / RATE) for start, end in pairwise(cuts)]

    def sample(says_what_it_wants):
        sampler, count = ScreenSampler(), 0
        sampler.expect([start for start, _ in spans])
        with open_file(tmp_path / name, decoding=Decoding(Purpose.READING)) as video:
            for each in video.pictures():
                sampler.add(each)
                count += 1
                if says_what_it_wants:
                    video.wanted_seconds = sampler.wanted_seconds
        return [sampler.take(*span) for span in spans], count

    (screens, many), (same, few) = sample(False), sample(True)
    assert screens == same and screens[-1]
    assert jumps in (None, few < 0.7 * many)
