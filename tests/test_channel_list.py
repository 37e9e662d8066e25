"""Reading lists of channels."""

import pytest
from deployment import eventually

from shotsift.config.channel_list import ChannelList, read_channels
from shotsift.config.web_list import WebList
from shotsift.core.channels import Channel
from shotsift.core.errors import BadInputError
from shotsift.core.headers import split_headers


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
        ('[[channels]]\nname = "a"\nsource = "x"\nname_zone = "Mars"', "name_zone must be"),
        ('[[channels]]\nname = "a"\nsource = "-"\nname_pattern = "off"', "a feed takes"),
        ('[[channels]]\nname = "a"\nsource = "-"\nheaders = "secret"', "as a table"),
        ('[[channels]]\nname = "a"\nsource = "rtsp:/u:secret@127.0.0.1/"', "malformed"),
        ('[[channels]]\nname = "a"\nsource = "u:secret@127.0.0.1/"', "malformed"),
        ('[[channels]]\nname = "a"\nsource = "http://u:secret/x@127.0.0.1"', "malformed"),
        ('[[channels]]\nname = "a"\nsource = "rtsp://secret:1234#x@127.0.0.1/"', "# as %23"),
        ('[[channels]]\nname = "a"\nsource = "http://u:my@secret/1@127.0.0.1/"', "/ as %2F"),
    ],
)
def test_a_bad_list_is_explained(tmp_path, text, cause):
    (tmp_path / "c.toml").write_text(text)
    with pytest.raises(BadInputError, match=cause) as raised:
        read_channels(tmp_path / "c.toml", print)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(
    "host", ["example.org:80", "localhost:80", "[::1]:80", "encoder", "u:p@example.org"]
)
def test_an_at_sign_in_a_path_is_no_login(host):
    assert Channel("a", f"http://{host}/live@1").shown == f"http://{host.removeprefix('u:p@')}"


def test_a_stray_quotation_mark_does_not_cost_the_title(tmp_path):
    (path := tmp_path / "tv.m3u").write_text('#EXTINF:-1 id="a,b" size="7"",One\nudp://127.0.0.1:1')
    assert [channel.name for channel in read_channels(path, print)] == ["One"]


def test_headers_belong_to_their_own_entry(tmp_path):
    (file := tmp_path / "tv.m3u").write_text(
        '#EXTM3U\n#EXT-X-VERSION:3\n#EXTINF:-1 http-referrer="http://a/?b&c=d",One\n'
        "#EXTVLCOPT:http-user-agent=Player (a, b)|X=y\nhttp://127.0.0.1/1\n"
        "#EXTINF:-1,Two\nhttp://127.0.0.1/2\n"
        '#EXTVLCOPT:http-user-agent=old\n#EXTVLCOPT:HTTP-Referer="r"\n#EXTINF:-1,Three\n'
        "http://127.0.0.1/3|user-agent=a%20b|Origin=c\n"
        "#EXTINF:-1,Bad\n#EXTVLCOPT:http-user-agent=secret\vX: y\nhttp://127.0.0.1/4\n"
    )
    warnings = []
    assert {c.name: split_headers(c.source)[1] for c in read_channels(file, warnings.append)} == {
        "One": {"Referer": "http://a/?b&c=d", "User-Agent": "Player (a, b)|X=y"},
        "Two": {},
        "Three": {"User-Agent": "a b", "Referer": "r", "Origin": "c"},
    }
    assert len(warnings) == 1 and "line 14: a header's value" in warnings[0]


def test_a_feed_has_headers_and_a_folder_a_name_pattern(tmp_path):
    (file := tmp_path / "c.toml").write_text(
        '[[channels]]\nname = "a"\nsource = "http://127.0.0.1/"\nheaders = { X-Key = "1&2" }\n'
        '[[channels]]\nname = "b"\nsource = "in"\nname_pattern = "off"\nname_zone = "Europe/Rome"\n'
    )
    feed, folder = read_channels(file, print)
    assert split_headers(feed.source) == ("http://127.0.0.1/", {"X-Key": "1&2"})
    assert (folder.name_pattern, folder.name_zone) == ("off", "Europe/Rome")


def names(channels):
    return sorted(channel.name for channel in channels)


def test_a_list_on_the_web_is_followed_through_an_outage(web):
    now, warnings = [0], []
    listed = WebList(f"{web.url}/secret|Referer=secret", warnings.append, clock=lambda: now[0])
    assert listed.channels() == [] and "answered 404" in warnings[0]
    web.routes["/secret"] = b"#EXTM3U\n#EXTINF:-1,One\nlive/1|A=b\n#EXTINF:-1,File\nfile:///a\n"
    now[0] += 60
    eventually(listed.channels)
    assert listed.channels() == [Channel("One", f"{web.url}/live/1|A=b")]
    web.routes["/secret"] = b"<html>Sign in</html>"
    now[0] += 3600
    eventually(lambda: listed.channels() and len(warnings) == 2)
    assert names(listed.channels()) == ["One"]
    assert len(web.requests) == 3 and "secret" not in str(warnings)


def test_a_source_on_the_web_may_be_a_list_or_one_stream(web):
    web.routes["/tv.m3u"] = b"#EXTM3U\n#EXTINF:-1,One\nhttp://127.0.0.1/1\n"
    web.routes["/hls.m3u"] = b"#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n0.ts\n"
    fixed = [Channel(name, f"{web.url}/{name}.m3u") for name in ("tv", "hls", "down")]
    assert names(ChannelList(fixed, [], print)()) == ["One", "down", "hls"]
    assert names(ChannelList([], [f"{web.url}/tv.m3u"], print)()) == ["One"]
    with pytest.raises(BadInputError, match="one HLS stream, so give it as a source"):
        ChannelList([], [f"{web.url}/hls.m3u"], print)
