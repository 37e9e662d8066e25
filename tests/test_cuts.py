"""Clips by in and out time, and supercuts, checked frame by frame."""

import os
import shutil
from dataclasses import replace
from datetime import UTC, timedelta
from fractions import Fraction

import av
import numpy as np
import pytest
from airing import impatient, on_air, wait_for_seconds
from commands import main
from exporting import Desk, aired, at, open_desk
from feeds import tcp_feed
from hypothesis import given, strategies
from hypothesis import settings as examples
from numbered import frames_of, numbered, numbers_of, out_of_step
from texts import caption, service_of, serving

from shotsift.app.storage import open_index
from shotsift.client.exports import Span
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError, NotFoundError
from shotsift.footage.record.chunks import stored_chunks
from shotsift.media import identity
from shotsift.segmenter.live import recorder
from shotsift.v1 import query_pb2 as pb

NTSC = Fraction(30000, 1001)
# Each frame of the channel, with its air time. b overlaps a by 1 s, and a gap of 2 s follows it.
ON_AIR = [
    *((n / 25, n) for n in range(100)),
    *((3 + n / 25, 1000 + n) for n in range(25, 75)),
    *((8 + n / 50, 2000 + n) for n in range(100)),
]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("media")
    with open_desk() as desk:
        lines = [caption(0.4, 0.8, "first"), caption(1.6, 2.4, "across"), caption(3.2, 3.6, "last")]
        a = numbered(folder / "a.mp4", 4)
        desk.add(a, [0, 1, 2, 4], lines, channel="news", aired_at=aired(at(0)))
        b = numbered(folder / "b.ts", 3, first=1000, clock=50, sound="mp2")
        desk.add(b, [0, 3], [caption(1.2, 2, "zwei", "de")], channel="news", aired_at=aired(at(3)))
        c = numbered(folder / "c.mkv", 2, first=2000, rate=Fraction(50), size=(192, 128))
        desk.add(c, [0, 1, 2], [caption(0.2, 0.6, "later")], channel="News", aired_at=aired(at(8)))
        desk.add(numbered(folder / "d.mp4", 1.001, first=3000, rate=NTSC), [0, 1.001])
        desk.add(numbered(folder / "mute.mp4", 1, first=3501, sound=None), [0, 0.2, 1])
        desk.folder = folder
        yield desk


def subtitles_of(path):
    with av.open(str(path)) as mp4:
        return sorted(
            (
                p.stream.metadata["handler_name"],
                *map(float, (p.pts * p.time_base, p.duration * p.time_base)),
                text,
            )
            for p in mp4.demux(*mp4.streams.subtitles)
            if (text := bytes(p)[2:].decode())
        )


def test_a_channel_across_an_overlap_a_gap_and_a_change_of_size_and_rate(desk, tmp_path):
    output = tmp_path / "out.mp4"
    (note,) = desk.clip(Span(channel="NEWS", since=at(2), until=at(9)), output)
    assert "2 s from 2026-03-04" in note and "no video of that time is indexed" in note
    wanted = [(t - 2 - 2 * (t > 7), n) for t, n in ON_AIR if 2 <= t < 9]
    assert frames_of(output) == [(pytest.approx(t, abs=1e-3), n) for t, n in wanted]
    assert out_of_step(output) == []
    assert subtitles_of(output) == [
        ("de", 2.2, 0.8, "zwei"),
        ("en", 0, 0.4, "across"),
        ("en", 1.2, 0.4, "last"),
        ("en", 4.2, 0.4, "later"),
    ]
    with av.open(str(output)) as mp4:
        assert (mp4.streams.video[0].width, mp4.duration) == (192, pytest.approx(5e6, abs=3e4))


@examples(max_examples=8)
@given(strategies.integers(0, len(ON_AIR) - 2), strategies.integers(1, 70))
def test_any_period_has_each_of_its_frames_once(desk, first, count):
    wanted, output = ON_AIR[first : first + count + 1], desk.folder / "out.mp4"
    desk.clip(Span(channel="news", since=at(wanted[0][0]), until=at(wanted[-1][0])), output)
    assert numbers_of(output) == [number for _, number in wanted[:-1]]


def test_a_supercut_keeps_its_order_its_sound_and_its_subtitles(desk, tmp_path):
    output, ntsc = tmp_path / "out.mp4", Span("d1", start=0, end=float(7 / NTSC))
    assert desk.clip(["mute1", "c1", *[ntsc] * 6, "a2", "a1"], output) == []
    assert numbers_of(output) == [
        *range(3501, 3506),
        *range(2000, 2050),
        *[*range(3000, 3007)] * 6,
        *range(25, 50),
        *range(25),
    ]
    assert out_of_step(output) == []
    assert subtitles_of(output) == [
        ("en", 0.4, 0.4, "later"),
        ("en", 3.201, 0.4, "across"),
        ("en", 4.001, 0.4, "first"),
    ]


def test_sources_of_two_colour_matrices_keep_their_colours(tmp_path):
    colour = np.full((64, 96, 3), (40, 200, 60), np.uint8)
    with open_desk() as desk:
        for name, matrix, tag in [("sd", "ITU601", 6), ("hd", "ITU709", 1)]:
            with av.open(str(path := tmp_path / f"{name}.mp4"), "w") as mp4:
                stream = mp4.add_stream("libx264", 25, width=96, height=64)
                stream.codec_context.colorspace = tag
                frame = av.VideoFrame.from_ndarray(colour, format="rgb24")
                mp4.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace=matrix)))
                mp4.mux(stream.encode(None))
            desk.add(path, [0, 0.04])
        desk.clip(["sd1", "hd1"], tmp_path / "out.mp4")
    with av.open(str(tmp_path / "out.mp4")) as mp4:
        shown = [frame.to_ndarray(format="rgb24")[32, 48] for frame in mp4.decode(video=0)]
    assert np.abs(np.array(shown, int) - [colour[0, 0]] * 2).max() < 6


def test_what_is_gone_is_named_and_another_recording_stands_in(desk, tmp_path):
    output, path = tmp_path / "out.mp4", desk.folder / "a.mp4"
    path.rename(tmp_path / "away")
    try:
        (note,) = desk.clip(Span(channel="news", since=at(2), until=at(4)), output)
        assert "1 s from" in note and "a.mp4: it cannot be found" in note
        assert numbers_of(output) == [*range(1000, 1025)]
        (note,) = desk.clip(["a1", "mute1"], output)
        assert note.startswith("cut 1, of 1 s, is left out")
        assert numbers_of(output) == [*range(3501, 3506)]
        with pytest.raises(BadInputError, match="cannot be found"):
            desk.clip(["a1", "a2"], output)
    finally:
        (tmp_path / "away").rename(path)


def test_of_two_that_start_together_a_clip_takes_the_one_on_the_timeline(tmp_path):
    with open_desk() as desk:
        for name, seconds, first in [("a", 1.2, 0), ("b", 1.6, 1000)]:
            path = numbered(tmp_path / f"{name}.mp4", seconds, first=first)
            desk.add(path, [0, seconds], channel="news", aired_at=aired(at(0)))
        shown = desk.api.GetTimeline(pb.GetTimelineRequest(channel="news", limit=1)).shots
        desk.clip(Span(channel="news", since=at(0), until=at(0.4)), tmp_path / "out.mp4")
    assert numbers_of(tmp_path / "out.mp4") == [*range(1000, 1010)]
    assert shown[0].shot.shot_id == "b1"


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (Span(channel="news", since=at(6), until=at(8)), "no video of that time is indexed"),
        (Span(channel="news", since=at(0)), "both since and until"),
        (Span(channel="news", since=at(2), until=at(1)), "earlier than until"),
        (Span(channel="news", since=at(0), until=at(3601)), "past the limit of 3600 s"),
        (Span(channel="sport", since=at(0), until=at(1)), "no indexed source is on"),
        (Span("a1", channel="news"), "one shot, file, source or channel"),
        (Span("d1", since=at(0)), "no air time"),
        (Span("a1", start=float("nan")), "must start at 0"),
        (Span(file="/none.mp4"), "not in the index"),
        ([Span("a1", start=0, end=2000)] * 2, "past the limit of 3600 s"),
        (["a1"] * 1001, "at most 1,000"),
        (["a1", "a9"], "no such shot"),
        ([], "of a shot, of spans or of a search"),
    ],
)
def test_a_bad_request_is_explained(desk, tmp_path, span, cause):
    with pytest.raises((BadInputError, NotFoundError), match=cause):
        desk.clip(span, tmp_path / "out.mp4")
    assert not [*tmp_path.iterdir()]


def test_the_command_through_a_server(desk, tmp_path, capsys):
    def clip(*words):
        (output := tmp_path / "out.mp4").unlink(missing_ok=True)
        assert main(["clip", *map(str, words), str(output), "--server", server.grpc]) == 0
        return numbers_of(output)

    with serving(desk.api) as server:
        period = "--since", at(3.8).isoformat(), "--until", at(4.2).isoformat()
        assert clip("--channel", "news", *period) == [*range(95, 100), *range(1025, 1030)]
        assert clip(desk.folder / "b.ts", *period) == [*range(1020, 1030)]
        assert clip("mute1", "mute1") == [*range(3501, 3506)] * 2
        assert clip(desk.folder / "a.mp4", "--from", "0:03.8", "--to", 9) == [*range(95, 100)]
        assert "a.mp4: it ends at 4 s" in capsys.readouterr().err
        assert main(["clip", "a1", str(desk.folder / "a.mp4"), "--server", server.grpc]) != 0
        assert "already there" in capsys.readouterr().err


def test_a_recording_across_its_sources_and_a_hole(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "_SOURCE_SECONDS", 4)
    settings, output = replace(impatient(settings), record_hours=1), tmp_path / "out.mp4"
    feed = tcp_feed([numbered(tmp_path / "a.ts", 8).read_bytes()])
    with on_air(settings, Channel("news", feed)):
        wait_for_seconds(settings, 8)
    with open_index(settings) as index, service_of(settings, index) as service:
        first, _ = index.snapshot().live_sources["news"]
        since = first.aired_at.ToDatetime(UTC) + timedelta(seconds=1)
        span = Span(channel="news", since=since, until=since + timedelta(seconds=5))
        assert Desk(index, service).clip(span, output) == []
        assert (numbers_of(output), out_of_step(output)) == ([*range(25, 150)], [])
        expired = min(stored_chunks(index.files, first.source_id))
        (settings.data / expired.name).unlink()
        (note,) = Desk(index, service).clip(span, output)
        assert "was not recorded" in note
        assert float(note.split()[1]) == pytest.approx(expired.end_seconds - 1, abs=0.15)
        left = numbers_of(output)  # From the next key frame.
        assert 0 <= left[0] - expired.end_seconds * 25 + 3 <= 33
        assert (left, out_of_step(output)) == ([*range(left[0], 150)], [])


def restore(path):
    shutil.copy(path, path.with_name("backup")).replace(path)


@pytest.mark.parametrize(
    "touch",
    [
        lambda path: path.chmod(0o444),
        lambda path: os.chown(path, os.getuid(), os.getgid()),
        lambda path: os.utime(path, (5, 5)),
        lambda path: os.link(path, path.with_name("link")),
        restore,
    ],
    ids=["chmod", "chown", "touch", "link", "restore"],
)
def test_a_file_plays_until_its_content_changes(desk, tmp_path, monkeypatch, touch):
    path, output = shutil.copy(desk.folder / "mute.mp4", tmp_path / "e.mp4"), tmp_path / "out.mp4"
    with open_desk() as own:
        own.add(path, [0, 0.2, 1])
        before, hashed, fingerprint = identity.stamp(path), [], identity.fingerprint
        monkeypatch.setattr(identity, "fingerprint", lambda p: hashed.append(p) or fingerprint(p))
        while identity.stamp(path) == before:  # File times move in steps of milliseconds.
            path.with_name("link").unlink(missing_ok=True)
            touch(path)
        assert own.api.GetShot(pb.ShotRef(shot_id="e1")).playable
        own.clip("e1", output)
        assert (numbers_of(output), hashed) == ([*range(3501, 3506)], [path])
        # One bit differs, and the size and the date do not.
        state, content = path.stat(), bytearray(path.read_bytes())
        content[len(content) // 2] ^= 1
        path.chmod(0o644)
        path.write_bytes(content)
        os.utime(path, ns=(state.st_atime_ns, state.st_mtime_ns))
        with pytest.raises(BadInputError, match="changed since it was indexed"):
            own.clip("e1", output)
