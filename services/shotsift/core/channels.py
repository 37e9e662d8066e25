"""A channel: a live feed or a watched folder, under a name."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import urlsplit

import xxhash

from shotsift.core.errors import BadInputError
from shotsift.core.headers import split_headers

STANDARD_INPUT = "-"
BYTE_SCHEMES = ("udp", "tcp")
WEB_SCHEMES = ("http", "https")
FRAMED_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "rtp")
_ADDRESS = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://")
# If a mistyped address were taken for a file's name, it would be shown with its password.
_MISTYPED = re.compile(r"(udp|tcp|https?|rtsps?|rtmps?|rtp)(:|//)|[^/]*:[^/]*@", re.IGNORECASE)
# A bare /, ? or # in a password ends the host early, so a piece of the login would be shown as one.
# A real path may have an @ too, as in example.org:80/live@1, so that "host" must have no dot.
_CUT_LOGIN = re.compile(r"\w+://(?=[^/?#]*:)([^/?#]*@)?(?!localhost\b)[^/?#@.\[]*[/?#][^/?=]*@")
# Only tags that describe media count, since a channel list may have an EXT-X-VERSION.
_HLS_TAG = re.compile(r"#EXT-X-(TARGET|STREAM|MEDIA|MAP|KEY|BYTE|END|PROGRAM|DISCONT|DEFINE)")

# Takes a whole address, and raises BadInputError if it may not be called.
AddressCheck = Callable[[str], None]


@dataclass(frozen=True)
class Channel:
    name: str
    # An address with any headers, "-" or a folder. It may hold secrets, so only `shown` is shown.
    source: str = field(repr=False)
    programme: str = ""
    # Whether the channel is finished when its feed ends. A channel from a list reconnects.
    may_end: bool = False
    # These read the channel and air time from the paths in a watched folder.
    name_pattern: str = ""
    name_zone: str = ""
    # Is asked before each connection, and each web request: redirects, playlists, segments, keys.
    check_address: AddressCheck | None = field(default=None, compare=False, repr=False)

    @property
    def is_folder(self) -> bool:
        return not is_feed(self.source)

    @property
    def shown(self) -> str:
        return self.source if self.is_folder else shown_address(self.source)


def is_feed(source: str) -> bool:
    return source == STANDARD_INPUT or bool(_ADDRESS.match(source) or _MISTYPED.match(source))


def is_hls(playlist: str) -> bool:
    """Tells an HLS playlist from a list of channels or files, which has the same first line."""
    return bool(_HLS_TAG.search(playlist))


def scheme_of(source: str) -> str:
    match = _ADDRESS.match(source)
    return match[1].lower() if match else ""


def shown_address(source: str) -> str:
    """Returns only the scheme, host and port, as IPTV and RTMP put their secrets in the path."""
    if source == STANDARD_INPUT:
        return "standard input"
    scheme = scheme_of(source)
    if not scheme:
        raise BadInputError("an address is malformed: it must start like rtsp://")
    if scheme not in (*BYTE_SCHEMES, *WEB_SCHEMES, *FRAMED_SCHEMES):
        raise BadInputError(
            f"{scheme}:// cannot be read; pipe it in as MPEG-TS, and give - as the source"
        )
    address = split_headers(source)[0]
    if _CUT_LOGIN.match(address):
        raise BadInputError(
            "an address is malformed: in a password, write / as %2F, ? as %3F, # as %23, @ as %40"
        )
    try:
        parts = urlsplit(address)
        host = f"[{parts.hostname}]" if ":" in (parts.hostname or "") else parts.hostname or ""
        return f"{scheme}://{host}" + (f":{parts.port}" if parts.port else "")
    except ValueError:
        raise BadInputError(f"a {scheme}:// address has a malformed host or port") from None


def default_name(source: str) -> str:
    if source == STANDARD_INPUT:
        return "stdin"
    place = shown_address(source).partition("://")[2]
    address = split_headers(source)[0].encode(errors="replace")
    return f"{place}-{xxhash.xxh32_hexdigest(address)[:6]}"
