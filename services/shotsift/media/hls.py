"""Reads an HLS stream, saved or live, in runs: segments that one demuxer can read on one clock.

FFmpeg's own reader keeps the programme date-time to itself, cannot resume, and takes a timeout for
the end.
"""

import time
from collections.abc import Callable, Mapping

from shotsift.media.boxes import HEADER_BYTES, boxes
from shotsift.media.fetching import Fetcher
from shotsift.media.hls_parts import PartFetcher, UnreadableError
from shotsift.media.hls_playlist import MediaSegment, Playlist, Variant
from shotsift.media.hls_subtitles import HlsSubtitles

# More lines than the model can use only cost time.
_ENOUGH_LINES = 480
_TS_SYNC = b"\x47"


class HlsReader:
    """Raises BadInputError for any part that cannot be read.

    `content` is the playlist at `address`, if `fetcher` has just fetched it.
    """

    def __init__(
        self,
        name: str,
        address: str,
        fetcher: Fetcher | None = None,
        *,
        content: bytes | None = None,
        imports: Mapping[str, str] = {},
    ) -> None:
        self.name, self.fetcher = name, fetcher or Fetcher(name, address)
        # Is called with each segment just before it is played.
        self.on_segment: Callable[[MediaSegment], None] = lambda segment: None
        # The initialization section of the run that is being read.
        self.run_header = b""
        self._parts = PartFetcher(self.fetcher)
        self._loaded_at, self._has_changed = time.monotonic(), True
        playlist = self._parts.playlist(address, imports, content)
        variant = max(playlist.variants, key=_fitness, default=Variant(address, 0, 0, (), ()))
        self._address, self._imports = variant.address, imports
        if playlist.variants:
            self._loaded_at, self._imports = time.monotonic(), playlist.variables
            playlist = self._parts.playlist(self._address, self._imports)
        self.playlist = playlist
        self.subtitles = HlsSubtitles(self.fetcher, variant.subtitles, self._imports, playlist)
        sound = min(variant.sounds, key=lambda sound: not sound.is_default, default=None)
        # Set if the sound has a playlist of its own.
        self.sound_address = sound.address if sound else ""

    def begin_run(self, segment: MediaSegment) -> bytes:
        """Returns what a demuxer must read before this segment."""
        self.run_header = self._parts.header(segment)
        return self.run_header

    def continues(self, before: MediaSegment, segment: MediaSegment) -> bool:
        """Returns whether a segment belongs to the run that has got as far as `before`."""
        return (
            segment.sequence == before.sequence + 1
            and not (segment.is_missing or segment.follows_a_splice)
            # Another address may be the same section under a new token.
            and (segment.header == before.header or self._parts.header(segment) == self.run_header)
        )

    def content(self, segment: MediaSegment) -> bytes:
        content = self._parts.content(segment)
        # FFmpeg would take all later segments for the rest of a box that is cut short.
        if segment.header and not content.startswith(_TS_SYNC) and not _has_whole_boxes(content):
            raise UnreadableError(f"{self.name}: a segment is damaged")
        return content

    def open_sound(self, timeout_seconds: float) -> "HlsReader":
        fetcher = self.fetcher.sibling(timeout_seconds)
        return HlsReader(self.name, self.sound_address, fetcher, imports=self._imports)

    def reload(self) -> None:
        """Keeps the same `playlist` object if nothing has changed."""
        self._loaded_at = time.monotonic()
        playlist = self._parts.playlist(self._address, self._imports)
        self._has_changed = playlist != self.playlist
        self.playlist = playlist if self._has_changed else self.playlist

    def seconds_to_reload(self) -> float:
        wait = reload_seconds(self.playlist, has_changed=self._has_changed)
        return max(self._loaded_at + wait - time.monotonic(), 0.0)


def reload_seconds(playlist: Playlist, *, has_changed: bool) -> float:
    """Returns the time from the start of one load to that of the next (RFC 8216, 6.3.4)."""
    seconds = playlist.target_seconds / (1 if has_changed else 2)
    # A window must hold three target durations. One that is far shorter would slide past.
    slides = bool(playlist.segments) and playlist.segments[0].sequence > 1
    return min(seconds, max(playlist.seconds / 2, 0.5)) if slides else seconds


def _has_whole_boxes(content: bytes) -> bool:
    # A size of 0 is padding, or a box that runs to the end.
    return all(
        box.size == 0 or HEADER_BYTES <= box.size <= len(content) - box.start
        for box in boxes(content)
    )


def _fitness(variant: Variant) -> tuple[bool, int]:
    is_enough = variant.lines >= _ENOUGH_LINES
    return is_enough, variant.bandwidth * (-1 if is_enough else 1)
