"""Checksums of the blocks of a file's arrays, since a search reads too little to check it all."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from shotsift.core.arrays import Bytes, Rows
from shotsift.index.mapping import fetch_soon, is_cold
from shotsift.index.safetensors_format import header_of
from shotsift.index.streams import AnyArray, pieces_of
from shotsift.storage.checksums import DamagedFileError, Piece, checksum_in

# Holds those of all the other arrays, in the order of their names. It is the last in the file.
_CHECKSUMS = "block_checksums"
BLOCK_BYTES = 16_384
# A shorter row of at least this is a block by itself, so a frame costs no read of its neighbours.
_LEAST_ROW_BYTES = 1024
# One request for both costs less than two for spans that are this near.
_NEAR_BYTES = 8192
_CHECKSUM_BYTES = 8
# These are checked sooner one by one than by NumPy.
_FEW_ROWS = 12
_NONE = np.zeros(0, np.uint8)


class BlockArray:
    """Check the rows of `unchecked` that you read. Each block is checked only the first time."""

    __slots__ = (
        "_addresses",
        "_block_bytes",
        "_checksums",
        "_file",
        "_is_sound",
        "_row_bytes",
        "_views",
        "unchecked",
    )

    def __init__(self, unchecked: NDArray[Any], checksums: Bytes = _NONE, file: str = "") -> None:
        """Without checksums, every row passes."""
        self.unchecked = unchecked
        self._checksums, self._file = checksums, file
        self._row_bytes, self._block_bytes = unchecked.strides[0], _block_bytes(unchecked)
        self._is_sound = bytearray(len(checksums) // _CHECKSUM_BYTES)
        self._views: tuple[memoryview, memoryview, int] | None = None
        self._addresses: tuple[int, int] | None = None

    def whole(self) -> NDArray[Any]:
        self.check(0, len(self.unchecked))
        return self.unchecked

    def rows(self, start: int, stop: int) -> NDArray[Any]:
        self.check(start, stop)
        return self.unchecked[start:stop]

    def check(self, start: int, stop: int) -> None:
        end = -(-stop * self._row_bytes // self._block_bytes)
        first = self._is_sound.find(0, start * self._row_bytes // self._block_bytes, end)
        if first >= 0:
            self._check_blocks(range(first, min(end, len(self._is_sound))))

    def check_rows(self, rows: Rows) -> None:
        """Checks these rows, each of which must be no longer than a block."""
        if 0 in self._is_sound:
            if self._row_bytes == self._block_bytes:
                self._check_blocks(rows.tolist())
            elif len(rows) < _FEW_ROWS:
                for row in rows.tolist():
                    self.check(row, row + 1)
            else:
                firsts = rows * self._row_bytes
                blocks = np.concatenate([firsts, firsts + self._row_bytes - 1]) // self._block_bytes
                self._check_blocks(
                    blocks[np.frombuffer(self._is_sound, np.uint8)[blocks] == 0].tolist()
                )

    def take(self, rows: Rows) -> NDArray[Any]:
        taken = self.unchecked.take(rows, axis=0)
        # Checked last, as NumPy has by then paged them in without holding the interpreter's lock.
        self.check_rows(rows)
        return taken

    def fetch(self, starts: Rows, stops: Rows) -> None:
        """Asks the disk for the blocks of these spans of rows, all at once.

        Touching them would wait for each in turn, and read far more around it.
        """
        if self._file and len(starts) and is_cold():
            firsts, ends = self._blocks_of(np.sort(starts), np.sort(stops))
            gaps = ((firsts[1:] - ends[:-1]) * self._block_bytes > _NEAR_BYTES).nonzero()[0]
            self._fetch_blocks(
                [int(firsts[0]), *firsts[gaps + 1].tolist()], [*ends[gaps].tolist(), int(ends[-1])]
            )

    def was_read(self, row: int) -> bool:
        """Says whether the block in which the row starts has been checked."""
        block = row * self._row_bytes // self._block_bytes
        return 0 not in self._is_sound[block : block + 1]

    def fetch_row(self, row: int) -> None:
        start, size = row * self._row_bytes, self._block_bytes
        self._fetch_blocks([start // size], [-(-(start + self._row_bytes) // size)])

    def check_spans(self, starts: Rows, stops: Rows) -> None:
        if 0 in self._is_sound:
            firsts, ends = self._blocks_of(starts, stops)
            self._check_blocks(set().union(*map(range, firsts.tolist(), ends.tolist())))

    def columns(self, places: Rows) -> Bytes:
        """Gives these columns of a matrix of bytes, and checks only the blocks that have them."""
        near = np.unique(places // _LEAST_ROW_BYTES) * _LEAST_ROW_BYTES
        ends = np.append(near, np.minimum(near + _LEAST_ROW_BYTES, self._row_bytes) - 1)
        rows = self._row_bytes * np.arange(len(self.unchecked))
        if len(places) and 0 in self._is_sound:
            blocks = np.unique((rows[:, None] + ends) // self._block_bytes)
            blocks = blocks[np.frombuffer(self._is_sound, np.uint8)[blocks] == 0]
            # The first shows whether they must come from the disk.
            self._check_blocks(blocks[:1].tolist())
            if len(blocks) and is_cold():
                self._fetch_blocks(blocks.tolist(), (blocks + 1).tolist())
            self._check_blocks(blocks.tolist())
        if len(places) and (np.diff(places) == 1).all():  # One source's need no copy.
            return self.unchecked[:, places[0] : places[-1] + 1]
        return self.unchecked.take(places, axis=1)

    def _fetch_blocks(self, firsts: list[int], ends: list[int]) -> None:
        if not self._addresses:
            self._addresses = self.unchecked.ctypes.data, self._checksums.ctypes.data
        (address, checksums), size, total = (
            self._addresses,
            self._block_bytes,
            self.unchecked.nbytes,
        )
        if self._is_sound.find(0, firsts[0], ends[-1]) >= 0:
            count = min(ends[-1], len(self._is_sound)) - firsts[0]
            fetch_soon(checksums + _CHECKSUM_BYTES * firsts[0], _CHECKSUM_BYTES * count)
        for first, end in zip(firsts, ends, strict=True):
            fetch_soon(address + first * size, min(end * size, total) - first * size)

    def _blocks_of(self, starts: Rows, stops: Rows) -> tuple[Rows, Rows]:
        size = self._block_bytes
        return starts * self._row_bytes // size, -(-stops * self._row_bytes // size)

    def _check_blocks(self, blocks: Iterable[int]) -> None:
        if not self._views:
            content = self.unchecked.data.cast("B")
            self._views = content, self._checksums.data.cast("q"), _seed_of(self.unchecked)
        (content, expected, seed), size, is_sound = self._views, self._block_bytes, self._is_sound
        for at in blocks:
            if not is_sound[at]:
                if (
                    xxh3_64_intdigest(content[at * size : at * size + size], seed) >> 1
                    != expected[at]
                ):
                    raise DamagedFileError(self._file, "a block's checksum does not match")
                is_sound[at] = 1


def serialize_blocks(arrays: Mapping[str, AnyArray]) -> Iterator[Piece]:
    """Gives a file of these arrays and their blocks' checksums, a piece at a time."""
    # The widest types first, so that every array is aligned.
    names = sorted(arrays, key=lambda name: (-arrays[name].dtype.itemsize, name))
    room = np.empty(_CHECKSUM_BYTES * sum(map(_block_count, arrays.values())), np.uint8)
    yield header_of({name: arrays[name] for name in names} | {_CHECKSUMS: room})
    found: dict[str, list[int]] = {name: [] for name in sorted(arrays)}
    for name in names:
        array, left = arrays[name], b""
        for piece in pieces_of(array):
            yield (content := piece.tobytes())
            left += content
            whole = len(left) // _block_bytes(array)
            found[name] += _checksums(left, array, whole)
            left = left[whole * _block_bytes(array) :]
        found[name] += _checksums(left, array, 1 if left else 0)
    yield np.array([*chain.from_iterable(found.values())], "<i8").tobytes()


def block_arrays(arrays: Mapping[str, NDArray[Any]], file: str) -> dict[str, BlockArray]:
    """Gives each of a file's arrays its checksums. Raises KeyError or ValueError if any lack."""
    checksums = arrays[_CHECKSUMS].view(np.uint8) if checksum_in(file) else _NONE
    found, start = {}, 0
    for name in sorted(arrays.keys() - {_CHECKSUMS}):
        stop = start + _CHECKSUM_BYTES * _block_count(arrays[name])
        found[name], start = BlockArray(arrays[name], checksums[start:stop], file), stop
    if checksum_in(file) and start != len(checksums):
        raise ValueError
    return found


def _block_bytes(array: AnyArray) -> int:
    row_bytes = array.nbytes // max(len(array), 1)
    return row_bytes if _LEAST_ROW_BYTES <= row_bytes < BLOCK_BYTES else BLOCK_BYTES


def _block_count(array: AnyArray) -> int:
    return -(-array.nbytes // _block_bytes(array))


def _checksums(content: bytes, array: AnyArray, count: int) -> list[int]:
    """Gives the checksums of so many of the array's blocks, with which `content` starts."""
    view, size, seed = memoryview(content), _block_bytes(array), _seed_of(array)
    return [xxh3_64_intdigest(view[at * size : at * size + size], seed) >> 1 for at in range(count)]


def _seed_of(array: AnyArray) -> int:
    """Makes a checksum cover the array's type, which is in the header."""
    return ord(array.dtype.kind)
