"""What the model sees of awkward broadcast pictures, and what their captions say."""

import io
import shutil
from dataclasses import replace
from datetime import UTC, datetime
from fractions import Fraction

import av
import numpy as np
import pytest
from av.codec.context import Flags
from clips import RATE, clip, encode, hits, index_files, picture, pictures_of, status
from feeds import broadcast, multiplex
from PIL import Image

from shotsift.media.bars import WHOLE, find_active_area
from shotsift.media.demo_video import photograph
from shotsift.media.files import open_file
from shotsift.segmenter.messages import Sampling, shot_message
from shotsift.segmenter.shots import SampledShot, detect_shots
from shotsift.segmenter.spans import Span
from shotsift.v1.records_pb2 import Source


def frames_of(path):
    with open_file(path) as video:
        return list(video.frames())


def seen(path):
    """The one picture and the thumbnail that a file makes as one shot."""
    shot = SampledShot(Span(1, 0, 1, ""), frames_of(path)[:10])
    message = shot_message(Source(), shot, Sampling(all_frames=False, max_shot_seconds=30))
    return [
        np.asarray(Image.open(io.BytesIO(j)), float) for j in (message.jpegs[0], message.thumbnail)
    ]


def write(path, pixels, codec="libx264", options=None, **properties):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        context = stream.codec_context
        context.height, context.width = pixels.shape[:2]
        for name, value in properties.items():
            setattr(context, name, value)
        for _ in range(5):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
        container.mux(stream.encode(None))
    return path


@pytest.mark.parametrize("bars", [(0, 80), (48, 0), (40, 64)], ids=["pillar", "letter", "window"])
def test_bars_are_cut_off(tmp_path, bars):
    inner = np.asarray(photograph("chelsea").resize((480, 270)))
    boxed = np.pad(inner, [(bars[0],) * 2, (bars[1],) * 2, (0, 0)])
    boxed[10:30, 10:50] = 255  # A logo.
    (plain, _), (cropped, thumbnail) = (
        seen(encode(tmp_path / f"{n}.mp4", [p] * 3)) for n, p in enumerate((inner, boxed))
    )
    assert np.abs(cropped - plain).mean() < 8
    assert thumbnail.shape[1] / thumbnail.shape[0] == pytest.approx(480 / 270, rel=0.04)


@pytest.mark.parametrize("name", ["hubble_deep_field", "retina", "rocket"])
def test_a_dark_scene_has_no_bars(name):
    assert find_active_area([np.asarray(photograph(name).resize((128, 72)))]) == WHOLE
    assert find_active_area([np.zeros((72, 128, 3), np.uint8)]) == WHOLE


def test_an_interlaced_picture_has_no_combing(tmp_path):
    fields = np.zeros((96, 160, 3), np.uint8)
    fields[::2, :80] = fields[1::2, 80:] = 255
    interlaced = Flags.interlaced_dct | Flags.interlaced_me
    pixels, _ = seen(write(tmp_path / "a.ts", fields, options={"qp": "5"}, flags=int(interlaced)))
    assert pixels[:, :100].min() > 230 > 25 > pixels[:, 124:].max()


def test_anamorphic_pixels_give_the_shape_that_is_shown(tmp_path):
    path = write(tmp_path / "a.ts", picture("red", 1), sample_aspect_ratio=Fraction(4, 3))
    assert seen(path)[1].shape[:2] == (120, 240)


def test_hdr_is_tone_mapped(tmp_path):
    # In PQ, diffuse white is only 58% of the signal.
    white = np.full((64, 96, 3), 148, np.uint8)
    assert seen(write(tmp_path / "a.mp4", white, color_trc=16, color_primaries=9))[0].mean() > 175


def test_the_thumbnail_is_not_a_black_frame(tmp_path):
    lit, black = picture("red", 1), np.zeros((64, 96, 3), np.uint8)
    assert seen(encode(tmp_path / "a.mp4", [lit] * 3 + [black] * 7))[1].mean() > 60


@pytest.mark.parametrize(
    ("options", "codec", "size"),
    [
        ({"mpegts_start_pid": "512"}, "libx264", (96, 64)),
        ({}, "mpeg2video", (96, 64)),
        ({}, "libx264", (192, 96)),
    ],
    ids=["pid", "codec", "size"],
)
def test_no_frame_is_lost_when_the_video_changes(tmp_path, options, codec, size):
    first = clip(tmp_path / "1.ts", "red", 2).read_bytes()
    pictures = pictures_of("blue", 2, size=size)
    second = encode(tmp_path / "2.ts", pictures, codec=codec, options=options).read_bytes()
    (tmp_path / "a.ts").write_bytes(first + second + first)
    frames = frames_of(tmp_path / "a.ts")
    assert len(frames) == 6 * RATE
    assert [round(shot.span.start_seconds, 1) for shot in detect_shots(frames)] == [0, 2, 4]


def test_a_start_in_mid_gop_and_mid_packet(tmp_path):
    (tmp_path / "a.ts").write_bytes(b"".join(broadcast(3)[7:])[50:])
    warnings = []
    with open_file(tmp_path / "a.ts", warn=warnings.append) as video:
        assert (len(list(video.frames())), warnings) == (4 * RATE, [])


def test_slides_last_until_the_next_one(tmp_path):
    path = encode(tmp_path / "a.mkv", pictures_of("red", 0.4), times=[0, 3, 6, 9])
    assert [shot.span.end_seconds for shot in detect_shots(frames_of(path))] == [9.1]


def test_programmes_of_a_file(settings, tmp_path):
    path = tmp_path / "mux.ts"
    path.write_bytes(b"".join(multiplex(broadcast(4, seconds=1), broadcast(2, clock=9000, seed=1))))
    assert "1 Name 1, 2 Name 2" in index_files(settings, path).warnings[0]
    assert "no programme '3'" in index_files(settings, path, programme="3").errors[0]
    assert index_files(settings, path, programme="all").frames_scored == 2
    assert index_files(settings, path).frames_scored == 0
    assert {(s.channel, s.shots) for s in status(settings).sources} == {
        ("Name 1", 4),
        ("Name 2", 2),
    }


def test_a_saved_playlist_gives_its_air_time(settings, tmp_path):
    (tmp_path / "a b.ts").write_bytes(data := b"".join(broadcast(2)))
    (tmp_path / "a.m3u8").write_text(
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXT-X-PROGRAM-DATE-TIME:2026-03-04T12:00:00Z\n"
        f"#EXTINF:4,\n#EXT-X-BYTERANGE:{len(data)}@0\na%20b.ts\n#EXT-X-ENDLIST\n"
    )
    index_files(settings, tmp_path / "a.m3u8")
    assert hits(settings, "green")[0].aired_at == datetime(2026, 3, 4, 12, 0, 2, tzinfo=UTC)


SRT = "1\n00:00:00,500 --> 00:00:02,500\n<i>Café</i>\nau lait\n\n"
SRT += "2\n00:00:04,000 --> 00:00:05,000\nEnd\n"
SHOWN = [[("Café au lait", 0.5, 2)], [("Café au lait", 2, 2.5)], [("End", 4, 5)]]


def captions(settings):
    by_time = sorted(hits(settings), key=lambda hit: hit.start)
    return [[(c.text, c.start, c.end) for c in hit.captions] for hit in by_time]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.srt", SRT),
        ("a.fr.SRT", "\ufeff" + SRT.replace("\n", "\r\n")),
        ("a.vtt", "WEBVTT\n\n" + SRT.replace(",", ".")),
    ],
)
def test_subtitles_beside_a_file(settings, tmp_path, name, text):
    video = clip(tmp_path / "a.mp4", "red green blue", 2)
    index_files(settings, video)
    (tmp_path / name).write_bytes(text.encode())
    index_files(settings, video)
    assert captions(settings) == SHOWN
    assert index_files(settings, shutil.move(video, tmp_path / "b.mp4")).frames_scored == 0


def test_subtitles_in_the_container(settings, tmp_path):
    video = clip(tmp_path / "plain.mp4", "red green blue", 2)
    with (
        av.open(str(video)) as pictures,
        av.open(io.BytesIO(SRT.encode()), format="srt") as text,
        av.open(str(tmp_path / "a.mkv"), "w") as output,
    ):
        copies = [output.add_stream_from_template(source.streams[0]) for source in (text, pictures)]
        for source, copy in zip((text, pictures), copies, strict=True):
            for packet in filter(lambda packet: packet.size, source.demux()):
                packet.stream = copy
                output.mux(packet)
    index_files(replace(settings, segment_shots=2), tmp_path / "a.mkv")
    assert captions(settings) == SHOWN


def test_closed_captions_in_the_video(settings, tmp_path):
    def with_parity(pair):
        return bytes(byte | (byte.bit_count() + 1) % 2 << 7 for byte in pair)

    load, row, show, erase, roll_up = (
        b"\x14\x20",
        b"\x14\x60",
        b"\x14\x2f",
        b"\x14\x2c",
        b"\x14\x25",
    )
    script = {0: load, 1: row, 2: b"HE", 3: b"Y!", 5: show, 25: erase}
    script |= {42: roll_up, 43: row, 44: b"ON", 46: b" A", 48: b"IR"}
    pieces = []
    with av.open(io.BytesIO(b"".join(broadcast(3)))) as source:
        for number, packet in enumerate(filter(lambda packet: packet.size, source.demux())):
            payload = b"\xb5\x00\x31GA94\x03\x41\xff\xfc" + with_parity(script.get(number, b"\0\0"))
            message = b"\0\0\0\1\x06\x04\x0e" + payload + b"\xff\x80"
            pieces.append(bytes(packet)[:6] + message + bytes(packet)[6:])
    (tmp_path / "a.h264").write_bytes(b"".join(pieces))
    index_files(settings, tmp_path / "a.h264")
    assert captions(settings) == [[("HEY!", 0.5, 2)], [("HEY!", 2, 2.5)], [("ON AIR", 4.4, 6)]]
