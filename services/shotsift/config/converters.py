"""Converts a setting's text to its value. A ValueError's message follows "it must be"."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from shotsift.core.allowed_hosts import AllowedHosts
from shotsift.models.speech.facts import LANGUAGES

T = TypeVar("T")
N = TypeVar("N", bound=float)
_REDIS_URL = "a URL like redis://:password@host:6379, with the password percent-encoded"


def number(kind: Callable[[str], N], low: float, high: float) -> Callable[[str], N]:
    def convert(text: str) -> N:
        with suppress(ValueError):
            if low <= (value := kind(text)) <= high:
                return value
        raise ValueError(f"a {'whole ' if kind is int else ''}number from {low:,} to {high:,}")

    return convert


def choice(*names: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        if text.lower() not in names:
            raise ValueError(f"one of {', '.join(names)}")
        return text.lower()

    return convert


def switch(text: str) -> bool:
    yes, no = ("true", "yes", "on", "1"), ("false", "no", "off", "0")
    return choice(*yes, *no)(text) in yes


def on_or_off(text: str) -> bool:
    """Is a switch whose flag takes a value."""
    return switch(text)


def speech_mode(text: str) -> str:
    with suppress(ValueError):
        return "on" if switch(text) else "off"
    return choice("auto", "on", "off")(text)


def language_code(text: str) -> str:
    """Takes a regional form too, such as pt-BR."""
    code = re.split("[-_]", text.strip().lower())[0]
    if code not in LANGUAGES:
        raise ValueError("a two-letter language code that Whisper knows, such as zh or ar, or any")
    return code


def path(text: str) -> Path:
    with suppress(RuntimeError):
        if text:
            return Path(text).expanduser()
    raise ValueError("a path")


def path_or_address(text: str) -> Path | str:
    return text if re.match("https?://", text, re.IGNORECASE) else path(text)


def paths(text: str) -> tuple[Path, ...]:
    return tuple(path(name.strip()) for name in text.split(",") if name.strip())


def hosts(text: str) -> tuple[str, ...]:
    with suppress(ValueError):
        return tuple(AllowedHosts(names(text)).names)
    raise ValueError("hosts like tv.example.org, *.example.org, 10.0.0.5:8080 or 239.1.0.0/16")


def reachable_address(text: str) -> str:
    """Takes a host that can be connected to, with or without a port."""
    bare_ipv6 = text.count(":") > 1 and "[" not in text
    with suppress(ValueError):
        parts = urlsplit(f"//[{text}]" if bare_ipv6 else f"//{text}")
        well_formed = re.fullmatch(r"[\w.:\[\]-]*[\w.\]]", text) and parts.port != 0
        if not text or (well_formed and parts.hostname not in (None, "0.0.0.0", "::")):
            return text
    raise ValueError("an address that others can reach, like query1 or 10.0.0.5:50051")


def matching(pattern: str, description: str) -> Callable[[str], str]:
    def convert(text: str) -> str:
        if text and not re.fullmatch(pattern, text):
            raise ValueError(description)
        return text

    return convert


def redis_url(text: str) -> str:
    try:
        parts = urlsplit(text) if text else None
        if parts and (
            parts.scheme not in ("redis", "rediss", "unix")
            or "@" in parts.path + parts.query + parts.fragment
            or re.search(r"\s", text)
            or parts.port == 0
        ):
            raise ValueError
    except ValueError:
        raise ValueError(_REDIS_URL) from None
    return text


def names(text: str) -> tuple[str, ...]:
    return tuple(sorted({name.lower() for name in text.replace(",", " ").split()}))


days = number(float, 0, 1_000_000)


def by_channel(
    convert: Callable[[str], T], example: str
) -> Callable[[str], tuple[tuple[str, T], ...]]:
    def convert_pairs(text: str) -> tuple[tuple[str, T], ...]:
        pairs = [item.rpartition("=") for item in text.split(",") if item.strip()]
        with suppress(ValueError):
            if all(name.strip() for name, _, _ in pairs):
                return tuple((name.strip().casefold(), convert(value)) for name, _, value in pairs)
        raise ValueError(f"like {example}")

    return convert_pairs


def some_of(*allowed: str) -> Callable[[str], tuple[str, ...]]:
    def convert(text: str) -> tuple[str, ...]:
        if not set(names(text)) <= set(allowed):
            raise ValueError(f"some of {', '.join(allowed)}")
        return names(text)

    return convert
