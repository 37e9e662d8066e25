"""Holds the packets of one teletext page, and gives the text that it shows: EN 300 706."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from shotsift.media.captions import teletext_characters as characters
from shotsift.media.captions.markup import tidy_lines

_END_BOX, _START_BOX, _DOUBLE_HEIGHT, _DOUBLE_SIZE, _SWITCH_SET = 0x0A, 0x0B, 0x0D, 0x0F, 0x1B
_COLUMNS = 40
# What an enhancement triplet does, with the address of a row or of a column.
_ROW_MODES, _TERMINATION = (0x01, 0x04), 0x1F
_PLAIN_MODE, _SUPPLEMENT_MODE, _FIRST_ACCENT_MODE = 0x09, 0x0F, 0x10
# For each check bit of Hamming 24/18, the bits that it covers.
_CHECKS = [sum(1 << at for at in range(23) if at + 1 >> check & 1) for check in range(5)]


@dataclass(frozen=True)
class Designation:
    """The character sets that a packet 28 or 29 names."""

    region: int
    second_set: str

    @staticmethod
    def read(data: bytes) -> "Designation | None":
        first, second = triplet(data[0:3]), triplet(data[3:6])
        # The lowest bits say what the page is for, and 0 is to be shown.
        if first is None or second is None or first & 0xF:
            return None
        code = first >> 14 | (second & 7) << 4
        return Designation(first >> 10 & 0xF, characters.character_set(code >> 3, code & 7))


@dataclass
class Page:
    option: int = 0
    designation: Designation | None = None
    rows: dict[int, bytes] = field(default_factory=dict)
    # The triplets of packets 26, by the packets' own numbers.
    enhancements: dict[int, bytes] = field(default_factory=dict)

    def lines(self, first_set: str, second_set: str) -> list[str]:
        """Returns the boxed text, which is all that a subtitle page shows."""
        placed, lines, covered_row = dict(self._placed()), [], 0
        for row, codes in sorted(self.rows.items()):
            if row != covered_row:
                line = "".join(_cells(codes, row, placed, first_set, second_set))
                lines += tidy_lines(
                    _reading_order(line) if first_set is characters.HEBREW else line
                )
                covered_row = row + 1 if {_DOUBLE_HEIGHT, _DOUBLE_SIZE} & {*codes} else 0
        return lines

    def _placed(self) -> Iterator[tuple[tuple[int, int], str]]:
        """Yields the characters that enhancement packets put over a row and column."""
        row, data = 0, b"".join(data for _, data in sorted(self.enhancements.items()))
        for at in range(0, len(data), 3):
            if (bits := triplet(data[at : at + 3])) is None:
                continue
            address, mode, code = bits & 0x3F, bits >> 6 & 0x1F, bits >> 11
            if address >= _COLUMNS:
                if mode == _TERMINATION:
                    return
                row = address - _COLUMNS if mode in _ROW_MODES else row
            elif code >= 0x20 and (letter := _enhanced(mode, code - 0x20)):
                yield (row, address), letter


def triplet(data: bytes) -> int | None:
    """Decodes Hamming 24/18. It corrects one wrong bit, and gives None for two."""
    bits = int.from_bytes(data, "little")
    wrong = sum(((bits & mask).bit_count() + 1) % 2 << n for n, mask in enumerate(_CHECKS))
    if wrong:
        if bits.bit_count() % 2 or wrong > 23:
            return None
        bits ^= 1 << wrong - 1
    return bits >> 2 & 1 | bits >> 3 & 0xE | bits >> 4 & 0x7F0 | bits >> 5 & 0x3F800


def _enhanced(mode: int, index: int) -> str:
    letter = characters.PLAIN_LATIN[index]
    if mode == _SUPPLEMENT_MODE:
        return characters.SUPPLEMENT[index]
    if (mode, letter) == (_FIRST_ACCENT_MODE, "*"):
        return "@"
    if mode >= _FIRST_ACCENT_MODE:
        return characters.accented(letter, mode - _FIRST_ACCENT_MODE)
    return letter if mode == _PLAIN_MODE else ""


def _cells(
    codes: bytes, row: int, placed: dict[tuple[int, int], str], letters: str, other_letters: str
) -> Iterator[str]:
    is_boxed = is_mosaic = False
    for column, code in enumerate(codes):
        if code in (_START_BOX, _END_BOX):
            is_boxed = code == _START_BOX
        elif code == _SWITCH_SET:
            letters, other_letters = other_letters, letters
        elif code & ~0x17 == 0:
            # A colour, which also chooses between letters and mosaics.
            is_mosaic = code >= 0x10
        is_letter = code >= 0x20 and not (is_mosaic and code & 0x20)
        letter = placed.get((row, column), letters[code - 0x20] if is_letter else " ")
        yield letter if is_boxed and letter != "■" else " "


def _reading_order(line: str) -> str:
    """Turns a line of Hebrew round, as it is sent from left to right. Numbers keep their order."""
    return re.sub(r"[0-9A-Z]+(?:[.,:][0-9]+)*", lambda run: run[0][::-1], line[::-1])
