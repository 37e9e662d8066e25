"""Live channels that are added and removed through the API. Both servers are the test's own."""

import itertools
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from deployment import eventually
from desk import Desk
from feeds import Web, broadcast, multiplex, paced

from shotsift.client.plain import to_json
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError, ExistsError
from shotsift.segmenter.live import feed


def place(web):
    return web.url.removeprefix("http://")


@pytest.fixture
def desk(settings, web):
    pieces = broadcast(12, seconds=1)
    web.routes["/SECRET.ts"] = lambda: paced(itertools.cycle(pieces), 10)
    with Desk(settings, allow_hosts=(place(web),), allow_removal=True) as desk:
        yield desk


def test_a_channel_is_read_until_stopped_and_erased_only_when_asked(desk, web):
    address = f"http://me:SECRET@{place(web)}/SECRET.ts?key=SECRET|Cookie=SECRET"
    asked = desk.add_source(address, channel="News")
    assert desk.add_source(address, channel=" news") == asked
    with pytest.raises(ExistsError, match="stop it first"):
        desk.add_source(f"{web.url}/other", channel="NEWS")
    with desk.working():
        before = desk.until(asked, lambda now: now.shots and now.activity == "on air")
    with desk.working() as log:
        shots = desk.shots["News"]
        desk.until(asked, lambda now: now.shots > shots + 1)
        with pytest.raises(BadInputError, match="News is still being read; stop it first"):
            desk.remove_source(channel="news")
        desk.stop_source(channel="news")
        stopped = desk.until(asked)
        assert stopped.state == "stopped" and desk.shots["News"] >= stopped.shots > shots
        assert desk.remove_source(id=asked.id).shots >= stopped.shots
    assert not (desk.shots or desk.intake().intakes)
    assert before.source == web.url
    assert "SECRET" not in to_json([asked, before, stopped, log.warnings])


def test_a_multiplex_goes_with_its_programmes(desk, web):
    pieces = multiplex(*(broadcast(12, seconds=1, seed=seed) for seed in (1, 2)))
    web.routes["/mux"] = lambda: paced(itertools.cycle(pieces), 10)
    asked = desk.add_source(f"{web.url}/mux", channel="Mux", programme="all")
    with pytest.raises(ExistsError, match="clashes with Mux"):
        desk.add_source(f"{web.url}/mux", channel="Mux/1")
    with desk.working():
        desk.until(asked, lambda now: len(desk.shots) == 2 and now.activity == "on air")
        assert len(desk.intake().intakes) == 1
        desk.stop_source(id=asked.id), desk.until(asked)
        desk.remove_source(channel="mux")
    assert not desk.shots


def test_the_operators_channel_wins(desk, web):
    early = desk.add_source(f"{web.url}/other", channel="own")
    with desk.working(Channel("Own", f"{web.url}/SECRET.ts")):
        assert "operator's own list" in desk.until(early).problems[0]
        assert desk.until_operators().channel == "Own"
        for call in (
            desk.stop_source,
            desk.remove_source,
            lambda **c: desk.add_source(web.url, **c),
        ):
            with pytest.raises(BadInputError, match="Own comes from the operator's own"):
                call(channel="OWN")
    assert "/other" not in web.requests


@contextmanager
def redirecting(address):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(302), self.send_header("Location", address), self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def refused(log):
    return {text.partition(": ")[0] for text in [*log.warnings] if "is not allowed" in text}


def test_a_finished_playlist_with_no_allowed_segment_keeps_its_cause(desk, web, monkeypatch):
    monkeypatch.setattr(feed, "_LONGEST_WAIT_SECONDS", 0.02)
    with Web() as other:
        lines = "#EXTM3U", "#EXT-X-TARGETDURATION:2", "#EXTINF:2,", other.url, "#EXT-X-ENDLIST"
        web.routes["/over"] = "\n".join(lines).encode()
        desk.add_source(f"{web.url}/over", channel="Over")
        with desk.working() as log:
            eventually(lambda: web.requests.count("/over") > 5)
    assert refused(log) == {"Over"} and len(log.warnings) == 1


def test_no_feed_leads_a_segmenter_to_another_host(settings, web):
    with Web() as other, redirecting(f"{other.url}/x") as redirect:
        away, own = f"{other.url}/x", ("#EXTINF:2,", "own.ts")
        variant = "#EXT-X-STREAM-INF:BANDWIDTH=1"
        playlists = {
            "variant": [variant, away],
            "segment": ["#EXTINF:2,", away],
            "hop": ["#EXTINF:2,", f"http://{redirect}/"],
            "map": [f'#EXT-X-MAP:URI="{away}"', *own],
            "key": [f'#EXT-X-KEY:METHOD=AES-128,URI="{away}"', *own],
            "plain": own,
            "subtitles": [
                f'#EXT-X-MEDIA:TYPE=SUBTITLES,GROUP-ID="s",NAME="en",URI="{away}"',
                f'{variant},SUBTITLES="s"',
                "plain",
            ],
        }
        web.routes["/own.ts"] = b"".join(broadcast(1))
        for name, lines in playlists.items():
            head = ["#EXTM3U", "#EXT-X-TARGETDURATION:2"]
            web.routes[f"/{name}"] = "\n".join([*head, *lines, "#EXT-X-ENDLIST"]).encode()
        with Desk(settings, allow_hosts=(place(web), redirect, place(other))) as desk:
            asked = {name: desk.add_source(f"{web.url}/{name}", channel=name) for name in playlists}
            asked["redirect"] = desk.add_source(f"http://{redirect}/")
            asked["narrowed"] = desk.add_source(away)
            asked["tcp"] = desk.add_source(f"tcp://{place(other)}")
            with desk.working(allow_hosts=(place(web), redirect)) as log:
                for name in ("plain", "subtitles"):
                    desk.until(asked.pop(name), lambda now: now.shots)
                desk.until(asked["redirect"], lambda now: "is not allowed" in str(now.problems))
                eventually(lambda: refused(log) >= {intake.channel for intake in asked.values()})
    assert other.requests == []
