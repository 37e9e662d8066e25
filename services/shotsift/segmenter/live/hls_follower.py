"""Follows a live HLS playlist from one connection to the next."""

import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from shotsift.core.errors import BadInputError
from shotsift.media.captions.cues import LATE_SECONDS
from shotsift.media.hls import HlsReader
from shotsift.media.hls_playlist import MediaSegment, Playlist
from shotsift.segmenter.live.clock import ChannelClock
from shotsift.segmenter.live.hls_history import SLIP_SECONDS, Checksum, HlsHistory, Timed
from shotsift.v1.storage_pb2 import Progress

_TRIES = 3
# A date further ahead is an encoder's wrong clock.
_FARTHEST_AHEAD_SECONDS = 86_400


class HlsFollower:
    def __init__(self, progress: Progress, clock: ChannelClock) -> None:
        # When the latest run began on air, and whether it ended where the next can start at once.
        self.aired_seconds: float | None = None
        self.at_discontinuity = False
        self.has_only_old_segments = False
        # Why a segment could not be read, for as long as none has been.
        self.refusal: BadInputError | None = None
        self._progress = progress
        self._clock = clock
        self._history = HlsHistory(progress)
        self._taken_until = 0.0
        self._failures: Counter[int] = Counter()

    def run(self, hls: HlsReader, pause: Callable[[float], None]) -> Iterator[bytes]:
        """Yields consecutive segments, from the first new one up to a discontinuity.

        `pause` waits for the playlist to grow, and may raise.
        """
        self.at_discontinuity, last = False, None
        self._check_anchor(hls)
        checksum = partial(_checksum, hls, {})
        while True:
            segments = hls.playlist.segments
            if segments and not any(map(_is_dated, segments)) and self._clock.step_seconds():
                if last:
                    # The shots in hand keep their dates, and the next run takes the new ones.
                    self.at_discontinuity = True
                    return
                self._date_as_ending_now(segments)
            if segments:
                self._clock.read()
            timed = self._timed(segments)
            if last and timed and timed[-1][0].sequence < last[0].sequence - 2:
                return  # The encoder has started again.
            if last:
                fresh = [t for t in timed if t[0].sequence > last[0].sequence]
            else:
                fresh = self._first(timed, hls.playlist, checksum)
            self.has_only_old_segments = bool(timed) and not (fresh or last)
            if fresh:
                if not last:
                    hls.subtitles.restart(fresh[0][1])
                seconds = sum(s.seconds for s, _ in fresh) + (LATE_SECONDS if last else 0)
                hls.subtitles.fetch(hls.playlist, seconds, timed[-1][1] + timed[-1][0].seconds)
            for segment, aired in fresh:
                if last and not _follows(hls, last, segment, aired):
                    self.at_discontinuity = True
                    return
                is_newest = segment is fresh[-1][0]
                content = self._fetch(hls, segment, aired, is_first=not last, is_newest=is_newest)
                hls.on_segment(segment)
                if not last:
                    self.aired_seconds = aired
                last, self._taken_until = (segment, aired), aired + segment.seconds
                yield content
            if hls.playlist.has_ended:
                return
            pause(hls.seconds_to_reload())
            hls.reload()

    def _fetch(
        self,
        hls: HlsReader,
        segment: MediaSegment,
        aired: float,
        *,
        is_first: bool,
        is_newest: bool,
    ) -> bytes:
        try:
            header = hls.begin_run(segment) if is_first else b""
            content = hls.content(segment)
        except BadInputError as error:
            self.refusal = error if self.aired_seconds is None else None
            self._failures[segment.sequence] += 1
            if self._failures[segment.sequence] >= _TRIES and (
                hls.playlist.has_ended or not is_newest
            ):
                self._taken_until = aired + segment.seconds
            raise
        self._failures.clear()
        self.refusal = None
        self._history.add(segment, aired, zlib.crc32(content))
        return header + content

    def _check_anchor(self, hls: HlsReader) -> None:
        anchor = self._progress.hls
        for segment in hls.playlist.segments:
            is_anchor = (
                anchor.aired and segment.sequence == anchor.sequence and not _is_dated(segment)
            )
            if is_anchor and zlib.crc32(hls.content(segment)) != anchor.checksum:
                anchor.Clear()

    def _done_until(self) -> float:
        return max(self._progress.aired_until, self._taken_until)

    def _first(self, timed: list[Timed], playlist: Playlist, checksum: Checksum) -> list[Timed]:
        new = self._history.new_segments(playlist, timed, self._done_until(), checksum)
        if new.is_set_back:
            self._history.set_back()
            self._taken_until = new.timed[0][1]
            self._clock.move(self._taken_until - self._progress.aired_until, "the feed's clock")
        return new.timed

    def _date_as_ending_now(self, segments: list[MediaSegment]) -> None:
        """Moves an undated playlist, with all that was taken from it, to this machine's time."""
        last, aired = self._timed(segments)[-1]
        seconds = time.time() - aired - last.seconds
        if abs(seconds) > SLIP_SECONDS:
            self._progress.hls.aired += seconds if self._progress.hls.aired else 0
            self._taken_until += seconds if self._taken_until else 0
            self._clock.move(seconds, "the segmenter's clock")

    def _timed(self, segments: list[MediaSegment]) -> list[Timed]:
        """Dates the segments by their own tags, or else from the anchor, or else as ending now."""
        offsets = {segment.sequence: segment.start_seconds for segment in segments}
        dates = {
            segment.sequence: segment.aired or 0.0 for segment in segments if _is_dated(segment)
        }
        anchor = self._progress.hls
        if dates:
            first = dates[min(dates)] - offsets[min(dates)]
        elif anchor.aired and anchor.sequence in offsets:
            first = anchor.aired - offsets[anchor.sequence]
        elif anchor.aired and anchor.sequence + 1 in offsets and self._taken_until:
            first = self._taken_until - offsets[anchor.sequence + 1]
        else:
            first = max(time.time() - sum(s.seconds for s in segments), self._done_until())
        return [(p, dates.get(p.sequence, first + offsets[p.sequence])) for p in segments]


def _checksum(hls: HlsReader, known: dict[MediaSegment, int], segment: MediaSegment) -> int | None:
    """Fetches a segment's CRC, and keeps it because a stale playlist is polled again and again."""
    if segment.is_missing:
        return None
    if segment not in known:
        try:
            known[segment] = zlib.crc32(hls.content(segment))
        except BadInputError:
            return None
    return known[segment]


def _is_dated(segment: MediaSegment) -> bool:
    return segment.aired is not None and 0 < segment.aired < time.time() + _FARTHEST_AHEAD_SECONDS


def _follows(hls: HlsReader, last: Timed, segment: MediaSegment, aired: float) -> bool:
    before, before_aired = last
    is_on_time = abs(aired - before_aired - before.seconds) <= SLIP_SECONDS
    return is_on_time and hls.continues(before, segment)
