"""Picks the subtitle pages out of a teletext stream: EN 300 706, carried as in EN 300 472."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import av

from shotsift.media.captions import teletext_characters as characters
from shotsift.media.captions.cues import Decoder
from shotsift.media.captions.screen import adds_words
from shotsift.media.captions.store import Captions
from shotsift.media.captions.teletext_page import Designation, Page
from shotsift.media.transport_packets import REVERSED_BITS

_TELETEXT_UNITS, _UNIT_BYTES = (0x02, 0x03), 44
_LAST_ROW, _ENHANCEMENT, _PAGE_SETTINGS, _MAGAZINE_SETTINGS = 23, 26, 28, 29
# A page ends at the next header, which some services send only with the next subtitle.
_QUIET_SECONDS = 0.3

# Hamming 8/4: each byte's value, with one wrong bit corrected, or -1.
_CODE_WORDS = bytes.fromhex("15 02 49 5e 64 73 38 2f d0 c7 8c 9b a1 b6 fd ea")
_NIBBLES = [
    next((n for n, word in enumerate(_CODE_WORDS) if (word ^ byte).bit_count() < 2), -1)
    for byte in range(256)
]
# A character with the wrong parity becomes a space.
_CHECKED = bytes(byte & 0x7F if byte.bit_count() % 2 else 0x20 for byte in range(256))


@dataclass
class _Arriving:
    """The page that a magazine is sending."""

    number: int
    # When its latest packet was due, or None once that is shown.
    seconds: float | None
    quiet_since: float = math.inf


def is_teletext(data: bytes) -> bool:
    is_ebu_data = len(data) > 2 and (data[0] >> 4 == 1 or 0x99 <= data[0] <= 0x9B)
    return is_ebu_data and data[2] == _UNIT_BYTES


class Teletext(Decoder):
    """Reads the pages that `languages` has, by numbers such as 0x888, and those flagged as such."""

    def __init__(
        self,
        captions: Captions,
        languages: Callable[[], Mapping[int, str]],
        unread: Callable[[str, str], None],
    ) -> None:
        self._captions, self._languages, self._unread = captions, languages, unread
        self._pages: dict[int, Page] = {}
        self._arriving: dict[int, _Arriving] = {}
        self._designations: dict[int, Designation] = {}

    def decode(self, packet: "av.Packet[Any]", seconds: float) -> None:
        for line in _lines(bytes(packet)):
            low, high = _NIBBLES[line[0]], _NIBBLES[line[1]]
            if low >= 0 and high >= 0:
                magazine, row = low & 7 or 8, high << 1 | low >> 3
                if row:
                    self._read_row(magazine, row, line[2:], seconds)
                else:
                    self._read_header(magazine, line[2:], seconds)

    def advance(self, seconds: float) -> None:
        for arriving in self._arriving.values():
            arriving.quiet_since = min(arriving.quiet_since, seconds)
            if seconds >= arriving.quiet_since + _QUIET_SECONDS:
                self._show(arriving)

    def _read_header(self, magazine: int, data: bytes, seconds: float) -> None:
        units, tens, _, erase, _, kind, _, mode = (_NIBBLES[byte] for byte in data[:8])
        is_serial = mode > 0 and mode & 1
        for ended in list(self._arriving) if is_serial else [magazine]:
            if arriving := self._arriving.pop(ended, None):
                self._show(arriving)
        # A page with a letter in its number holds data, or only ends the page before.
        if min(erase, kind, mode) < 0 or not (0 <= units <= 9 and 0 <= tens <= 9):
            return
        number = magazine << 8 | tens << 4 | units
        if kind & 8 or number in self._pages or number in self._languages():
            if erase & 8 or number not in self._pages:
                self._pages[number] = Page()
            # Bits C12 to C14, of which the first to be sent counts most.
            self._pages[number].option = REVERSED_BITS[mode] >> 4 & 7
            self._arriving[magazine] = _Arriving(number, seconds)

    def _read_row(self, magazine: int, row: int, data: bytes, seconds: float) -> None:
        code = _NIBBLES[data[0]]
        is_designation = row in (_PAGE_SETTINGS, _MAGAZINE_SETTINGS) and code in (0, 4)
        designation = Designation.read(data[1:]) if is_designation else None
        if designation and row == _MAGAZINE_SETTINGS:
            self._designations[magazine] = designation
        elif arriving := self._arriving.get(magazine):
            page = self._pages[arriving.number]
            if row <= _LAST_ROW:
                page.rows[row] = data.translate(_CHECKED)
            elif row == _ENHANCEMENT and code >= 0:
                page.enhancements[code] = data[1:]
            elif designation:
                page.designation = designation
            else:
                return
            arriving.seconds, arriving.quiet_since = seconds, math.inf

    def _show(self, arriving: _Arriving) -> None:
        if arriving.seconds is None:
            return
        page, language = self._pages[arriving.number], self._languages().get(arriving.number, "und")
        named = page.designation or self._designations.get(arriving.number >> 8)
        region = named.region if named else characters.usual_region(language, page.option)
        letters = characters.character_set(region, page.option)
        track = f"{language}.{arriving.number:x}"
        lines = page.lines(letters, named.second_set if named else letters)
        if any("\ufffd" in line for line in lines):
            self._unread(track, "it is teletext in Arabic script")
        else:
            self._captions.show(track, lines, arriving.seconds, adds_words)
        arriving.seconds = None


def _lines(data: bytes) -> Iterator[bytes]:
    """Yields the 42 bytes of each teletext packet, with their bits in the usual order."""
    at = 1
    while at + 2 + _UNIT_BYTES <= len(data):
        if data[at] in _TELETEXT_UNITS and data[at + 1] == _UNIT_BYTES:
            yield data[at + 4 : at + 2 + _UNIT_BYTES].translate(REVERSED_BITS)
        at += 2 + data[at + 1]
