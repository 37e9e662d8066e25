"""Live HLS from a server on loopback."""

from datetime import UTC, datetime, timedelta

import pytest
from airing import channel, impatient, lengths, on_air, timeline, wait_for_seconds
from clips import clip, hits
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from deployment import eventually
from feeds import (
    broadcast,
)

from shotsift.core.channels import Channel

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
VTT_HEAD = "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:9000000,LOCAL:00:00.000\n\n"


@pytest.fixture
def settings(settings):
    return impatient(settings)


class Hls:
    """A live playlist of two-second segments, which shows those in `window`."""

    def __init__(self, web, *, dated=True, key=None, seed=0):
        pieces, self.window, self._dated, self._key = broadcast(10, seed=seed), range(3), dated, key
        self.tags = {}
        for number in range(10):
            data = b"".join(pieces[number * 20 : number * 20 + 20])
            if key:
                padding = 16 - len(data) % 16
                encryptor = Cipher(algorithms.AES(key), modes.CBC(number.to_bytes(16))).encryptor()
                data = encryptor.update(data + bytes([padding]) * padding)
            cue = f"00:{number * 2:02}.500 --> 00:{number * 2 + 1:02}.500\nLine {number}\n"
            web.routes[f"/v/{number}.ts"] = data
            web.routes[f"/v/{number}.vtt"] = (VTT_HEAD + cue).encode()
        web.routes |= {
            "/key": key,
            "/v/video": lambda: self._playlist("ts", self.window),
            "/v/text": lambda: self._playlist("vtt", self.window),
            "/master": b"#EXTM3U\n"
            b'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="E",LANGUAGE="en",URI="v/text"\n'
            b"#EXT-X-STREAM-INF:BANDWIDTH=9000000,RESOLUTION=1920x1080\nv/needlessly-large\n"
            b'#EXT-X-STREAM-INF:BANDWIDTH=900000,RESOLUTION=960x540,SUBTITLES="s"\nv/video\n',
        }
        self.channel = Channel("news", f"{web.url}/master")

    def _playlist(self, suffix, window):
        if window is None:
            return None
        lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:2", f"#EXT-X-MEDIA-SEQUENCE:{window.start}"]
        if self._dated:
            aired = NOON + timedelta(seconds=2 * window.start)
            lines.append(f"#EXT-X-PROGRAM-DATE-TIME:{aired.isoformat()}")
        if self._key and suffix == "ts":
            lines.append('#EXT-X-KEY:METHOD=AES-128,URI="/key"')
        return "\n".join(
            lines
            + [f"{self.tags.get(number, '')}#EXTINF:2,\n{number}.{suffix}" for number in window]
        ).encode()


@pytest.mark.parametrize("options", [{}, {"dated": False}, {"key": bytes(range(16))}], ids=str)
def test_hls_resumes_exactly_after_an_error_and_a_restart(settings, web, options):
    hls = Hls(web, **options)
    with on_air(settings, hls.channel):
        eventually(lambda: "/v/2.ts" in web.requests)
        hls.window = None
        wait_for_seconds(settings, 6)
        hls.window = range(1, 6)
        wait_for_seconds(settings, 8)
    hls.window = range(4, 10)
    with on_air(settings, hls.channel):
        wait_for_seconds(settings, 18)
    shots = timeline(settings)
    first = NOON if options.get("dated", True) else shots[0][0]
    assert [((at - first).total_seconds(), n) for at, n in shots] == [
        (pytest.approx(2 * number, abs=0.01), 2) for number in range(10)
    ]
    by_time = sorted(hits(settings), key=lambda hit: hit.aired_at)
    assert [[(c.text, c.track, c.start - hit.start) for c in hit.captions] for hit in by_time] == [
        [(f"Line {number}", "en", pytest.approx(0.5))] for number in range(10)
    ]


def test_an_advert_with_a_clock_of_its_own_leaves_no_gap(settings, web):
    hls = Hls(web)
    hls.window, hls.tags = range(5), dict.fromkeys((2, 3), "#EXT-X-DISCONTINUITY\n")
    web.routes["/v/2.ts"] = b"".join(broadcast(1, clock=400, seed=5))
    with on_air(settings, hls.channel) as log:
        wait_for_seconds(settings, 8)
    assert timeline(settings) == [(NOON + timedelta(seconds=2 * n), 2) for n in range(5)]
    assert not log.warnings


@pytest.mark.parametrize("content", [None, b"not video" * 999], ids=["missing", "garbage"])
def test_a_bad_segment_is_passed_over(settings, web, content):
    hls = Hls(web)
    hls.window, hls.tags = range(6), dict.fromkeys((2, 3), "#EXT-X-DISCONTINUITY\n")
    web.routes["/v/2.ts"] = content
    with on_air(settings, hls.channel):
        wait_for_seconds(settings, 8)
    assert [(at - NOON).seconds for at, _ in timeline(settings)] == [0, 2, 6, 8, 10]


def test_an_encoder_that_numbers_its_segments_afresh_loses_none(settings, web):
    with on_air(settings, Hls(web, dated=False).channel):
        wait_for_seconds(settings, 4)
    restarted = Hls(web, dated=False, seed=1)
    restarted.window = range(4)
    with on_air(settings, restarted.channel):
        wait_for_seconds(settings, 12)
    assert lengths(settings) == [2] * 7


def test_a_date_far_in_the_future_is_ignored(settings, web):
    hls = Hls(web, dated=False)
    hls.tags = {0: "#EXT-X-PROGRAM-DATE-TIME:2999-01-01T00:00:00Z\n"}
    with on_air(settings, hls.channel):
        wait_for_seconds(settings, 4)
    assert timeline(settings)[-1][0] < datetime.now(UTC)


def test_segments_that_hls_has_dropped_are_a_gap(settings, web):
    hls = Hls(web)
    with on_air(settings, hls.channel):
        eventually(lambda: "/v/2.ts" in web.requests)
        hls.window = range(7, 10)
        wait_for_seconds(settings, 10)
    (gap,) = channel(settings).gaps
    assert (gap.start.ToDatetime(UTC), gap.seconds) == (NOON + timedelta(seconds=6), 8)


@pytest.mark.parametrize(
    "entry",
    ["file://{video}", "{video}", "concat:{video}", "crypto+file://{video}", "inner", "script"],
)
def test_a_remote_playlist_never_reads_a_local_file(settings, web, tmp_path, entry):
    video = clip(tmp_path / "private.ts", "red green")
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n"
    web.routes["/a.m3u8"] = playlist.format(entry.format(video=video)).encode()
    web.routes["/inner"] = playlist.format(f"file://{video}").encode()
    web.routes["/script"] = f"ffconcat version 1.0\nfile {video}\n".encode()
    with on_air(settings, Channel("news", f"{web.url}/a.m3u8")) as log:
        eventually(lambda: log.warnings)
    assert not hits(settings)
