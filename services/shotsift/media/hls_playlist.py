"""Parses HLS playlists (RFC 8216, and its second edition's variables). It fetches nothing."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, NamedTuple
from urllib.parse import unquote, urljoin, urlsplit

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES

_QUOTED = re.compile(r'(?<![A-Z])([A-Z]++)="([^"]*)"')
_REFERENCE = re.compile(r"\{\$([A-Za-z0-9_-]+)\}")
_LONGEST_SECONDS = 10**9


class Key(NamedTuple):
    method: str
    address: str
    iv: str | None


class InitSection(NamedTuple):
    address: str
    span: range | None
    key: Key | None


@dataclass(frozen=True)
class MediaSegment:
    """One segment. `start_seconds` counts from its playlist's start, and `aired` from 1970."""

    sequence: int
    start_seconds: float = field(compare=False)
    seconds: float
    aired: float | None
    address: str
    span: range | None
    header: InitSection | None
    key: Key | None
    is_missing: bool
    follows_a_splice: bool

    @property
    def end_seconds(self) -> float:
        return self.start_seconds + self.seconds

    @property
    def addresses(self) -> list[str]:
        """Gives its own, and those of its initialization section and of their keys."""
        parts = self, self.key, self.header, self.header and self.header.key
        return [part.address for part in parts if part]


class Rendition(NamedTuple):
    """A playlist of sound or subtitles. It has no address if the video carries it."""

    address: str
    language: str
    is_default: bool
    is_forced: bool


class Variant(NamedTuple):
    address: str
    lines: int
    bandwidth: int
    sounds: Sequence[Rendition]
    subtitles: Sequence[Rendition]


@dataclass(frozen=True)
class Playlist:
    """Has segments, or else variants."""

    segments: list[MediaSegment]
    variants: list[Variant]
    # Those of sound, subtitles and key frames alone.
    other_playlists: list[str]
    variables: Mapping[str, str]
    has_ended: bool
    target_seconds: float

    @property
    def seconds(self) -> float:
        return self.segments[-1].end_seconds if self.segments else 0.0


def is_playlist(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"#EXTM3U")


def parse_playlist(name: str, text: str, address: str, imports: Mapping[str, str]) -> Playlist:
    """Takes its `address` after redirects, and the variables of the playlist that named it."""
    import m3u8

    text, variables = _substituted(name, text, address, imports)
    try:
        parsed = m3u8.parse(text, custom_tags_parser=_note_key_of_map)
        is_fixed = parsed["playlist_type"] == "vod" or address.startswith("file:")
        others = parsed["media"] + parsed["iframe_playlists"]
        return Playlist(
            _segments(parsed, address),
            _variants(parsed, address),
            [urljoin(address, other["uri"]) for other in others if other.get("uri")],
            variables,
            has_ended=parsed["is_endlist"] or is_fixed,
            target_seconds=min(max(parsed.get("targetduration", 1), 1), _LONGEST_SECONDS),
        )
    except (ValueError, LookupError, TypeError, OverflowError):
        raise BadInputError(f"{name}: not an HLS playlist") from None


def _substituted(
    name: str, text: str, address: str, imports: Mapping[str, str]
) -> tuple[str, dict[str, str]]:
    """Replaces each {$variable} by the value that an earlier EXT-X-DEFINE gave it."""
    variables: dict[str, str] = {}
    pairs = (pair.partition("=") for pair in urlsplit(address).query.split("&"))
    query = {key: unquote(value) for key, _, value in pairs if value}
    room = MAX_TEXT_FILE_BYTES

    def value_of(reference: re.Match[str]) -> str:
        nonlocal room
        value = variables.get(reference[1])
        if value is None or '"' in value or not value.isprintable():
            raise BadInputError(f"{name}: its playlist has no value for {reference[0][:60]}")
        if (room := room - len(value)) < 0:
            raise BadInputError(f"{name}: its playlist's variables make it too long")
        return value

    lines = [line.strip() for line in text.splitlines()]
    for number, line in enumerate(lines):
        if line.startswith("#EXT-X-DEFINE:"):
            given = dict(_QUOTED.findall(line))
            if "NAME" in given and "VALUE" in given:
                variables[given["NAME"]] = given["VALUE"]
            elif (imported := given.get("IMPORT", "")) in imports:
                variables[imported] = imports[imported]
            # A saved playlist has lost its query, and its files need no token.
            elif (key := given.get("QUERYPARAM")) and (key in query or address.startswith("file:")):
                variables[key] = query.get(key, "")
        elif line.startswith("#EXT-X-") or not line.startswith("#"):
            lines[number] = _REFERENCE.sub(value_of, line)
    return "\n".join(lines), variables


def _note_key_of_map(line: str, _: int, data: dict[str, Any], state: dict[str, Any]) -> bool:
    """Gives an initialization section the key that was in force at its tag (RFC 8216, 4.3.2.4)."""
    if line.startswith("#EXT-X-KEY"):
        if section := state["current_segment_map"]:
            section.setdefault("key", state["current_key"])
        data["keys"].clear()  # m3u8 would search them all for each new one.
    return False


def _segments(parsed: dict[str, Any], base: str) -> list[MediaSegment]:
    segments: list[MediaSegment] = []
    for entry in (entry for entry in parsed["segments"] if "uri" in entry):
        before = segments[-1] if segments else None
        date, section = entry.get("current_program_date_time"), entry.get("init_section")
        if not 0 <= entry["duration"] < _LONGEST_SECONDS:
            raise ValueError
        segments.append(
            MediaSegment(
                sequence=(parsed["media_sequence"] or 0) + len(segments),
                start_seconds=before.end_seconds if before else 0.0,
                seconds=entry["duration"],
                aired=date and date.replace(tzinfo=date.tzinfo or UTC).timestamp(),
                address=urljoin(base, entry["uri"]),
                span=_span(entry, before.span.stop if before and before.span else 0),
                header=_init_section(section, entry.get("key"), base) if section else None,
                key=_key(entry.get("key"), base),
                is_missing=bool(entry["gap_tag"]),
                follows_a_splice=entry["discontinuity"],
            )
        )
    return segments


def _init_section(section: dict[str, Any], segment_key: Any, base: str) -> InitSection:
    # If no key came after its tag, it has the same key as its segments.
    key = _key(section.get("key", segment_key), base)
    return InitSection(urljoin(base, section["uri"]), _span(section, 0), key)


def _key(tag: dict[str, str] | None, base: str) -> Key | None:
    if not tag or tag["method"] == "NONE":
        return None
    return Key(tag["method"], urljoin(base, tag.get("uri", "")), tag.get("iv"))


def _span(entry: dict[str, Any], default_start: int) -> range | None:
    if not entry.get("byterange"):
        return None
    length, _, start = entry["byterange"].partition("@")
    first = int(start) if start else default_start
    if min(first, int(length)) < 0:
        raise ValueError
    return range(first, first + int(length))


def _variants(parsed: dict[str, Any], base: str) -> list[Variant]:
    groups: dict[tuple[str, str], list[Rendition]] = {}
    for media in parsed["media"]:
        rendition = Rendition(
            urljoin(base, media["uri"]) if media.get("uri") else "",
            media.get("language") or media.get("name") or "text",
            is_default=media.get("default") == "YES",
            is_forced=media.get("forced") == "YES",
        )
        groups.setdefault((media.get("type", "").lower(), media.get("group_id", "")), []).append(
            rendition
        )
    variants = []
    for variant in parsed["playlists"]:
        info = variant["stream_info"]
        lines = int(info.get("resolution", "0").strip('"').rpartition("x")[2])
        own = (groups.get((kind, info.get(kind)), ()) for kind in ("audio", "subtitles"))
        address = urljoin(base, variant["uri"])
        variants.append(Variant(address, lines, info.get("bandwidth", 0), *own))
    return variants
