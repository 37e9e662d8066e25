"""Reads the list of channels from TOML or from an IPTV M3U file, and again when it changes."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from shotsift.config.settings import CHANNELS_KEY, read_toml
from shotsift.core.channels import Channel, default_name, is_feed, scheme_of, shown_address
from shotsift.core.errors import BadInputError
from shotsift.core.textfile import read_text

# The title follows the first comma that is outside quotation marks.
_TITLE = re.compile(r'#EXTINF:(?:[^",]|"[^"]*")*,(.*)', re.IGNORECASE)


def read_channels(path: Path, warn: Callable[[str], None]) -> list[Channel]:
    if path.suffix.lower() in (".m3u", ".m3u8"):
        return list(_from_m3u(path, warn))
    channels = list(_from_toml(path))
    for name, count in Counter(channel.name.casefold() for channel in channels).items():
        if count > 1:
            raise BadInputError(f"{path}: two channels are named {name!r}")
    return channels


def _from_toml(path: Path) -> Iterator[Channel]:
    entries = read_toml(path).get(CHANNELS_KEY, [])
    if not isinstance(entries, list):
        raise BadInputError(f"{path}: write each channel as a [[{CHANNELS_KEY}]] table")
    for number, entry in enumerate(entries, 1):
        keys = set(entry) if isinstance(entry, dict) else set()
        if not {"name", "source"} <= keys <= {"name", "source", "programme", "name_pattern"}:
            raise BadInputError(
                f"{path}: channel {number} takes name, source and perhaps programme or name_pattern"
            )
        name, source = " ".join(str(entry["name"]).split()), str(entry["source"]).strip()
        if not (name and source):
            raise BadInputError(f"{path}: channel {number} needs a name and a source")
        if is_feed(source):
            shown_address(source)
        else:
            source = str(path.absolute().parent / Path(source).expanduser())
        programme = entry.get("programme", "")
        wanted = ",".join(map(str, programme)) if isinstance(programme, list) else str(programme)
        yield Channel(name, source, wanted, name_pattern=str(entry.get("name_pattern", "")))


def _from_m3u(path: Path, warn: Callable[[str], None]) -> Iterator[Channel]:
    """Yields an M3U file's channels. It skips bad entries, as users rarely write such lists."""
    title, names, sources = "", set(), set()
    for number, line in enumerate(map(str.strip, read_text(path).splitlines()), 1):
        if match := _TITLE.match(line):
            title = " ".join("".join(c if c.isprintable() else " " for c in match[1]).split())
        elif line and not line.startswith("#"):
            try:
                if scheme_of(line) not in ("", "file") and line not in sources:
                    fallback = default_name(line)
                    name = (
                        f"{title} ({fallback})" if title.casefold() in names else title or fallback
                    )
                    names.add(name.casefold())
                    sources.add(line)
                    yield Channel(name, line)
            except BadInputError as error:
                warn(f"{path}, line {number}: {error}")
            title = ""


class ChannelList:
    """Returns the current channels when called. A file that turns invalid keeps its last ones."""

    def __init__(
        self, fixed: Sequence[Channel], files: Sequence[Path], warn: Callable[[str], None]
    ) -> None:
        self._fixed = fixed
        self._warn = warn
        self._stamps = {path: _stamp(path) for path in files}
        self._listed = {path: read_channels(path, warn) for path in files}

    def __call__(self) -> list[Channel]:
        for path, before in self._stamps.items():
            # An editor may empty the file for a moment while it saves.
            if (now := _stamp(path)) != before and now[1]:
                self._stamps[path] = now
                try:
                    self._listed[path] = read_channels(path, self._warn)
                except BadInputError as error:
                    self._warn(f"{error}; the channels stay as they were")
        every = [*self._fixed, *(channel for some in self._listed.values() for channel in some)]
        return list({channel.name.casefold(): channel for channel in reversed(every)}.values())


def _stamp(path: Path) -> tuple[int, int]:
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_ctime_ns, status.st_size
