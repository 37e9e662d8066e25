"""Byte strings of any length, stored end to end with their offsets."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from shotsift.core.arrays import Bytes, Rows
from shotsift.index.blocks import BLOCK_BYTES
from shotsift.index.files import ArrayDict, Arrays, in_blocks


def pack_strings(name: str, strings: Sequence[bytes | memoryview]) -> ArrayDict:
    return {
        name: np.frombuffer(b"".join(strings), np.uint8),
        f"{name}_offsets": np.cumsum([0, *map(len, strings)], dtype=np.int64),
    }


class Strings:
    """A search takes a few strings from each of many files, which NumPy is slow at."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._arrays = in_blocks(arrays, name), in_blocks(arrays, f"{name}_offsets")
        content, offsets = (array.unchecked.view(np.uint8) for array in self._arrays)
        # A slice of this is bytes, which cost half as much as a memoryview does.
        self._content: Any = (ctypes.c_char * len(content)).from_address(content.ctypes.data)
        self._offsets = offsets.data.cast("q")
        # So many fill about a block, and are checked together.
        self._together = 1 + BLOCK_BYTES * len(self._offsets) // (len(content) + len(offsets))
        self._is_checked = bytearray(1 + len(self._offsets) // self._together)

    def get(self, at: int) -> bytes:
        if not self._is_checked[at // self._together]:
            self._check_part(at // self._together)
        string: bytes = self._content[self._offsets[at] : self._offsets[at + 1]]
        return string

    def spans(self, places: Rows) -> tuple[Bytes, Rows, Rows]:
        """Gives all the bytes, and where these strings start and end. Call `check` before use."""
        content, offsets = self._arrays
        offsets.check_rows(np.append(places, places + 1))
        starts, ends = offsets.unchecked[places], offsets.unchecked[places + 1]
        content.fetch(starts, ends)
        return content.unchecked, starts, ends

    def fetch_offsets(self, places: Rows) -> None:
        starts, stops = self._parts_of(places)
        self._arrays[1].fetch(starts, stops + 1)

    def fetch(self, places: Rows) -> None:
        """Asks the disk for what `get` will read. It has to wait for the offsets."""
        (content, offsets), (starts, stops) = self._arrays, self._parts_of(places)
        offsets.check_spans(starts, stops + 1)
        content.fetch(offsets.unchecked[starts], offsets.unchecked[stops])

    def check(self, starts: Rows, ends: Rows) -> None:
        self._arrays[0].check_spans(starts, ends)

    def _parts_of(self, places: Rows) -> tuple[Rows, Rows]:
        starts = places // self._together * self._together
        return starts, np.minimum(starts + self._together, len(self._offsets) - 1)

    def _check_part(self, part: int) -> None:
        start = part * self._together
        stop = min(start + self._together, len(self._offsets) - 1)
        self._arrays[1].check(start, stop + 1)
        self._arrays[0].check(self._offsets[start], self._offsets[stop])
        self._is_checked[part] = 1
