"""HTTP headers that follow an address, as IPTV players write them: `address|Name=value&...`."""

import re
from collections.abc import Mapping
from urllib.parse import quote, unquote

from shotsift.core.errors import BadInputError

_NAME = r"[A-Za-z][A-Za-z0-9_-]*"
_START = re.compile(rf"\|(?={_NAME}=)")
# These say where a request goes and how it is framed, which is not a list's business.
_RESERVED = {"host", "range", "content-length", "transfer-encoding", "upgrade"}


def split_headers(source: str) -> tuple[str, dict[str, str]]:
    """Returns the address and its headers. An error never quotes them, as they may be secret."""
    address, *groups = _START.split(source)
    headers = {}
    for pair in filter(None, "&".join(groups).split("&")):
        name, equals, value = pair.partition("=")
        if not equals:
            raise BadInputError("write headers as address|Name=value&Name=value, with %26 for &")
        name, value = _checked(name, unquote(value))
        headers[name] = value
    return address.rstrip(), headers


def with_headers(source: str, headers: Mapping[str, str]) -> str:
    """Adds headers to a source. Those that it has already win."""
    address, own = split_headers(source)
    every = dict(_checked(*header) for header in headers.items()) | own
    pairs = "&".join(f"{name}={quote(value, safe='')}" for name, value in every.items())
    return f"{address}|{pairs}" if pairs else source


def _checked(name: str, value: str) -> tuple[str, str]:
    if not re.fullmatch(_NAME, name):
        raise BadInputError("a header's name may have only letters, digits, - and _")
    if name.lower() in _RESERVED:
        raise BadInputError(f"the header {name.title()} cannot be set")
    if not value.isprintable():
        raise BadInputError("a header's value has a line break or another control character")
    return "Referer" if name.lower() == "referrer" else name.title(), value.strip()
