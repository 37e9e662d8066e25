"""Reads the channels of an IPTV M3U list."""

import re
from collections.abc import Callable, Iterator
from urllib.parse import urljoin

from shotsift.core.channels import Channel, default_name, scheme_of
from shotsift.core.errors import BadInputError
from shotsift.core.headers import with_headers

# The title follows the first comma that is outside quotation marks, or the last if one is stray.
_ENTRY = re.compile(r'#EXTINF:((?:[^",]|"[^"]*")*+|.*),(.*)', re.IGNORECASE)
_HEADER = r"http-(user-agent|referr?er|origin|cookie)\s*=\s*"
_OPTION = re.compile(rf"#EXTVLCOPT\s*:\s*:?{_HEADER}(?:\"(.*)\"|(.*))", re.IGNORECASE)
_ATTRIBUTE = re.compile(rf'{_HEADER}"([^"]*)"', re.IGNORECASE)


def m3u_channels(
    text: str, shown: str, warn: Callable[[str], None], base: str = ""
) -> Iterator[Channel]:
    """Skips bad entries, as users rarely write such lists. `base` is the list's web address."""
    title, names, sources = "", set(), set()
    headers: dict[str, str] = {}
    # Not splitlines(), which would also break a line at a control character in a header's value.
    for number, line in enumerate(map(str.strip, re.split(r"\r*\n|\r", text)), 1):
        if match := _ENTRY.match(line):
            title = " ".join("".join(c if c.isprintable() else " " for c in match[2]).split())
            headers |= dict(_ATTRIBUTE.findall(match[1]))
        elif match := _OPTION.fullmatch(line):
            headers[match[1]] = match[2] or match[3] or ""
        elif line and not line.startswith("#"):
            try:
                source = with_headers(_absolute(line, base), headers)
                if scheme_of(source) not in ("", "file") and source not in sources:
                    fallback = default_name(source)
                    name = title or fallback
                    name = f"{name} ({fallback})" if name.casefold() in names else name
                    names.add(name.casefold())
                    sources.add(source)
                    yield Channel(name, source)
            except BadInputError as error:
                warn(f"{shown}, line {number}: {error}")
            title, headers = "", {}


def _absolute(entry: str, base: str) -> str:
    address, bar, headers = entry.partition("|")
    try:
        return entry if scheme_of(entry) else urljoin(base, address) + bar + headers
    except ValueError:
        raise BadInputError("an address is malformed") from None
