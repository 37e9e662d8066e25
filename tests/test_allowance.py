"""What the operator's settings let a request name. Nothing here opens a connection."""

import os
import random
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from shotsift.config.settings import load_settings
from shotsift.core.allowed_folders import AllowedFolders
from shotsift.core.allowed_hosts import AllowedHosts
from shotsift.core.errors import BadInputError

HOSTS = AllowedHosts(["tv.test", "*.cdn.test", "one.test:8080", "[2001:db8::1]", "233.252.0.0/24"])


def outcome(folders, path):
    try:
        return folders.check(path)
    except BadInputError as error:
        return str(error).removeprefix(f"{path}: ")


def test_a_path_is_allowed_only_if_the_system_would_stay_inside(tmp_path):
    """Over random trees of links. What lies outside never changes an answer."""
    chance, allowed = random.Random(1), 0
    for tree in range(10):
        root = tmp_path / str(tree)
        for name in ("in/a/b", "in/b", "out/a", "inner"):
            (root / name).mkdir(parents=True)
        words = ["a", "b", "x", "y", "..", ".", "in", "out", "inner"]

        def some_path(start):
            return Path(start, *chance.choices(words, k=chance.randint(1, 4)))  # noqa: B023

        for link in ("in/x", "in/y", "in/a/x", "in/b/y", "out/x"):
            (root / link).symlink_to(some_path(chance.choice(["", root, root / "in"])))
        folders, paths = AllowedFolders([root / "in"]), [some_path(root / "in") for _ in range(200)]
        answers = [outcome(folders, path) for path in paths]
        for path, answer in zip(paths, answers, strict=True):
            if isinstance(answer, Path) and os.path.exists(path):  # noqa: PTH110
                allowed += 1
                assert answer == path.resolve() and answer.is_relative_to(root / "in")
        (root / "out").rename(root / "elsewhere"), (root / "inner").rmdir()
        assert answers == [outcome(folders, path) for path in paths]
    assert allowed > 200


def test_an_allowed_folder_may_itself_be_a_link(tmp_path):
    (tmp_path / "disk/video").mkdir(parents=True)
    (tmp_path / "short").symlink_to("disk")
    folders = AllowedFolders([tmp_path / "short/video"])
    for start in ("short", "disk"):
        assert folders.check(tmp_path / start / "video/a.ts") == tmp_path / "disk/video/a.ts"
        assert outcome(folders, tmp_path / start) == "it leads outside the allowed folders"
    assert AllowedFolders([Path("/")]).check(tmp_path) == tmp_path


def test_a_link_too_deep_to_look_at_is_refused(tmp_path):
    (folder := tmp_path / "in").mkdir()
    at = folder
    for _ in range(17):
        (at / ("d" * 250)).mkdir()
        (at / "s").symlink_to("d" * 250)
        at /= "s"
    (at / "out").symlink_to(tmp_path)
    assert outcome(AllowedFolders([folder]), at / "out") == "File name too long"
    while at != folder:  # It is too deep for pytest to delete.
        for link in ("out", "s"):
            (at / link).unlink(missing_ok=True)
        (at := at.parent).joinpath("d" * 250).rmdir()


@pytest.mark.parametrize(
    "address",
    [
        "http://tv.test",
        "HTTPS://user:p%40ss@TV.test:444/a b?key=@other.test#x",
        "https://a.b.cdn.test/x",
        "http://one.test:8080/",
        "http://[2001:DB8:0::1]/",
        "rtmp://tv.test/app/key",
        "tcp://tv.test:9000",
        "udp://@233.252.0.7:5000",
    ],
)
def test_allowed_addresses(address):
    assert HOSTS.holds(address)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("http://tv.test:SECRET@other.test/", "other.test is not allowed"),
        ("http://other.test/SECRET@tv.test", "other.test is not allowed"),
        ("http://other.test#SECRET@tv.test", "other.test is not allowed"),
        ("http://tv.test.other.test/SECRET", "is not allowed"),
        ("http://notcdn.test", "is not allowed"),
        ("http://cdn.test", "is not allowed"),
        ("http://one.test/", "on that port"),
        ("http://233.252.0.007/", "is not allowed"),
        ("http://other.test\\@tv.test/", "must be like"),
        ("http://a:SECRET@b@tv.test/", "must be like"),
        ("http://a:SECRET/x@tv.test/", "must be like"),
        ("http://tv%2etest/", "must be like"),
        ("http://tv\u3002test/", "must be like"),
        ("http://tv.te\u017ft/", "must be like"),
        ("http://tv.test/\nSECRET", "must be like"),
        ("http://tv.test:65616/", "must be like"),
        (f"rtmp://{'a' * 250}.cdn.test/", "must be like"),
        ("-", "must be like"),
        ("file:///SECRET", "must be like"),
        ("concat:http://tv.test/a", "must be like"),
        ("rtsp://a:SECRET@tv.test/", "only http"),
        ("rtp://233.252.0.7:5000", "only http"),
        ("tcp://tv.test:9000?listen=1", "no options"),
        ("udp://233.252.0.7:5000?localport=1", "no options"),
        ("udp://tv.test:5000", "multicast"),
    ],
)
def test_refused_addresses(address, cause):
    with pytest.raises(BadInputError, match=cause) as raised:
        HOSTS.check(address)
    assert "secret" not in str(raised.value).lower()


def test_libraries_read_an_allowed_address_as_the_check_does():
    chance, allowed = random.Random(2), 0
    pieces = ["tv.test", "other.test", *"@@:/\\?#.;[] \t", "%2f", "%40", "80"]
    for _ in range(20_000):
        address = "http://" + "".join(chance.choices(pieces, k=chance.randint(1, 5)))
        if HOSTS.holds(address):
            allowed += 1
            called = requests.Request("GET", address).prepare().url
            assert urlsplit(address).hostname == urlsplit(called).hostname == "tv.test"
    assert allowed > 300


def test_the_settings(tmp_path):
    nothing = load_settings({}, {}).allowance()
    assert not (nothing.folders.holds("/a") or nothing.hosts.names or nothing.allows_removal)
    (file := tmp_path / "s.toml").write_text(
        'allow_folders = ["a, b", "/c"]\nallow_hosts = ["TV.test", "*.cdn.test:80"]'
    )
    settings = load_settings({"config": str(file)}, {})
    assert settings.allow_folders == (tmp_path / "a, b", Path("/c"))
    assert settings.allow_hosts == ("*.cdn.test:80", "tv.test")
    assert load_settings({"allow_folders": "/a b, /c,"}, {}).allowance().folders.names == [
        "/a b",
        "/c",
    ]
    assert load_settings({"allow_folders": ""}, {}).allow_folders == ()
    for rule in ("*", "*.0.0.1", "http://a:SECRET@tv.test", "tv.test/live", "10.0.0.1/8", ".test"):
        with pytest.raises(BadInputError, match="--allow-hosts must be hosts like") as raised:
            load_settings({"allow_hosts": rule}, {})
        assert "SECRET" not in str(raised.value)
