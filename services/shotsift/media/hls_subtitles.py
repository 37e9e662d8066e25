"""Fetches the subtitle tracks of an HLS stream, and knows which times they cover."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES
from shotsift.media.captions.cues import LATE_SECONDS, Cue, is_forced, track_name
from shotsift.media.captions.formats import parse_subtitles
from shotsift.media.fetching import Fetcher
from shotsift.media.hls_parts import PartFetcher, UnreadableError
from shotsift.media.hls_playlist import MediaSegment, Playlist, Rendition

# A subtitle playlist may run this far ahead of the video's.
_LEAD_SECONDS = 30
_TIMEOUT_SECONDS, _REST_SECONDS = 2, 10
# Segments that have left the playlist still count for the shots that wait.
_SEGMENTS_KEPT = 300
# Playlists round their times, so segments this near each other leave no hole.
_JOIN_SECONDS, _ROUNDING_SECONDS = 0.5, 0.05


class HlsSubtitles:
    def __init__(
        self,
        fetcher: Fetcher,
        renditions: Sequence[Rendition],
        imports: Mapping[str, str],
        video: Playlist,
    ) -> None:
        self.tracks: dict[str, str] = {}
        for text in (text for text in renditions if text.address):
            self.tracks[track_name(text.language, self.tracks, forced=text.is_forced)] = (
                text.address
            )
        # Cues on the video's own clock, appended as they are fetched.
        self.cues: list[Cue] = []
        # Whether a track that is not forced has had any, and why other tracks are not read.
        self.has_words = False
        self.unread: dict[str, str] = {}
        self._name, self._imports, self._video = fetcher.name, imports, video
        timeout = None if video.has_ended else _TIMEOUT_SECONDS
        self._parts = PartFetcher(fetcher.sibling(timeout), MAX_TEXT_FILE_BYTES)
        self._playlists: dict[str, Playlist] = {}
        # The air times of the segments that were read, by track and number.
        self._read: dict[str, dict[int, tuple[float, float]]] = {}
        self._from_aired = -math.inf
        self._resting_until: dict[str, float] = defaultdict(float)

    def restart(self, aired: float) -> None:
        """Forgets what was read, since the video before a splice has taken those cues."""
        self._from_aired = aired + _JOIN_SECONDS if self._read else -math.inf
        self._read.clear()
        self.cues.clear()

    def fetch(self, video: Playlist, last_seconds: float, end_aired: float) -> None:
        """Fetches what is unread of about the last `last_seconds`, which end at `end_aired`."""
        if video is not self._video:
            # So they are loaded no more often than the video's is.
            self._video, self._playlists = video, {}
        for track, address in self.tracks.items():
            with self._sparing_the_picture(track):
                if video.segments and time.monotonic() > self._resting_until[track]:
                    if track not in self._playlists:
                        self._playlists[track] = self._parts.playlist(address, self._imports)
                    self._fetch_track(track, self._playlists[track], last_seconds, end_aired)

    def fetch_saved(self) -> tuple[list[tuple[float, list[Cue]]], bool]:
        """Returns each segment's cues with a time in it, and whether a track was read whole.

        The times are the playlist's, in order. No track that was read in part counts as whole.
        """
        found: list[tuple[float, list[Cue]]] = []
        are_whole = []
        for track, address in self.tracks.items():
            segments: list[MediaSegment] = []
            count = len(found)
            with self._sparing_the_picture(track):
                segments = self._parts.playlist(address, self._imports).segments
            for segment in segments:
                with self._sparing_the_picture(track):
                    inside = segment.start_seconds + min(segment.seconds / 2, 1)
                    found.append((inside, self._cues(track, segment)))
            if len(found) > count:
                are_whole.append(len(found) - count == len(segments))
        return sorted(found, key=lambda pair: pair[0]), bool(are_whole) and all(are_whole)

    def cover(self, start_aired: float, end_aired: float) -> bool:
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
        oldest = playlist.segments[0].sequence - _SEGMENTS_KEPT
        read = {n: times for n, times in self._read.get(track, {}).items() if n >= oldest}
        video, left = self._video.segments[-1], playlist.seconds
        end, is_whole = end_aired - _lag_seconds(playlist.segments[-1], video) - left, True
        for segment in playlist.segments:
            start = read.get(segment.sequence - 1, (0, end))[1]
            if segment.aired and video.aired:
                start = segment.aired + end_aired - video.aired - video.seconds
            start, end = read.get(segment.sequence, (start, start + segment.seconds))
            left -= segment.seconds
            is_due = left <= last_seconds + _LEAD_SECONDS and end > self._from_aired
            if is_due and segment.sequence not in read:
                with self._sparing_the_picture(track):
                    if time.monotonic() > self._resting_until[track]:
                        self.cues += self._cues(track, segment)
                        read[segment.sequence] = start, end
                is_whole &= segment.sequence in read
        is_final = playlist.has_ended and self._video.has_ended
        if read:
            self._read[track] = {0: (-math.inf, math.inf)} if is_final and is_whole else read

    def _cues(self, track: str, segment: MediaSegment) -> list[Cue]:
        content = self._parts.header(segment) + self._parts.content(segment)
        try:
            cues = parse_subtitles(content.decode(errors="replace"), track).cues if content else []
        except ValueError:
            raise UnreadableError(f"{self._name}: a segment is not WebVTT or TTML") from None
        self.has_words |= bool(cues) and not is_forced(track)
        return cues

    @contextmanager
    def _sparing_the_picture(self, track: str) -> Iterator[None]:
        """Ignores a track's failure, and rests the track if that held a live picture up."""
        started = time.monotonic()
        try:
            yield
        except BadInputError as error:
            # A feed's other failures pass, and are tried again.
            if self._video.has_ended or isinstance(error, UnreadableError):
                self.unread.setdefault(track, str(error).removeprefix(f"{self._name}: "))
            is_slow = time.monotonic() - started > _TIMEOUT_SECONDS / 2
            if is_slow and not self._video.has_ended:
                self._resting_until[track] = time.monotonic() + _REST_SECONDS


def _lag_seconds(text: MediaSegment, video: MediaSegment) -> float:
    """Returns how far `text` ends before `video` by their numbers, or 0 if those are unrelated."""
    seconds = (video.sequence - text.sequence) * text.seconds
    is_alike = abs(text.seconds - video.seconds) < _JOIN_SECONDS and abs(seconds) <= LATE_SECONDS
    return seconds if is_alike else 0.0
