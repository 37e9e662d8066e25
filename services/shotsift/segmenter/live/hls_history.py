"""Tells an HLS playlist's new segments from those already taken, even if its dates go back.

Dates alone cannot, since a stale copy and an encoder whose clock was set back both show earlier
ones. But a stale copy has segments that were seen before, or else it does not grow.
"""

from collections.abc import Callable
from itertools import dropwhile
from typing import NamedTuple

from shotsift.media.hls_playlist import MediaSegment, Playlist
from shotsift.v1.storage_pb2 import HlsAnchor, Progress

# Dates and durations disagree by less than this.
SLIP_SECONDS = 1.0
# A first connection starts no further back than this.
_CATCH_UP_SECONDS = 30
# The checksums are written with every shot, so they must stay few.
_CHECKSUMS_KEPT = 256
# A standby encoder has other bytes for the same moments, and may be this many segments behind.
_STANDBY_LAG_SEGMENTS = 3
# The share by which a window's mean duration may differ from the feed's.
_DURATION_SPREAD = 0.05

# A segment, and when it was on air.
Timed = tuple[MediaSegment, float]
# Fetches a segment, and gives None if it cannot.
Checksum = Callable[[MediaSegment], int | None]


class NewSegments(NamedTuple):
    timed: list[Timed]
    is_set_back: bool = False


class HlsHistory:
    """Keeps what was taken in `progress`, so that it lasts through a restart.

    The anchor is the last segment that was taken. `done` is the air time up to which all is taken.
    """

    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        # The number of the newest segment when the playlist was last found to be behind.
        self._behind_at: int | None = None

    def add(self, segment: MediaSegment, aired: float, checksum: int) -> None:
        anchor, checksums = self._progress.hls, self._progress.hls_checksums
        anchor.sequence, anchor.aired, anchor.checksum = segment.sequence, aired, checksum
        checksums.append(checksum)
        del checksums[:-_CHECKSUMS_KEPT]
        self._behind_at = None

    def set_back(self) -> None:
        """Notes that the segments so far belong to dates that the feed has left."""
        self._progress.hls_set_back.CopyFrom(self._progress.hls)

    def new_segments(
        self, playlist: Playlist, timed: list[Timed], done: float, checksum: Checksum
    ) -> NewSegments:
        """Returns the segments from the first that is new, and whether its date goes back."""
        if not done:
            return NewSegments(_present(timed if playlist.has_ended else _recent(timed)))
        anchor = self._progress.hls
        for at, (segment, aired) in enumerate(timed if anchor.aired else ()):
            if segment.sequence == anchor.sequence and (
                abs(aired - anchor.aired) <= SLIP_SECONDS or checksum(segment) == anchor.checksum
            ):
                return self._after_anchor(timed, at, done, checksum)

        # The playlist has moved on, is a stale copy, or comes from an encoder that restarted.
        timed = self._on_present_dates(timed, done)
        if later := _present(list(dropwhile(lambda t: not _is_after(t, done), timed))):
            # A stale copy looks later only if it has no dates, or the dates have gone back since.
            may_be_stale = self._progress.hls_set_back.aired or later[-1][0].aired is None
            return NewSegments(self._unseen(later, checksum) if may_be_stale else later)
        if not self._runs_behind(playlist, timed, done):
            return NewSegments([])
        follows_on = anchor.aired and timed[0][0].sequence > anchor.sequence
        unseen = self._unseen(timed if follows_on else _recent(timed), checksum)
        return NewSegments(unseen, is_set_back=bool(unseen))

    def _after_anchor(
        self, timed: list[Timed], at: int, done: float, checksum: Checksum
    ) -> NewSegments:
        """Returns the new segments of a playlist that has the anchor at index `at`."""
        anchor = self._progress.hls
        # Then `done` is on the new dates already, and the anchor is still on the old.
        has_just_moved = anchor == self._progress.hls_set_back
        due = anchor.aired + timed[at][0].seconds

        # Segments that were fetched, but had not become shots when the segmenter was killed.
        start, until = at + 1, due
        while (
            start
            and not has_just_moved
            and _is_after(timed[start - 1], done)
            and abs(_end(timed[start - 1]) - until) <= SLIP_SECONDS
        ):
            start, until = start - 1, timed[start - 1][1]
        if start <= at:
            return NewSegments(_present(timed[start:]))

        went_back = False
        for number, (segment, aired) in enumerate(timed[start:], start):
            went_back |= aired < due - SLIP_SECONDS and not has_just_moved
            due = aired + segment.seconds
            if went_back and aired < done - SLIP_SECONDS:
                if self._is_unseen(segment, checksum):
                    return NewSegments(timed[number:], is_set_back=True)
            elif _is_after((segment, aired), done) and not segment.is_missing:
                return NewSegments(timed[number:])
        return NewSegments([])

    def _on_present_dates(self, timed: list[Timed], done: float) -> list[Timed]:
        """Leaves out segments from before the dates went back, which would look new."""
        anchor, left = self._progress.hls, self._progress.hls_set_back
        if not anchor.aired:
            # The history was lost, so only the date tells where the reading stopped.
            stops = (n for n, t in enumerate(timed) if t[1] < done <= _end(t) + SLIP_SECONDS)
            return timed[max(stops, default=0) :]
        pace = _mean_seconds(timed)
        if not left.aired or _leads_to(left, anchor.sequence, anchor.aired, pace):
            return timed
        return [t for t in timed if not _leads_to(left, t[0].sequence, t[1], pace)]

    def _runs_behind(self, playlist: Playlist, timed: list[Timed], done: float) -> bool:
        """Returns whether a playlist with only earlier dates is on air, and no delayed copy."""
        lag_seconds = _STANDBY_LAG_SEGMENTS * playlist.target_seconds
        if not timed or playlist.has_ended or _end(timed[-1]) >= done - lag_seconds:
            return False
        anchor, (segment, aired) = self._progress.hls, timed[-1]
        is_forgotten = anchor.sequence - segment.sequence >= len(self._progress.hls_checksums)
        if is_forgotten and _leads_to(anchor, segment.sequence, aired, _mean_seconds(timed)):
            return False
        before, self._behind_at = self._behind_at, segment.sequence
        return before is not None and segment.sequence > before

    def _unseen(self, timed: list[Timed], checksum: Checksum) -> list[Timed]:
        """Returns the segments from the first that was not taken, or none if the newest was."""
        if checksum(timed[-1][0]) in self._progress.hls_checksums:
            return []
        return list(dropwhile(lambda t: not self._is_unseen(t[0], checksum), timed))

    def _is_unseen(self, segment: MediaSegment, checksum: Checksum) -> bool:
        """Returns whether a segment is new. One that cannot be fetched may be a repeat."""
        found = checksum(segment)
        return found is not None and found not in self._progress.hls_checksums


def _leads_to(later: HlsAnchor, sequence: int, aired: float, segment_seconds: float) -> bool:
    """Returns whether a segment's number and date lie on the same timeline as `later`."""
    seconds = (later.sequence - sequence) * segment_seconds
    error = abs(later.aired - aired - seconds)
    return seconds >= 0 and error <= SLIP_SECONDS + _DURATION_SPREAD * seconds


def _mean_seconds(timed: list[Timed]) -> float:
    return sum(segment.seconds for segment, _ in timed) / max(len(timed), 1)


def _end(timed: Timed) -> float:
    return timed[1] + timed[0].seconds


def _is_after(timed: Timed, done: float) -> bool:
    """Returns whether a segment goes on past `done` by more than the rounding of its times."""
    segment, aired = timed
    return aired + max(segment.seconds - 0.25, segment.seconds / 2) > done


def _present(timed: list[Timed]) -> list[Timed]:
    return list(dropwhile(lambda t: t[0].is_missing, timed))


def _recent(timed: list[Timed]) -> list[Timed]:
    start, seconds = max(len(timed) - 1, 0), 0.0
    while start and seconds < _CATCH_UP_SECONDS:
        start -= 1
        seconds += timed[start][0].seconds
    return timed[start:]
