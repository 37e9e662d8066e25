"""Follows an HLS playlist, and gives its segments as one stream of bytes.

FFmpeg's own reader keeps the programme date-time to itself, cannot resume, and takes a timeout for
the end.
"""

import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC
from itertools import accumulate
from typing import Any
from urllib.parse import urljoin

import m3u8

from shotsift.core.errors import BadInputError
from shotsift.core.limits import MAX_TEXT_FILE_BYTES
from shotsift.media.captions import Cue, parse_subtitles
from shotsift.media.fetching import Chunks, Fetcher

_MAX_SEGMENT_BYTES = 512 * 2**20
# A first connection to a live playlist starts no further back than this.
_CATCH_UP_SECONDS = 30
_SLIP_SECONDS = 1.0
# More lines than the model can use only cost time.
_ENOUGH_LINES = 480


def is_playlist(head: bytes) -> bool:
    return head.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"#EXTM3U")


@dataclass(frozen=True)
class Piece:
    """A segment. Its air time is in seconds since 1970."""

    sequence: int
    seconds: float
    aired: float | None
    address: str
    span: range | None
    header: tuple[str, range | None] | None
    key: tuple[str, str | None] | None
    is_missing: bool


@dataclass(frozen=True)
class Playlist:
    pieces: list[Piece]
    has_ended: bool
    target_seconds: float


class HlsReader:
    """Raises BadInputError for anything that cannot be fetched or read."""

    def __init__(self, name: str, address: str, timeout_seconds: float = 30) -> None:
        self._name = name
        self._fetcher = Fetcher(name, address, timeout_seconds)
        self._address = address
        self._subtitles: dict[str, str] = {}
        self._next_subtitle: dict[str, int] = {}
        self._header: tuple[str, range | None] | None = None
        self._keys: dict[str, bytes] = {}
        # On the video's own clock. They are appended as they are fetched.
        self.cues: list[Cue] = []
        self.playlist = self._first_playlist()
        self.duration_seconds = sum(piece.seconds for piece in self.playlist.pieces)
        # When the first byte that is given out was on air, if that is known.
        self.aired_seconds = self.playlist.pieces[0].aired if self.playlist.pieces else None
        # The newest piece that was given out, and when it was on air.
        self.anchor = (-1, 0.0)
        self.is_finished = False

    def recording(self) -> Chunks:
        """All that the playlist holds now."""
        self._fetch_subtitles(math.inf)
        for piece in self.playlist.pieces:
            if not piece.is_missing:
                yield self._content(piece)

    def live(
        self, anchor: tuple[int, float] | None, aired_until: float, pause: Callable[[float], None]
    ) -> Chunks:
        """Pieces that follow on one another, from the first that ends after `aired_until`.

        It ends where they do not: the next connection starts from there. `anchor` is an earlier
        connection's, and places pieces that carry no date. `pause` waits, and may raise.
        """
        expected: tuple[int, float] | None = None
        while True:
            timed = self._timed(self.anchor if expected else anchor, aired_until)
            if expected:
                fresh = [(piece, aired) for piece, aired in timed if piece.sequence >= expected[0]]
            else:
                fresh = self._first_pieces(timed, aired_until)
            if fresh:
                self._fetch_subtitles(sum(piece.seconds for piece, _ in fresh))
            for piece, aired in fresh:
                if expected is None:
                    self.aired_seconds = aired
                elif (
                    piece.sequence != expected[0]
                    or abs(aired - expected[1]) > _SLIP_SECONDS
                    or piece.is_missing
                    or piece.header != self._header
                ):
                    return
                self.anchor, expected = (
                    (piece.sequence, aired),
                    (piece.sequence + 1, aired + piece.seconds),
                )
                yield self._content(piece)
            if self.playlist.has_ended:
                self.is_finished = True
                return
            pause(min(self.playlist.target_seconds / 4, 1.0))
            self.playlist = self._media_playlist(self._address)

    def close(self) -> None:
        self._fetcher.close()

    def _first_pieces(
        self, timed: list[tuple[Piece, float]], aired_until: float
    ) -> list[tuple[Piece, float]]:
        if timed and not aired_until and not self.playlist.has_ended:
            aired_until = timed[-1][1] - _CATCH_UP_SECONDS
        # Durations and dates are rounded, so a sliver at the end of a piece does not count.
        fresh = [
            (p, aired)
            for p, aired in timed
            if aired + p.seconds - min(0.25, p.seconds / 2) > aired_until
        ]
        while fresh and fresh[0][0].is_missing:
            del fresh[0]
        return fresh

    def _timed(
        self, anchor: tuple[int, float] | None, aired_until: float
    ) -> list[tuple[Piece, float]]:
        """By their dates, or else from the anchor, or else as ending now."""
        pieces = self.playlist.pieces
        starts = [0.0, *accumulate(piece.seconds for piece in pieces)]
        offsets = {piece.sequence: start for piece, start in zip(pieces, starts, strict=False)}
        dated = next((piece for piece in pieces if piece.aired is not None), None)
        if dated and dated.aired is not None:
            first = dated.aired - offsets[dated.sequence]
        elif anchor and anchor[0] in offsets:
            first = anchor[1] - offsets[anchor[0]]
        else:
            first = max(time.time() - starts[-1], aired_until)
        return [(p, first + offsets[p.sequence] if p.aired is None else p.aired) for p in pieces]

    def _first_playlist(self) -> Playlist:
        parsed, base = self._parse(self._address)
        if not parsed.is_variant:
            return self._pieces(parsed, base)
        if not parsed.playlists:
            raise BadInputError(f"{self._name}: the playlist has no video")

        def fitness(variant: Any) -> tuple[bool, int]:
            info = variant.stream_info
            lines = info.resolution[1] if info.resolution else 0
            return lines >= _ENOUGH_LINES, (info.bandwidth or 0) * (
                -1 if lines >= _ENOUGH_LINES else 1
            )

        variant = max(parsed.playlists, key=fitness)
        self._address = urljoin(base, variant.uri)
        self._subtitles = {
            media.language or media.name or "text": urljoin(base, media.uri)
            for media in variant.media
            if media.type == "SUBTITLES" and media.uri
        }
        return self._media_playlist(self._address)

    def _media_playlist(self, address: str) -> Playlist:
        return self._pieces(*self._parse(address))

    def _parse(self, address: str) -> tuple[Any, str]:
        content = self._fetcher.content(address, MAX_TEXT_FILE_BYTES)
        try:
            if is_playlist(content):
                return m3u8.loads(content.decode("utf-8-sig")), self._fetcher.address
        except (ValueError, LookupError, TypeError, m3u8.ParseError):
            pass
        raise BadInputError(f"{self._name}: not an HLS playlist")

    def _pieces(self, parsed: Any, base: str) -> Playlist:
        pieces: list[Piece] = []
        try:
            for number, segment in enumerate(filter(lambda s: s.uri, parsed.segments)):
                date, header, key = (
                    segment.current_program_date_time,
                    segment.init_section,
                    segment.key,
                )
                if key and key.method not in ("NONE", "AES-128"):
                    raise BadInputError(f"{self._name}: it is protected with {key.method}")
                follows = pieces[-1].span if pieces else None
                piece = Piece(
                    sequence=(parsed.media_sequence or 0) + number,
                    seconds=segment.duration or 0.0,
                    aired=date and date.replace(tzinfo=date.tzinfo or UTC).timestamp(),
                    address=urljoin(base, segment.uri),
                    span=_span(segment.byterange, follows.stop if follows else 0),
                    header=header and (urljoin(base, header.uri), _span(header.byterange, 0)),
                    key=(urljoin(base, key.uri), key.iv) if key and key.method != "NONE" else None,
                    is_missing=bool(segment.gap_tag),
                )
                pieces.append(piece)
        except ValueError:
            raise BadInputError(f"{self._name}: not an HLS playlist") from None
        return Playlist(pieces, bool(parsed.is_endlist), parsed.target_duration or 1)

    def _content(self, piece: Piece) -> bytes:
        header = b""
        if piece.header and piece.header != self._header:
            header = self._fetcher.content(piece.header[0], _MAX_SEGMENT_BYTES, piece.header[1])
        self._header = piece.header
        content = self._fetcher.content(piece.address, _MAX_SEGMENT_BYTES, piece.span)
        return header + (
            self._decrypted(content, piece.sequence, *piece.key) if piece.key else content
        )

    def _decrypted(self, content: bytes, sequence: int, key_address: str, iv: str | None) -> bytes:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        if key_address not in self._keys:
            self._keys = {key_address: self._fetcher.content(key_address, 2**20)}
        try:
            mode = modes.CBC((int(iv, 16) if iv else sequence).to_bytes(16))
            decryptor = Cipher(algorithms.AES128(self._keys[key_address]), mode).decryptor()
            padded = decryptor.update(content) + decryptor.finalize()
            return padded[: -padded[-1]]
        except (ValueError, OverflowError, IndexError):
            raise BadInputError(f"{self._name}: a segment cannot be decrypted") from None

    def _fetch_subtitles(self, last_seconds: float) -> None:
        """The new pieces of each track. The first time, only those about as new as the video's."""
        for track, address in self._subtitles.items():
            # Captions that fail must not take the picture with them.
            with suppress(BadInputError):
                pieces = self._media_playlist(address).pieces
                left = sum(piece.seconds for piece in pieces)
                for piece in pieces:
                    left -= piece.seconds
                    if (
                        left <= last_seconds + _CATCH_UP_SECONDS
                        and piece.sequence >= self._next_subtitle.get(track, 0)
                    ):
                        self._next_subtitle[track] = piece.sequence + 1
                        text = self._fetcher.content(piece.address, MAX_TEXT_FILE_BYTES, piece.span)
                        self.cues += parse_subtitles(text.decode(errors="replace"), track)


def _span(byte_range: str | None, default_start: int) -> range | None:
    if not byte_range:
        return None
    length, _, start = byte_range.partition("@")
    first = int(start) if start else default_start
    return range(first, first + int(length))
