"""Reads the list of channels from TOML or from IPTV M3U lists, and again when they change."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from shotsift.config.m3u import m3u_channels
from shotsift.config.settings import CHANNELS_KEY, read_toml
from shotsift.config.web_list import WebList, may_be_a_list
from shotsift.core.channels import Channel, is_feed, is_hls, shown_address
from shotsift.core.errors import BadInputError
from shotsift.core.headers import with_headers
from shotsift.core.name_patterns import checked_pattern, checked_zone
from shotsift.core.textfile import read_text

_FEED_KEYS, _FOLDER_KEYS = ("programme", "headers"), ("programme", "name_pattern", "name_zone")


def read_channels(path: Path, warn: Callable[[str], None]) -> list[Channel]:
    if path.suffix.lower() in (".m3u", ".m3u8"):
        if is_hls(text := read_text(path)):
            raise BadInputError(f"{path}: it is one HLS stream, so give it as a source")
        return list(m3u_channels(text, str(path), warn))
    entries = read_toml(path).get(CHANNELS_KEY, [])
    if not isinstance(entries, list):
        raise BadInputError(f"{path}: write each channel as a [[{CHANNELS_KEY}]] table")
    channels = []
    for number, entry in enumerate(entries, 1):
        try:
            channels.append(_from_table(entry if isinstance(entry, dict) else {}, path))
        except BadInputError as error:
            raise BadInputError(f"{path}: channel {number}: {error}") from None
    for name, count in Counter(channel.name.casefold() for channel in channels).items():
        if count > 1:
            raise BadInputError(f"{path}: two channels are named {name!r}")
    return channels


def _from_table(entry: dict[str, Any], path: Path) -> Channel:
    name, source = (
        " ".join(str(entry.get("name", "")).split()),
        str(entry.get("source", "")).strip(),
    )
    kind, keys = (
        ("folder", _FOLDER_KEYS) if source and not is_feed(source) else ("feed", _FEED_KEYS)
    )
    if not (name and source) or entry.keys() - {"name", "source", *keys}:
        raise BadInputError(f"a {kind} takes name, source and perhaps {' or '.join(keys)}")
    programme, headers = entry.get("programme", ""), entry.get("headers", {})
    wanted = ",".join(map(str, programme)) if isinstance(programme, list) else str(programme)
    if kind == "folder":
        return Channel(
            name,
            str(path.absolute().parent / Path(source).expanduser()),
            wanted,
            name_pattern=_checked(entry, "name_pattern", checked_pattern),
            name_zone=_checked(entry, "name_zone", checked_zone),
        )
    if not isinstance(headers, dict):
        raise BadInputError('write headers as a table, such as { User-Agent = "Player/1.0" }')
    source = with_headers(source, {key: str(value) for key, value in headers.items()})
    shown_address(source)
    return Channel(name, source, wanted)


def _checked(entry: dict[str, Any], key: str, check: Callable[[str], str]) -> str:
    try:
        return check(str(entry.get(key, "")))
    except ValueError as error:
        raise BadInputError(f"{key} must be {error}") from None


class ChannelList:
    """Returns the current channels when called. A list that turns invalid keeps its last ones.

    A list is a file's path or a web address. A fixed channel's address may turn out to be one too.
    """

    def __init__(
        self, fixed: Sequence[Channel], lists: Sequence[Path | str], warn: Callable[[str], None]
    ) -> None:
        self._warn = warn
        files = [path for path in lists if isinstance(path, Path)]
        self._stamps = {path: _stamp(path) for path in files}
        self._listed = {path: read_channels(path, warn) for path in files}
        self._web = [WebList(address, warn) for address in lists if isinstance(address, str)]
        self._fixed = []
        for channel in fixed:
            with suppress(BadInputError):
                if may_be_a_list(channel.source):
                    self._web.append(WebList(channel.source, warn, must_answer=True))
                    continue
            self._fixed.append(channel)

    def __call__(self) -> list[Channel]:
        for path, before in self._stamps.items():
            # An editor may empty the file for a moment while it saves.
            if (now := _stamp(path)) != before and now[1]:
                self._stamps[path] = now
                try:
                    self._listed[path] = read_channels(path, self._warn)
                except BadInputError as error:
                    self._warn(f"{error}; the channels stay as they were")
        lists = [self._fixed, *self._listed.values(), *(web.channels() for web in self._web)]
        every = [channel for some in lists for channel in some]
        return list({channel.name.casefold(): channel for channel in reversed(every)}.values())


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_ctime_ns, status.st_size
