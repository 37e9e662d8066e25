"""Live HLS as CDNs serve it: with keys, tokens, cookies and variables, and at a set pace."""

import itertools
from contextlib import closing

import pytest
from airing import impatient, lengths, on_air, wait_for_seconds
from deployment import eventually
from playlists import KEY, KEY_TAG, encrypted, master, playlist, segments

from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError
from shotsift.core.web import WebSession
from shotsift.media.hls import HlsReader
from shotsift.media.hls_sound import HlsSound

SEGMENTS = "v0.seg", "v1.seg", "v2.seg"


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    segments(folder := tmp_path_factory.mktemp("hls"), "v", 6, sound_apart=True)
    return {f"/{path.name}": path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def web(web, parts):
    web.routes |= parts | {
        "/video": playlist("v.mp4", *SEGMENTS, ended=False),
        "/sound": playlist("vs.mp4", "vs0.seg", "vs1.seg", "vs2.seg", ended=False),
        "/text": playlist("0.vtt", ended=False),
        "/0.vtt": b"WEBVTT\n\n00:00.500 --> 00:01.500\nHello\n",
        "/all": master("video", "sound", "text"),
    }
    return web


def test_an_encrypted_map_under_a_changing_token_is_one_run(settings, web, monkeypatch):
    web.routes |= {f"/{name}": encrypted(web.routes[f"/{name}"]) for name in ("v.mp4", *SEGMENTS)}
    loads = itertools.count(1)

    def growing():
        count = next(loads)
        return playlist(KEY_TAG, f"v.mp4?token={count}", *SEGMENTS[:count], ended=count > 3)

    web.routes |= {"/key": KEY, "/video": growing}
    settings, runs, begin_run = impatient(settings), [], HlsReader.begin_run
    monkeypatch.setattr(HlsReader, "begin_run", lambda *a: runs.append(1) or begin_run(*a))
    with on_air(settings, Channel("news", f"{web.url}/video")):
        wait_for_seconds(settings, 6)
    assert (lengths(settings), len(runs)) == ([2, 2, 2], 1)


def test_a_server_that_ignores_byte_ranges_is_named_as_the_cause(web):
    web.gate = lambda path, headers: (200, ())
    with (
        closing(WebSession("news", web.url)) as session,
        pytest.raises(BadInputError, match="news: the server ignores byte ranges"),
        session.get(f"{web.url}/v0.seg", 5, range(10)),
    ):
        pass


def test_a_refused_key_is_named_as_the_cause(web):
    web.routes["/video"] = playlist("v.mp4", KEY_TAG, "v0.seg")
    hls = HlsReader("news", f"{web.url}/video")
    with pytest.raises(BadInputError, match=r"^news: its key cannot be fetched: .* answered 404"):
        hls.content(hls.playlist.segments[0])


def test_another_section_under_the_same_path_starts_a_new_run(web):
    web.routes["/video"] = playlist("v.mp4?1", "v0.seg", "v.mp4?2", "v1.seg")
    hls = HlsReader("news", f"{web.url}/video")
    hls.begin_run(hls.playlist.segments[0])
    assert hls.continues(*hls.playlist.segments)
    web.routes["/v.mp4"] += b"changed"
    assert not hls.continues(*hls.playlist.segments)


def played(address):
    """Returns the seconds of sound, the subtitles and the warnings."""
    hls, warnings = HlsReader("news", address), []
    sound = HlsSound(hls, warnings.append)
    for segment in hls.playlist.segments:
        hls.subtitles.fetch(hls.playlist, 6, 0)
        hls.on_segment(segment)
        hls.content(segment)
    seconds = round(sum(packet.duration_seconds for packet in sound.packets))
    return seconds, [cue.text for cue in hls.subtitles.cues], warnings


def test_sound_and_subtitles_get_the_cookies_and_are_loaded_once(web):
    def gate(path, headers):
        if path == "/enter":
            return 302, [("Set-Cookie", "pass=1; Path=/"), ("Location", "/all")]
        return None if headers["Cookie"] == "pass=1" else (403, [])

    web.gate = gate
    assert played(f"{web.url}/enter") == (6, ["Hello"], [])
    assert [web.requests.count(path) for path in ("/sound", "/text", "/vs.mp4")] == [1, 1, 1]


def test_sound_that_is_refused_is_warned_of_once(web):
    web.gate = lambda path, _: (403, []) if path == "/sound" else None
    warning = "news: sound is left out: the server answered 403"
    assert played(f"{web.url}/all") == (0, ["Hello"], [warning])


def test_variables_come_from_the_query_the_playlist_and_its_parent(web):
    head = '#EXT-X-DEFINE:QUERYPARAM="token"\n#EXT-X-DEFINE:NAME="name", VALUE="v"'
    imports = '#EXT-X-DEFINE:IMPORT="token"', '#EXT-X-DEFINE:IMPORT="name"'
    web.routes |= {
        "/all": master("video?t={$token}", "sound", head=head),
        "/video": playlist(*imports, "#EXTINF:2,{$a title}\n{$name}0.seg?t={$token}"),
        "/sound": playlist(*imports, "{$name}s.mp4", "{$name}s0.seg"),
    }
    web.gate = lambda path, _: path == "/enter" and (302, [("Location", "/all?token=a%3Db+c")])
    assert played(f"{web.url}/enter") == (2, [], [])
    assert {"/video?t=a=b+c", "/v0.seg?t=a=b+c"} < set(web.requests)


def test_a_playlist_is_reloaded_no_sooner_than_rfc_8216_allows(web, monkeypatch):
    now = [100.0]
    monkeypatch.setattr("shotsift.media.hls.time", type("", (), {"monotonic": lambda: now[0]}))
    hls = HlsReader("news", f"{web.url}/video")
    now[0] += 0.5
    assert hls.seconds_to_reload() == 1.5
    hls.reload()
    assert hls.seconds_to_reload() == 1
    web.routes["/video"] += b"\n#EXTINF:2,\nv3.seg"
    hls.reload()
    assert hls.seconds_to_reload() == 2
    # A server that overstates its target would otherwise lose segments between two loads.
    web.routes["/video"] = playlist(
        "#EXT-X-TARGETDURATION:60", "#EXT-X-MEDIA-SEQUENCE:9", *SEGMENTS, ended=False
    )
    hls.reload()
    assert hls.seconds_to_reload() == 3


def test_a_feed_loads_its_playlist_once_and_then_waits(settings, web, monkeypatch):
    waits = []
    monkeypatch.setattr(HlsReader, "seconds_to_reload", lambda _: waits.append(1) or 60)
    with on_air(settings, Channel("news", f"{web.url}/video")):
        eventually(lambda: waits)
    assert web.requests == ["/video", "/v.mp4", *(f"/{name}" for name in SEGMENTS)]
