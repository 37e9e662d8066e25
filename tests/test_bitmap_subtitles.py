"""Subtitles that are pictures, read by the real text reader."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from subtitling import (
    drawn,
    dvb,
    dvb_descriptor,
    mux,
    pgs,
    pictures,
    read,
    with_stream,
    written,
)

from shotsift.media.files import open_file
from shotsift.models.text_reader import TextReader

STORM = "A storm is near,\nand boats come home."


@pytest.fixture
def readings(monkeypatch):
    """Counts the pictures that the text reader is given."""
    seen, real = [], TextReader.read
    monkeypatch.setattr(TextReader, "read", lambda self, rgb: seen.append(1) or real(self, rgb))
    return seen


def broadcast(tmp_path, events, *languages, **options):
    return written(tmp_path / "a.ts", with_stream(dvb_descriptor(*languages), events, **options))


def test_dvb_pictures_are_read_once_and_end_when_cleared_or_timed_out(tmp_path, readings):
    events = {
        0.5: dvb(),
        2.5: dvb(drawn(STORM), version=1),
        3: dvb(drawn(STORM), version=2),
        3.5: dvb(version=3),
        4.5: dvb(drawn("No."), version=4, timeout=1),
    }
    found = read(broadcast(tmp_path, events, "eng"))
    assert found.captions == [(2.5, 3.5, "eng", STORM.replace("\n", " ")), (4.5, 5.5, "eng", "No.")]
    assert (found.known, found.warnings, len(readings)) == ([False, True, True], [], 2)


def test_one_stream_may_have_several_languages(tmp_path, readings):
    events = {n: dvb(drawn(text), page=n) for n, text in enumerate(["Hello", "Bonjour", "x"], 1)}
    found = read(broadcast(tmp_path, events, "eng", "fra", "rus"))
    assert [caption[2:] for caption in found.captions] == [("eng", "Hello"), ("fra", "Bonjour")]
    assert ["track rus is not read: it is pictures, in a script" in w for w in found.warnings] == [
        1
    ]
    assert len(readings) == 2


def test_pictures_that_make_no_sense_are_named_and_left_unknown(tmp_path):
    blots = np.random.default_rng(0).choice(np.uint8([2, 4]), (8, 60)).repeat(4, 0).repeat(6, 1)
    shown = [drawn("BBC News"), *(np.roll(blots, 6 * n, 1) for n in range(5)), drawn("CNN")]
    events = {n / 2: dvb(picture, version=n) for n, picture in enumerate(shown)}
    found = read(broadcast(tmp_path, events, "und"))
    assert (found.texts, found.known) == (["BBC News"], [False] * 3)
    assert "track und is not read: the text reader cannot make out" in found.warnings[0]


def test_nothing_is_read_that_is_not_wanted(tmp_path, readings):
    events = {1: dvb(drawn("Early")), 35: dvb(drawn("Late"), version=1)}
    path = broadcast(tmp_path, events, "eng", "rus", shots=19)
    warnings = []
    with open_file(path, warn=warnings.append) as video:
        assert len(list(video.pictures())) == 380
    assert (readings, warnings) == ([], [])
    assert (read(path, from_seconds=36).texts, len(readings)) == (["Late"], 1)


SUP = pgs({2.5: drawn("Boats come home"), 3.5: None})


def test_blu_ray_pictures(tmp_path):
    path = mux(tmp_path / "a.mkv", (b"".join(pictures(clock=0)), "mpegts"), (SUP, "sup"))
    assert read(path).captions == [(2.5, 3.5, "und", "Boats come home")]


def test_dvd_pictures(tmp_path):
    with av.open(io.BytesIO(SUP), format="sup") as source:
        decoder = source.streams[0].codec_context
        shown = next(filter(None, map(decoder.decode2, source.demux())))
    shown.end_display_time = 1000
    with (
        av.open(io.BytesIO(b"".join(pictures(clock=0)))) as video,
        av.open(str(tmp_path / "a.mkv"), "w") as output,
    ):
        copy = output.add_stream_from_template(video.streams[0])
        track = output.add_stream("dvdsub")
        track.codec_context.time_base = Fraction(1, 1000)
        subtitle = track.codec_context.encode_subtitle(shown)
        subtitle.stream, subtitle.time_base = track, Fraction(1, 1000)
        subtitle.pts = subtitle.dts = 2500
        output.mux(subtitle)
        for packet in filter(lambda packet: packet.size, video.demux()):
            packet.stream = copy
            output.mux(packet)
    assert read(tmp_path / "a.mkv").captions == [
        (2.5, pytest.approx(3.5, abs=0.02), "und", "Boats come home")
    ]


@pytest.mark.parametrize(
    ("kind", "descriptors", "name"),
    [
        (6, b"\x52\x01\x30\xfd\x03\x00\x08\x3d", "ARIB"),
        (6, b"\x7f\x07\x20eng\x00\x00\x00", "DVB TTML"),
        (0x82, b"", "SCTE 27"),
    ],
)
def test_formats_with_no_decoder_are_named(tmp_path, kind, descriptors, name):
    stream = with_stream(descriptors, {1: b"\x80\xff\xf0" * 9}, kind=kind)
    found = read(written(tmp_path / "a.ts", stream))
    assert [warning.partition(": ")[2] for warning in found.warnings] == [
        f"the caption track PID 512 is not read: there is no decoder for {name}"
    ]
    assert found.known == [False] * 3
