"""Reading lists of channels."""

import pytest

from shotsift.config.channel_list import read_channels
from shotsift.core.errors import BadInputError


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
