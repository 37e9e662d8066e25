"""Live feeds from servers on loopback, through the whole pipeline in one process."""

import itertools
import os
import socket
import subprocess
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from airing import channel, impatient, lengths, on_air, timeline, wait_for_seconds
from clips import ColourScorer, clip, hits, status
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
from shotsift.config.channel_list import ChannelList
from shotsift.core.channels import Channel


@pytest.fixture
def settings(settings):
    return impatient(settings)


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
    feed = b"".join(broadcast(100, seconds=1))
    subprocess.run(command, input=feed, check=True, env=os.environ | variables)
    found = channel(settings)
    assert (found.shots, found.seconds, found.shed_shots) == (100, pytest.approx(100), 0)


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
    monkeypatch.setattr("shotsift.segmenter.live.manager._GRACE_SECONDS", 0.2)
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
    monkeypatch.setattr("shotsift.app.one_process.MAX_BATCH_SHOTS", 1)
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
