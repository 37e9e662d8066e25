"""Headers, passwords and redirects, between two servers on loopback."""

import hashlib
import itertools
from base64 import b64encode
from urllib.request import parse_http_list, parse_keqv_list

import pytest
from commands import main
from feeds import Web
from hypothesis import given, strategies
from playlists import KEY, KEY_TAG, encrypted, playlist

from shotsift.core.channels import default_name, shown_address
from shotsift.core.errors import BadInputError
from shotsift.core.headers import split_headers, with_headers
from shotsift.media.fetching import Fetcher
from shotsift.media.hls import HlsReader

HEADERS = "|User-Agent=Secret/1.0&Referer=http://secret/&X-Token=secret&Cookie=secret=1"


@pytest.fixture
def other():
    with Web() as server:
        yield server


def fetched(source, check=None):
    fetcher = Fetcher("news", source, 5, check)
    return fetcher.content(fetcher.root, 999)


def login(web, who="viewer:secret"):
    return web.url.replace("//", f"//{who}@")


def test_headers_and_passwords_go_only_to_their_own_server(web, other):
    key = KEY_TAG.replace('"key"', f'"{other.url}/key"')
    web.routes["/a"] = playlist(key, "own", f"{web.url}/own", f"{other.url}/there", "moved", "back")
    web.routes["/own"] = other.routes["/there"] = encrypted(b"video")
    other.routes["/key"] = KEY
    basic = f"Basic {b64encode(b'viewer:secret').decode()}"

    def gate(path, headers):
        if headers["Authorization"] != basic:
            return 401, [("WWW-Authenticate", 'Basic realm="tv"')]
        moves = {"/moved": f"{other.url}/there", "/back": f"{other.url}/back"}
        return path in moves and (302, [("Location", moves[path])])

    web.gate = gate
    other.gate = lambda path, _: path == "/back" and (307, [("Location", f"{web.url}/own")])
    checked = []
    fetcher = Fetcher("news", f"{login(web)}/a{HEADERS}", 5, checked.append)
    hls = HlsReader("news", fetcher.root, fetcher)
    assert [hls.content(segment) for segment in hls.playlist.segments] == [b"video"] * 5
    names = "User-Agent", "Referer", "X-Token", "Cookie"
    assert {tuple(map(sent.get, names)) for sent in web.headers} == {
        ("Secret/1.0", "http://secret/", "secret", "secret=1")
    }
    assert len(other.headers) == 4
    assert not any("Authorization" in h or "secret" in str(h).lower() for h in other.headers)
    assert sorted(checked) == sorted(s.url + path for s in (web, other) for path in s.requests)


def test_an_address_that_the_check_refuses_is_never_called(web, other):
    def check(address):
        if not address.startswith(f"{web.url}/"):
            raise BadInputError("not allowed")

    web.gate = lambda *_: (302, [("Location", f"{other.url}/")])
    with pytest.raises(BadInputError, match="not allowed"):
        fetched(f"{web.url}/", check)
    assert not other.requests


def digest_gate(offered):
    """Checks as RFC 7616, 3.4.1 says. Each nonce serves two requests."""
    served = itertools.count()
    nonce = ["0"]

    def gate(path, headers):
        given = parse_keqv_list(parse_http_list(headers.get("Authorization", "")[7:]))
        name = given.get("algorithm", "MD5").replace("-", "").lower()

        def digest(*parts):
            return hashlib.new(name, ":".join(parts).encode()).hexdigest()

        if given.get("nonce") == name + nonce[0] and given["response"] == digest(
            digest("viewer", "a, b", "s@cret"),
            *(given[key] for key in ("nonce", "nc", "cnonce", "qop")),
            digest("GET", path),
        ):
            nonce[0] = str((next(served) + 1) // 2)
            return None
        return 401, [("WWW-Authenticate", line.format(nonce[0])) for line in offered]

    return gate


MD5 = 'Digest realm="a, b", nonce="md5{}", qop="auth"'
SHA = 'Digest realm="a, b", qop="auth-int, auth", algorithm=SHA-256, nonce="sha256{}"'
OTHER = 'Digest realm="a, b", qop="auth", algorithm="SHA-512-256", nonce="{}"'


@pytest.mark.parametrize("offered", [[MD5], [SHA, MD5], [OTHER, MD5], ['Basic realm="c"', SHA]])
def test_a_digest_login_never_sends_the_password_itself(web, offered):
    web.routes["/a"], web.gate = b"video", digest_gate(offered)
    fetcher = Fetcher("news", f"{login(web, 'viewer:s%40cret')}/a?b=c")
    assert [fetcher.content(fetcher.root, 99) for _ in range(4)] == [b"video"] * 4
    assert len(web.requests) == 6
    assert not any("Basic" in sent.get("Authorization", "") for sent in web.headers)


def test_a_server_that_does_not_ask_still_gets_its_password(web):
    web.routes["/a"] = b"video"
    web.gate = lambda _, headers: None if "Authorization" in headers else (404, [])
    assert fetched(f"{login(web)}/a") == b"video"


def test_a_refusal_names_its_cause_and_no_secret(web, other):
    other.gate = lambda path, _: (404 if "secret" in path else 403, [])
    withheld = f"it leads to {other.url}, which answered {{}}; .* goes only to {web.url}$".format
    for gate, source, cause in [
        (digest_gate([MD5]), login(web), "401; it refused the password"),
        (digest_gate([MD5]), web.url, "401; it wants a password"),
        (digest_gate([OTHER]), login(web), "only MD5 and SHA-256"),
        (lambda *_: (302, [("Location", other.url)]), login(web), withheld(403)),
        (lambda *_: (302, [("Location", f"{other.url}/secret?a|b=c&d")]), web.url, withheld(404)),
        (lambda *_: (302, [("Location", "/secret")]), login(web), "redirects more than 10"),
        (lambda *_: (302, [("Location", "file:///secret")]), web.url, "not a web address"),
    ]:
        web.gate = gate
        with pytest.raises(BadInputError, match=cause) as raised:
            fetched(f"{source}/secret{HEADERS}")
        assert "secret" not in str(raised.value).lower()


def test_a_malformed_answer_puts_no_address_in_the_log(web, caplog, tmp_path):
    main(["status", "--data", str(tmp_path)])  # Any command sets logging up.
    web.gate = lambda *_: (200, [("Content-Type", "multipart/x-mixed-replace"), ("a b", "c")])
    assert fetched(f"{web.url}/secret") == b""
    assert "secret" not in caplog.text


@given(strategies.text() | strategies.text("a=&|%\r\n :0D"))
def test_a_value_stays_one_header_or_is_refused(value):
    if value.isprintable():
        source = with_headers("http://127.0.0.1/a", {"user-agent": value})
        assert split_headers(source) == ("http://127.0.0.1/a", {"User-Agent": value.strip()})
    else:
        with pytest.raises(BadInputError, match="control character"):
            with_headers("http://127.0.0.1/a", {"user-agent": value})


@pytest.mark.parametrize(
    "tail", ["A=secret%0D%0AB:%20c", "A=1&secret", "Host=secret", "A=1&se cret=1"]
)
def test_bad_headers_are_refused_without_being_quoted(tail):
    with pytest.raises(BadInputError, match="header") as raised:
        shown_address(f"http://127.0.0.1/a|{tail}")
    assert "cret" not in str(raised.value)


def test_headers_are_no_part_of_what_is_shown():
    source = "http://127.0.0.1|Referer=http://a@secret/"
    assert shown_address(source) == "http://127.0.0.1"
    assert default_name(source) == default_name("http://127.0.0.1")
