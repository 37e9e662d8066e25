"""Follows a live HLS playlist from one connection to the next."""

import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate

from shotsift.core.errors import BadInputError
from shotsift.media.hls import HlsReader, Piece
from shotsift.v1.storage_pb2 import Progress

# A first connection starts no further back than this.
_CATCH_UP_SECONDS = 30
_SLIP_SECONDS = 1.0
_TRIES = 3
# A date further ahead is an encoder's wrong clock, and would block every true one after it.
_FARTHEST_AHEAD_SECONDS = 86_400

# A piece, and when it was on air.
Timed = tuple[Piece, float]


class HlsFollower:
    def __init__(self, progress: Progress) -> None:
        # Of the latest run: when it began on air, and whether the next can follow at once.
        self.aired_seconds: float | None = None
        self.is_at_a_seam = False
        self.has_only_old_pieces = False
        self._progress = progress
        self._taken_until = 0.0
        self._failures: Counter[int] = Counter()

    def run(self, hls: HlsReader, pause: Callable[[float], None]) -> Iterator[bytes]:
        """Pieces that follow on one another, from the first that is new, until one does not.

        `pause` waits for the playlist to grow, and may raise.
        """
        self.is_at_a_seam, last = False, None
        self._check_anchor(hls)
        while True:
            timed = self._timed(hls.playlist.pieces)
            if last and timed and timed[-1][0].sequence < last[0].sequence - 2:
                return  # The encoder has started again.
            fresh = (
                [t for t in timed if t[0].sequence > last[0].sequence]
                if last
                else self._first(timed, hls)
            )
            self.has_only_old_pieces = bool(timed) and not (fresh or last)
            if fresh:
                hls.fetch_subtitles(sum(piece.seconds for piece, _ in fresh))
            for piece, aired in fresh:
                if last and not _follows(last, piece, aired):
                    self.is_at_a_seam = True
                    return
                content = self._fetch(hls, piece, aired, is_newest=piece is fresh[-1][0])
                hls.on_piece(piece)
                if not last:
                    self.aired_seconds, content = aired, hls.header(piece) + content
                last, self._taken_until = (piece, aired), aired + piece.seconds
                yield content
            if hls.playlist.has_ended:
                return
            pause(min(hls.playlist.target_seconds / 4, 1.0))
            hls.reload()

    def _fetch(self, hls: HlsReader, piece: Piece, aired: float, *, is_newest: bool) -> bytes:
        try:
            content = hls.content(piece)
        except BadInputError:
            self._failures[piece.sequence] += 1
            if self._failures[piece.sequence] >= _TRIES and (
                hls.playlist.has_ended or not is_newest
            ):
                self._taken_until = aired + piece.seconds
            raise
        self._failures.clear()
        anchor = self._progress.hls
        anchor.sequence, anchor.aired, anchor.checksum = piece.sequence, aired, zlib.crc32(content)
        return content

    def _check_anchor(self, hls: HlsReader) -> None:
        anchor = self._progress.hls
        for piece in hls.playlist.pieces:
            is_anchor = anchor.aired and piece.sequence == anchor.sequence and not _is_dated(piece)
            if is_anchor and zlib.crc32(hls.content(piece)) != anchor.checksum:
                anchor.Clear()

    def _done_until(self) -> float:
        return max(self._progress.aired_until, self._taken_until)

    def _first(self, timed: list[Timed], hls: HlsReader) -> list[Timed]:
        done = self._done_until()
        if timed and not done and not hls.playlist.has_ended:
            done = timed[-1][1] - _CATCH_UP_SECONDS
        # Durations and dates are rounded, so a sliver at the end of a piece does not count.
        fresh = [
            (p, aired) for p, aired in timed if aired + max(p.seconds - 0.25, p.seconds / 2) > done
        ]
        while fresh and fresh[0][0].is_missing:
            del fresh[0]
        return fresh

    def _timed(self, pieces: list[Piece]) -> list[Timed]:
        """By their dates, or else from the anchor, or else as ending now."""
        starts = [0.0, *accumulate(piece.seconds for piece in pieces)]
        offsets = {piece.sequence: start for piece, start in zip(pieces, starts, strict=False)}
        dates = {piece.sequence: piece.aired or 0.0 for piece in pieces if _is_dated(piece)}
        anchor = self._progress.hls
        if dates:
            first = dates[min(dates)] - offsets[min(dates)]
        elif anchor.aired and anchor.sequence in offsets:
            first = anchor.aired - offsets[anchor.sequence]
        elif anchor.aired and anchor.sequence + 1 in offsets and self._taken_until:
            first = self._taken_until - offsets[anchor.sequence + 1]
        else:
            first = max(time.time() - starts[-1], self._done_until())
        return [(p, dates.get(p.sequence, first + offsets[p.sequence])) for p in pieces]


def _is_dated(piece: Piece) -> bool:
    return piece.aired is not None and 0 < piece.aired < time.time() + _FARTHEST_AHEAD_SECONDS


def _follows(last: Timed, piece: Piece, aired: float) -> bool:
    before, before_aired = last
    return (
        piece.sequence == before.sequence + 1
        and abs(aired - before_aired - before.seconds) <= _SLIP_SECONDS
        and piece.header == before.header
        and not (piece.is_missing or piece.follows_a_splice)
    )
