"""Reads subtitles that are pictures, as DVB, DVD and Blu-ray have them, with the text reader."""

import math
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache
from typing import TYPE_CHECKING, Any
from unicodedata import east_asian_width

import av
import numpy as np

from shotsift.core.arrays import Bytes
from shotsift.media.captions.bitmap_picture import picture_of
from shotsift.media.captions.cues import Decoder
from shotsift.media.captions.markup import decode_set
from shotsift.media.captions.screen import LONGEST_SECONDS, adds_words
from shotsift.media.captions.store import Captions

if TYPE_CHECKING:
    from shotsift.models.text_reader import TextLine, TextReader

# Subtitles are clean, so a lower score means letters that the reader lacks.
_LEAST_SCORE = 0.9
# It also passes over such letters. Even square ones come to more than this for each line height.
_LEAST_DENSITY = 0.7
# A track is reported once this many more of its pictures were illegible than not.
_ILLEGIBLE_PICTURES = 3
# Two readings of one long line may differ by a letter or two.
_LONG_LINE, _LEAST_LIKENESS = 24, 0.95


class Bitmaps(Decoder):
    """Passes over the pictures that are gone by `from_seconds`."""

    def __init__(
        self,
        decoder: Any,
        track: str,
        captions: Captions,
        unread: Callable[[str, str], None],
        from_seconds: float,
    ) -> None:
        self._decoder, self._track, self._captions = decoder, track, captions
        self._unread, self._from_seconds = unread, from_seconds
        self._picture: Bytes | None = None
        self._lines: list[str] = []
        self._until = math.inf
        self._legible = self._illegible = 0

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        decoded = decode_set(self._decoder, packet)
        if decoded is None or seconds + LONGEST_SECONDS < self._from_seconds:
            return
        start = seconds + decoded.start_display_time / 1000
        if self._until < start:
            self._captions.show(self._track, [], self._until, _continues)
        picture = picture_of(decoded)
        # Broadcasters send a picture again for viewers who have just tuned in.
        if picture is not None and (
            self._picture is None or not np.array_equal(picture, self._picture)
        ):
            self._picture, self._lines = picture, self._read(picture)
        self._captions.show(self._track, [] if picture is None else self._lines, start, _continues)
        self._until = seconds + (decoded.end_display_time / 1000 or _length_seconds(packet))
        self._captions.screen(self._track).end_by(self._until)

    def advance(self, seconds: float) -> None:
        if self._illegible - self._legible >= (1 if seconds == math.inf else _ILLEGIBLE_PICTURES):
            self._captions.distrust(self._track)
            self._unread(self._track, "the text reader cannot make out its pictures")

    def _read(self, picture: Bytes) -> list[str]:
        found = _text_reader().read(np.repeat(picture[..., None], 3, axis=2))
        rows: list[str] = []
        bottom = 0
        for line in filter(_is_legible, found):
            is_beside = line.box.middle[1] < bottom
            rows.append(f"{rows.pop()} {line.text}" if is_beside else line.text)
            bottom = line.box.bottom
        self._legible += bool(rows)
        # A lone symbol, such as a musical note, says nothing of the script.
        self._illegible += not rows and (picture != picture[0, 0]).any(axis=0).sum() > len(picture)
        # The odd name in Latin letters does not make a track in another script legible.
        return rows if self._illegible - self._legible < _ILLEGIBLE_PICTURES else []


def _is_legible(line: "TextLine") -> bool:
    letters = set(filter(str.isalnum, line.text))
    is_word = len(letters) > 1 or any(east_asian_width(letter) == "W" for letter in letters)
    is_whole = (
        len(line.text.replace(" ", "")) + 1 >= _LEAST_DENSITY * line.box.width / line.box.height
    )
    return is_word and is_whole and line.score >= _LEAST_SCORE


def _length_seconds(packet: "av.Packet[Any]") -> float:
    return float(packet.duration * packet.time_base) if packet.duration else math.inf


def _continues(before: str, now: str) -> bool:
    return adds_words(before, now) or (
        len(before) >= _LONG_LINE
        and SequenceMatcher(None, before, now[: len(before)]).ratio() >= _LEAST_LIKENESS
    )


@cache
def _text_reader() -> "TextReader":
    from shotsift.models.text_reader import TextReader

    return TextReader()
