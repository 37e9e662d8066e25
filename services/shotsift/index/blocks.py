"""Checksums of the blocks of a file's arrays, since a search reads too little to check it all."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shotsift.core.arrays import Rows
from shotsift.storage.checksums import DamagedFileError, checksum_in

# The array that holds those of all the others, in the order of their names.
_CHECKSUMS = "block_checksums"
_BLOCK_BYTES = 16_384
_NONE = np.zeros(0, np.int64)


class BlockArray:
    """Check the rows of `unchecked` that you read. Each block is checked only the first time."""

    __slots__ = ("_checksums", "_file", "_is_sound", "_row_bytes", "unchecked")

    def __init__(self, unchecked: NDArray[Any], checksums: Rows = _NONE, file: str = "") -> None:
        """Without checksums, every row passes."""
        self.unchecked = unchecked
        self._checksums, self._file = checksums, file
        self._row_bytes = unchecked.strides[0]
        self._is_sound = bytearray(len(checksums))

    def whole(self) -> NDArray[Any]:
        self.check(0, len(self.unchecked))
        return self.unchecked

    def rows(self, start: int, stop: int) -> NDArray[Any]:
        self.check(start, stop)
        return self.unchecked[start:stop]

    def check(self, start: int, stop: int) -> None:
        block = start * self._row_bytes // _BLOCK_BYTES
        end = -(-stop * self._row_bytes // _BLOCK_BYTES)
        while (block := self._is_sound.find(0, block, end)) >= 0:
            self._check_block(block)

    def check_rows(self, rows: Rows) -> None:
        """Checks these rows, each of which must be no longer than a block."""
        if 0 in self._is_sound:
            firsts = rows * self._row_bytes
            blocks = np.concatenate([firsts, firsts + self._row_bytes - 1]) // _BLOCK_BYTES
            for block in set(blocks[~np.frombuffer(self._is_sound, np.bool_)[blocks]].tolist()):
                self._check_block(block)

    def _check_block(self, block: int) -> None:
        if _checksum(self.unchecked, block) != self._checksums[block]:
            raise DamagedFileError(self._file, "a block's checksum does not match")
        self._is_sound[block] = 1


def with_block_checksums(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    ordered = (np.ascontiguousarray(arrays[name]) for name in sorted(arrays))
    found = [_checksum(array, block) for array in ordered for block in range(_blocks(array.nbytes))]
    return {**arrays, _CHECKSUMS: np.array(found, np.int64)}


def block_arrays(arrays: Mapping[str, NDArray[Any]], file: str) -> dict[str, BlockArray]:
    """Gives each of a file's arrays its checksums. Raises KeyError or ValueError if any lack."""
    checksums = arrays[_CHECKSUMS] if checksum_in(file) else _NONE
    found, start = {}, 0
    for name in sorted(arrays.keys() - {_CHECKSUMS}):
        stop = start + _blocks(arrays[name].nbytes)
        found[name], start = BlockArray(arrays[name], checksums[start:stop], file), stop
    if checksum_in(file) and start != len(checksums):
        raise ValueError
    return found


def _blocks(size_bytes: int) -> int:
    return -(-size_bytes // _BLOCK_BYTES)


def _checksum(array: NDArray[Any], block: int) -> int:
    """The seed covers the array's type, which is in the file's header."""
    content = array.data.cast("B")[block * _BLOCK_BYTES : (block + 1) * _BLOCK_BYTES]
    return xxh3_64_intdigest(content, ord(array.dtype.kind)) >> 1
