"""Reads HLS playlists, their segments and their subtitles.

FFmpeg's own reader keeps the programme date-time to itself, cannot resume, and takes a timeout for
the end.
"""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC
from typing import Any
from urllib.parse import urljoin

import m3u8

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES
from shotsift.media.captions.cues import LATE_SECONDS, Cue, is_forced, track_name
from shotsift.media.captions.formats import parse_subtitles
from shotsift.media.fetching import Chunks, Fetcher

_MAX_SEGMENT_BYTES = 512 * 2**20
# A subtitle playlist may run this far ahead of the video's.
_SUBTITLE_LEAD_SECONDS = 30
_SUBTITLE_TIMEOUT_SECONDS, _SUBTITLE_REST_SECONDS = 2, 10
# Segments that have left the playlist still count for the shots that wait.
_SUBTITLE_SEGMENTS_KEPT = 300
# Playlists round their times, so segments this near each other leave no hole.
_JOIN_SECONDS, _ROUNDING_SECONDS = 0.5, 0.05
# More lines than the model can use only cost time.
_ENOUGH_LINES = 480
# The video and each subtitle track may have a key of its own.
_KEYS_KEPT = 32


class UnreadableError(BadInputError):
    """What was fetched is in a form that is not read, so fetching it again will not help."""


def is_playlist(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"#EXTM3U")


@dataclass(frozen=True)
class MediaSegment:
    """One segment of an HLS playlist. `aired` is in seconds since 1970."""

    sequence: int
    seconds: float
    aired: float | None
    address: str
    span: range | None
    header: tuple[str, range | None] | None
    key: tuple[str, str | None] | None
    is_missing: bool
    follows_a_splice: bool


@dataclass(frozen=True)
class Playlist:
    segments: list[MediaSegment]
    has_ended: bool
    target_seconds: float


class HlsReader:
    """Fetches a playlist and its segments. Raises BadInputError for any that cannot be read."""

    def __init__(self, name: str, address: str, fetcher: Fetcher | None = None) -> None:
        self._name = name
        self.fetcher = fetcher or Fetcher(name, address)
        # Set if the sound has a playlist of its own.
        self.sound_address = ""
        # Is called with each segment just before it is played.
        self.on_segment: Callable[[MediaSegment], None] = lambda segment: None
        self._address = address
        self.subtitles: dict[str, str] = {}
        # The air times of the subtitle segments that were read, by track and number.
        self._read: dict[str, dict[int, tuple[float, float]]] = {}
        self._subtitles_from = -math.inf
        self._resting_until: dict[str, float] = defaultdict(float)
        self._keys: dict[str, bytes] = {}
        # Cues on the video's own clock, appended as they are fetched.
        self.cues: list[Cue] = []
        # Whether a track that is not forced has had any, and why other tracks are not read.
        self.has_words = False
        self.unread: dict[str, str] = {}
        self.playlist = self._first_playlist()
        timeout = None if self.playlist.has_ended else _SUBTITLE_TIMEOUT_SECONDS
        self._text_fetcher = self.fetcher.sibling(timeout)
        self.duration_seconds = sum(segment.seconds for segment in self.playlist.segments)
        self.aired_seconds = self.playlist.segments[0].aired if self.playlist.segments else None

    def recording(self, first_segment: int = 0) -> Chunks:
        """Yields the content of every segment that the playlist holds now."""
        self.fetch_subtitles(math.inf)
        header = None
        for segment in self.playlist.segments[first_segment:]:
            if not segment.is_missing:
                self.on_segment(segment)
                yield (b"" if segment.header == header else self.header(segment)) + self.content(
                    segment
                )
                header = segment.header

    def open_sound(self, timeout_seconds: float) -> "HlsReader":
        return HlsReader(self._name, self.sound_address, self.fetcher.sibling(timeout_seconds))

    def reload(self) -> None:
        self.playlist = self._media_playlist(self._address)

    def close(self) -> None:
        self.fetcher.close()
        self._text_fetcher.close()

    def _first_playlist(self) -> Playlist:
        parsed, base = self._parse(self._address, self.fetcher)
        if not parsed.is_variant:
            return self._playlist_of(parsed, base)
        if not parsed.playlists:
            raise BadInputError(f"{self._name}: the playlist has no video")

        def fitness(variant: Any) -> tuple[bool, int]:
            info = variant.stream_info
            lines = info.resolution[1] if info.resolution else 0
            is_enough = lines >= _ENOUGH_LINES
            return is_enough, (info.bandwidth or 0) * (-1 if is_enough else 1)

        variant = max(parsed.playlists, key=fitness)
        self._address = urljoin(base, variant.uri)
        for media in variant.media:
            if media.type == "SUBTITLES" and media.uri:
                language, forced = media.language or media.name or "text", media.forced == "YES"
                track = track_name(language, self.subtitles, forced=forced)
                self.subtitles[track] = urljoin(base, media.uri)
        sounds = [media for media in variant.media if media.type == "AUDIO"]
        sound = min(sounds, key=lambda media: media.default != "YES", default=None)
        self.sound_address = urljoin(base, sound.uri) if sound and sound.uri else ""
        return self._media_playlist(self._address)

    def _media_playlist(self, address: str) -> Playlist:
        return self._playlist_of(*self._parse(address, self.fetcher))

    def _parse(self, address: str, fetcher: Fetcher) -> tuple[Any, str]:
        content = fetcher.content(address, MAX_TEXT_FILE_BYTES)
        try:
            if is_playlist(content):
                return m3u8.loads(content.decode("utf-8-sig")), fetcher.address
        except (ValueError, LookupError, TypeError, m3u8.ParseError):
            pass
        raise BadInputError(f"{self._name}: not an HLS playlist")

    def _playlist_of(self, parsed: Any, base: str) -> Playlist:
        segments: list[MediaSegment] = []
        try:
            for number, entry in enumerate(filter(lambda s: s.uri, parsed.segments)):
                date, header, key = entry.current_program_date_time, entry.init_section, entry.key
                if key and key.method not in ("NONE", "AES-128"):
                    raise UnreadableError(f"{self._name}: it is protected with {key.method}")
                follows = segments[-1].span if segments else None
                segment = MediaSegment(
                    sequence=(parsed.media_sequence or 0) + number,
                    seconds=entry.duration or 0.0,
                    aired=date and date.replace(tzinfo=date.tzinfo or UTC).timestamp(),
                    address=urljoin(base, entry.uri),
                    span=_span(entry.byterange, follows.stop if follows else 0),
                    header=header and (urljoin(base, header.uri), _span(header.byterange, 0)),
                    key=(urljoin(base, key.uri), key.iv) if key and key.method != "NONE" else None,
                    is_missing=bool(entry.gap_tag),
                    follows_a_splice=bool(entry.discontinuity),
                )
                segments.append(segment)
        except ValueError:
            raise BadInputError(f"{self._name}: not an HLS playlist") from None
        return Playlist(segments, bool(parsed.is_endlist), parsed.target_duration or 1)

    def header(self, segment: MediaSegment) -> bytes:
        """Fetches the initialization section that a demuxer must read before this segment."""
        if not segment.header:
            return b""
        return self.fetcher.content(segment.header[0], _MAX_SEGMENT_BYTES, segment.header[1])

    def content(self, segment: MediaSegment) -> bytes:
        return self._content(segment, self.fetcher, _MAX_SEGMENT_BYTES)

    def _content(self, segment: MediaSegment, fetcher: Fetcher, limit: int) -> bytes:
        content = fetcher.content(segment.address, limit, segment.span)
        if not segment.key:
            return content
        address, iv = segment.key
        if address not in self._keys:
            self._keys = dict([*self._keys.items()][-_KEYS_KEPT:])
            self._keys[address] = fetcher.content(address, 2**20)
        return self._decrypted(content, segment.sequence, address, iv)

    def _decrypted(self, content: bytes, sequence: int, key_address: str, iv: str | None) -> bytes:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        try:
            mode = modes.CBC((int(iv, 16) if iv else sequence).to_bytes(16))
            decryptor = Cipher(algorithms.AES128(self._keys[key_address]), mode).decryptor()
            padded = decryptor.update(content) + decryptor.finalize()
            return padded[: -padded[-1]]
        except (ValueError, OverflowError, IndexError):
            raise UnreadableError(f"{self._name}: a segment cannot be decrypted") from None

    def restart_subtitles(self, aired: float) -> None:
        """Forgets what was read, since the video before a splice has taken those cues."""
        self._subtitles_from = aired + _JOIN_SECONDS if self._read else -math.inf
        self._read.clear()
        self.cues.clear()

    def fetch_subtitles(self, last_seconds: float, end_aired: float = 0.0) -> None:
        """Fetches what is unread of about the last `last_seconds`, which end at `end_aired`."""
        for track, address in self.subtitles.items():
            with self._sparing_the_picture(track):
                if self.playlist.segments and time.monotonic() > self._resting_until[track]:
                    playlist = self._playlist_of(*self._parse(address, self._text_fetcher))
                    self._fetch_track(track, playlist, last_seconds, end_aired)

    def has_subtitles_for(self, start_aired: float, end_aired: float) -> bool:
        """Returns whether a track was read, and all that were have no hole in this time."""
        reached = []
        for read in self._read.values():
            until = -math.inf
            for start, end in sorted(read.values()):
                until = end if start <= max(until, start_aired) + _JOIN_SECONDS else until
            reached.append(until)
        return min(reached, default=-math.inf) >= end_aired - _ROUNDING_SECONDS

    def _fetch_track(
        self, track: str, playlist: Playlist, last_seconds: float, end_aired: float
    ) -> None:
        if not playlist.segments:
            return
        oldest = playlist.segments[0].sequence - _SUBTITLE_SEGMENTS_KEPT
        read = {n: times for n, times in self._read.get(track, {}).items() if n >= oldest}
        video, left = self.playlist.segments[-1], sum(s.seconds for s in playlist.segments)
        end, is_whole = end_aired - _lag_seconds(playlist.segments[-1], video) - left, True
        for segment in playlist.segments:
            start = read.get(segment.sequence - 1, (0, end))[1]
            if segment.aired and video.aired:
                start = segment.aired + end_aired - video.aired - video.seconds
            start, end = read.get(segment.sequence, (start, start + segment.seconds))
            left -= segment.seconds
            is_due = left <= last_seconds + _SUBTITLE_LEAD_SECONDS and end > self._subtitles_from
            if is_due and segment.sequence not in read:
                with self._sparing_the_picture(track):
                    if time.monotonic() > self._resting_until[track]:
                        self._fetch_cues(track, segment)
                        read[segment.sequence] = start, end
                is_whole &= segment.sequence in read
        is_final = last_seconds == math.inf or (playlist.has_ended and self.playlist.has_ended)
        if read:
            self._read[track] = {0: (-math.inf, math.inf)} if is_final and is_whole else read

    def _fetch_cues(self, track: str, segment: MediaSegment) -> None:
        content = self._content(segment, self._text_fetcher, MAX_TEXT_FILE_BYTES)
        if segment.header:
            address, span = segment.header
            content = self._text_fetcher.content(address, MAX_TEXT_FILE_BYTES, span) + content
        try:
            cues = parse_subtitles(content.decode(errors="replace"), track).cues if content else []
        except ValueError:
            raise UnreadableError(f"{self._name}: a segment is not WebVTT or TTML") from None
        self.cues += cues
        self.has_words |= bool(cues) and not is_forced(track)

    @contextmanager
    def _sparing_the_picture(self, track: str) -> Iterator[None]:
        """Ignores a track's failure, and rests the track if that held a live picture up."""
        started = time.monotonic()
        try:
            yield
        except BadInputError as error:
            # A feed's other failures pass, and are tried again.
            if self.playlist.has_ended or isinstance(error, UnreadableError):
                self.unread.setdefault(track, str(error).removeprefix(f"{self._name}: "))
            is_slow = time.monotonic() - started > _SUBTITLE_TIMEOUT_SECONDS / 2
            if is_slow and not self.playlist.has_ended:
                self._resting_until[track] = time.monotonic() + _SUBTITLE_REST_SECONDS


def _lag_seconds(text: MediaSegment, video: MediaSegment) -> float:
    """Returns how far `text` ends before `video` by their numbers, or 0 if those are unrelated."""
    seconds = (video.sequence - text.sequence) * text.seconds
    is_alike = abs(text.seconds - video.seconds) < _JOIN_SECONDS and abs(seconds) <= LATE_SECONDS
    return seconds if is_alike else 0.0


def _span(byte_range: str | None, default_start: int) -> range | None:
    if not byte_range:
        return None
    length, _, start = byte_range.partition("@")
    first = int(start) if start else default_start
    return range(first, first + int(length))
