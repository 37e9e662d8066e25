"""Live feeds from servers on loopback, through the whole pipeline in one process."""

import itertools
import socket
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from clips import ColourScorer, Log, clip, hits, status
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from deployment import WEIGHTLESS, eventually
from feeds import (
    NULL_PACKET,
    broadcast,
    datagrams,
    in_background,
    multiplex,
    paced,
    rtmp_feed,
    rtsp_feed,
    tcp_feed,
)
from servers import free_port

from shotsift.app import stages
from shotsift.app.channel_list import ChannelList, read_channels
from shotsift.app.ingest import Batch
from shotsift.app.live import LiveSources
from shotsift.app.pipeline import Pipeline
from shotsift.core.channels import Channel
from shotsift.core.cores import CoreBudget
from shotsift.core.errors import BadInputError
from shotsift.v1.query_pb2 import ChannelStatus

NOON = datetime(2026, 3, 4, 12, tzinfo=UTC)
VTT_HEAD = "WEBVTT\nX-TIMESTAMP-MAP=MPEGTS:9000000,LOCAL:00:00.000\n\n"


@pytest.fixture
def settings(settings):
    return replace(settings, stall_seconds=1, lease_seconds=2, settle_seconds=0.5)


@contextmanager
def on_air(settings, *channels, scorer=None, listed=None):
    log = Log()
    pipeline = Pipeline(settings, scorer or ColourScorer(), CoreBudget(), log)
    live = LiveSources(listed or (lambda: channels), for_ever=True)
    thread = threading.Thread(target=pipeline.run, args=(Batch([]), live), daemon=True)
    thread.start()
    try:
        yield log
    finally:
        pipeline.stop()
        thread.join(60)
    assert not thread.is_alive()


def channel(settings, name="news"):
    return next((c for c in status(settings).channels if c.name == name), ChannelStatus())


def wait_for_seconds(settings, seconds, name="news"):
    eventually(lambda: channel(settings, name).seconds > seconds - 0.25, 30)


def timeline(settings, name="news"):
    """Each shot's air time and length. Checks that no moment is indexed twice."""
    found = sorted(hits(settings, channels=name), key=lambda hit: hit.aired_at)
    shots = [(hit.aired_at, round(hit.end - hit.start, 1)) for hit in found]
    assert len({hit.shot_id for hit in found}) == len(found)
    for (start, seconds), (following, _) in itertools.pairwise(shots):
        assert (following - start).total_seconds() > seconds - 0.06
    return shots


def lengths(settings, name="news"):
    return [seconds for _, seconds in timeline(settings, name)]


@pytest.mark.parametrize("protocol", ["http", "tcp", "udp", "rtsp", "rtmp"])
def test_each_protocol(settings, web, protocol):
    pieces, port = broadcast(4), free_port()

    def send_udp():
        eventually(lambda: channel(settings).state == "connecting")
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for datagram in datagrams(paced(pieces, 10)):
                sender.sendto(datagram, ("127.0.0.1", port))

    address = {
        "http": lambda: web.connections("/secret", pieces) + "?token=secret",
        "tcp": lambda: tcp_feed(pieces),
        "udp": lambda: in_background(send_udp) or f"udp://127.0.0.1:{port}",
        "rtsp": lambda: rtsp_feed(pieces),
        "rtmp": lambda: rtmp_feed(pieces, port),
    }[protocol]()
    with on_air(settings, Channel("news", address)) as log:
        wait_for_seconds(settings, 7.9)
        eventually(lambda: log.warnings)
    assert lengths(settings) == pytest.approx([2] * 4, abs=0.21)
    assert hits(settings, "green")[0].start == pytest.approx(2)
    assert abs(datetime.now(UTC) - timeline(settings)[0][0]) < timedelta(seconds=60)
    assert "secret" not in str([status(settings), hits(settings), log.warnings])


def test_standard_input_ends_with_the_pipe_and_sheds_nothing(settings):
    command = [*WEIGHTLESS, "index", "-", "--channel", "news"]
    variables = {
        "SHOTSIFT_LIVE_QUEUE": "1",
        "SHOTSIFT_DATA": str(settings.data),
        "SECONDS_A_FRAME": "0.002",
    }
    subprocess.run(command, input=b"".join(broadcast(400, seconds=1)), check=True, env=variables)
    found = channel(settings)
    assert (found.shots, found.seconds, found.shed_shots) == (400, pytest.approx(400), 0)


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (lambda: [], "the feed ended"),
        (lambda: (time.sleep(3) or b"" for _ in "x"), "no answer in time"),
        (lambda: paced([NULL_PACKET] * 100), "no picture for 1 s"),
    ],
    ids=["drop", "silence", "null packets"],
)
def test_it_connects_again_and_records_the_gap(settings, web, trouble, reason):
    first = itertools.chain(paced(broadcast(2, seconds=1)), trouble())
    second = paced([b""] * 5 + broadcast(2, seconds=1, clock=5000, seed=1))
    address = web.connections("/a", first, second)
    with on_air(settings, Channel("news", address), Channel("dead", f"{web.url}/none")):
        wait_for_seconds(settings, 4)
        assert channel(settings, "dead").state == "the server answered 404"
    found = channel(settings)
    assert lengths(settings) == [1] * 4
    assert [gap.reason for gap in found.gaps] == [reason]
    aired = (found.aired_until.ToDatetime() - found.aired_from.ToDatetime()).total_seconds()
    assert found.seconds + found.gap_seconds == pytest.approx(aired, abs=0.01)
    assert found.state == "not being read"


def test_what_a_server_sends_again_after_a_restart_is_not_indexed_twice(settings, web):
    pieces = broadcast(8)
    address = f"{web.url}/a"
    web.routes["/a"], later = iter(pieces[:100]), iter(pieces[60:])
    with on_air(settings, Channel("news", address)):
        wait_for_seconds(settings, 10)
    web.routes["/a"] = later
    with on_air(settings, Channel("news", address)):
        wait_for_seconds(settings, 16)
    assert (lengths(settings), channel(settings).gap_seconds) == ([2] * 8, 0)


def test_other_pictures_on_an_old_clock_are_no_replay(settings, web):
    address = web.connections("/a", broadcast(5), broadcast(5, seed=1)[40:])
    with on_air(settings, Channel("news", address)):
        wait_for_seconds(settings, 16)
    assert lengths(settings) == [2] * 8


def test_a_jump_in_the_timestamps_never_dates_shots_in_the_future(settings, web):
    pieces = broadcast(3, seconds=1) + broadcast(2, seconds=1, clock=500, seed=1)
    with on_air(settings, Channel("news", web.connections("/a", paced(pieces)))):
        wait_for_seconds(settings, 5)
    assert channel(settings).gap_seconds < 1


def test_a_pause_in_a_pipe_loses_nothing(settings, tmp_path):
    data = clip(tmp_path / "a.mkv", "red green blue " * 4).read_bytes()
    command = [*WEIGHTLESS, "index", "-", "--channel", "news"]
    variables = {"SHOTSIFT_STALL_SECONDS": "0.2", "SHOTSIFT_DATA": str(settings.data)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=variables, bufsize=0) as process:
        process.stdin.write(data[: len(data) // 2])
        eventually(lambda: channel(settings).shots)
        time.sleep(1)
        process.stdin.write(data[len(data) // 2 :])
    assert (process.returncode, lengths(settings)) == (0, [1] * 12)


def test_a_stop_does_not_wait_for_a_silent_feed(settings, monkeypatch):
    monkeypatch.setattr("shotsift.segmenter.live.station._GRACE_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as server:
        silent = Channel("news", f"tcp://127.0.0.1:{server.getsockname()[1]}")
        with on_air(replace(settings, stall_seconds=3600), silent):
            eventually(lambda: channel(settings).state == "connecting")
    assert not status(settings).channels


def test_a_feed_ahead_of_the_clock_keeps_its_holes_across_a_wrap(settings, web):
    pieces = broadcast(20, clock=2**33 / 90_000 - 25)
    with on_air(settings, Channel("news", web.connections("/a", pieces[:200], pieces[300:]))):
        wait_for_seconds(settings, 30)
    assert [gap.seconds for gap in channel(settings).gaps] == [pytest.approx(10, abs=0.01)]


def test_a_file_on_the_web_is_read_once(settings, web):
    web.routes["/a.ts"] = b"".join(broadcast(3))
    for _ in range(2):
        web.requests.clear()
        with on_air(settings, Channel("news", f"{web.url}/a.ts")):
            eventually(lambda: len(web.requests) > 1)
    assert lengths(settings) == [2] * 3


def test_shots_are_shed_and_counted_only_when_the_queue_is_full(settings, web, monkeypatch):
    monkeypatch.setattr("shotsift.app.pipeline.MAX_BATCH_SHOTS", 1)
    monkeypatch.setattr(stages, "MAX_BATCH_SHOTS", 1)
    recovered = threading.Event()
    scorer = ColourScorer(on_call=lambda frames: recovered.wait())
    address = web.connections("/a", paced(broadcast(9, seconds=1)))
    with on_air(replace(settings, live_queue=1), Channel("news", address), scorer=scorer):
        eventually(lambda: channel(settings).shed_shots >= 1)
        recovered.set()
        eventually(lambda: channel(settings).shots + channel(settings).shed_shots == 9)
    found = channel(settings)
    assert [gap.reason for gap in found.gaps] == ["shots were shed, as extraction fell behind"]
    assert found.gap_seconds == pytest.approx(found.shed_shots, abs=0.01)


@pytest.mark.parametrize(("wanted", "names"), [("name 2", ["mux"]), ("all", ["mux/1", "mux/2"])])
def test_programmes_of_a_multiplex(settings, web, wanted, names):
    pieces = multiplex(broadcast(6, seconds=1), broadcast(2, seconds=3, clock=9000, seed=1))
    with on_air(settings, Channel("mux", web.connections("/a", pieces), wanted)):
        for name in names:
            wait_for_seconds(settings, 6, name)
        eventually(lambda: all("404" in channel(settings, name).state for name in names), 30)
    assert [lengths(settings, name) for name in names] == [[1] * 6, [3] * 2][-len(names) :]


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
            "/v/video": lambda: self._playlist("ts"),
            "/v/text": lambda: self._playlist("vtt"),
            "/master": b"#EXTM3U\n"
            b'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="E",LANGUAGE="en",URI="v/text"\n'
            b"#EXT-X-STREAM-INF:BANDWIDTH=9000000,RESOLUTION=1920x1080\nv/needlessly-large\n"
            b'#EXT-X-STREAM-INF:BANDWIDTH=900000,RESOLUTION=960x540,SUBTITLES="s"\nv/video\n',
        }
        self.channel = Channel("news", f"{web.url}/master")

    def _playlist(self, suffix):
        if (window := self.window) is None:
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


def test_a_watched_folder_takes_each_file_once_it_is_complete(settings, tmp_path):
    (folder := tmp_path / "drop").mkdir()
    scorer = ColourScorer()
    with on_air(settings, Channel("drop", str(folder)), scorer=scorer):
        with (folder / "slow.ts").open("wb", buffering=0) as file:
            for piece in paced(broadcast(3), 4):
                file.write(piece)
        clip(folder / "later" / "b.mp4", "red green", seed=1)
        eventually(lambda: [source.complete for source in status(settings).sources] == [True] * 2)
    assert (len(hits(settings, channels="drop")), scorer.frames) == (5, 5)


def test_the_list_reloads_and_survives_a_bad_edit(settings, web, tmp_path):
    def entry(name):
        web.routes[f"/{name}"] = lambda: paced(broadcast(30, seconds=1))
        return f'[[channels]]\nname = "{name}"\nsource = "{web.url}/{name}"\n'

    def states():
        return {c.name: c.state for c in status(settings).channels}

    (file := tmp_path / "channels.toml").write_text(entry("a") + entry("b"))
    warnings = []
    with on_air(settings, listed=ChannelList([], [file], warnings.append)):
        eventually(lambda: states() == {"a": "on air", "b": "on air"})
        file.write_text("[[channels]\n")
        eventually(lambda: warnings)
        file.write_text(entry("b") + entry("c"))
        eventually(lambda: states() == {"a": "not being read", "b": "on air", "c": "on air"})
    assert web.requests.count("/b") == 1


def test_an_iptv_list(tmp_path):
    (file := tmp_path / "tv.m3u").write_bytes(
        b'\xef\xbb\xbf#EXTM3U\r\n#EXTINF:-1 tvg-id="x" group-title="News, World",One, HD\r\n'
        b"#EXTVLCOPT:x=y\r\nhttp://127.0.0.1/user/secret/1.ts\r\n\r\n"
        b"#EXTINF:-1,one, hd\r\nudp://@127.0.0.1:1234\r\n#EXTINF:-1,Odd\r\nsrt://127.0.0.1?secret\r\n"
    )
    warnings = []
    first, second = read_channels(file, warnings.append)
    assert (first.name, first.shown) == ("One, HD", "http://127.0.0.1")
    assert second.name.startswith("one, hd (127.0.0.1:1234-")
    assert len(warnings) == 1 and "line 9: srt://" in warnings[0]
    assert "secret" not in str([first, second, warnings])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[channels]\nname = "a"', r"\[\[channels\]\]"),
        ('[[channels]]\nname = "a"\nurl = "udp://127.0.0.1:1"', "takes name, source"),
        ('[[channels]]\nname = "a"\nsource = "x"\n' * 2, "two channels are named"),
        ('[[channels]]\nname = "a"\nsource = "rtsp:/u:secret@127.0.0.1/"', "malformed"),
        ('[[channels]]\nname = "a"\nsource = "u:secret@127.0.0.1/"', "malformed"),
        ('[[channels]]\nname = "a"\nsource = "http://u:secret/x@127.0.0.1"', "malformed"),
    ],
)
def test_a_bad_list_is_explained(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(BadInputError, match=cause) as raised:
        read_channels(tmp_path / "c.toml", print)
    assert "secret" not in str(raised.value)
