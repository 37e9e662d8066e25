"""Finds the rows of a file by a key, through the keys' hashes in rising order."""

from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
from xxhash import xxh3_64_intdigest

from shotsift.core.arrays import Rows
from shotsift.index.blocks import BLOCK_BYTES
from shotsift.index.files import ArrayDict, Arrays, in_blocks
from shotsift.index.layers import spans

_HASHES_A_BLOCK = BLOCK_BYTES // 8


def hash_of(key: bytes, seed: int = 0) -> int:
    """Gives the key's XXH3 as a signed number."""
    return (xxh3_64_intdigest(key, seed) ^ 2**63) - 2**63


def hashes_of(keys: Iterable[bytes]) -> Rows:
    return np.fromiter(map(xxh3_64_intdigest, keys), np.uint64).view(np.int64)


def pack_keys(name: str, hashes: Rows, rows: Rows | None = None) -> ArrayDict:
    """Without `rows`, each hash is that of its own row."""
    order = np.argsort(hashes, kind="stable")
    return {
        f"{name}_hashes": hashes[order],
        f"{name}_rows": (order if rows is None else rows[order]).astype(np.int32),
    }


class KeyIndex:
    """A bisection checks only the hashes on both sides of where it ends, which prove it right."""

    def __init__(self, arrays: Arrays, name: str) -> None:
        self._hashes = in_blocks(arrays, f"{name}_hashes")
        self._rows = in_blocks(arrays, f"{name}_rows")
        # Single values come faster from this than from NumPy.
        self._view = self._hashes.unchecked.view(np.uint8).data.cast("q")

    def __len__(self) -> int:
        return len(self._view)

    @property
    def hashes(self) -> Rows:
        """In rising order."""
        return self._hashes.whole()

    def find(self, wanted: int) -> list[int]:
        start, stop = self._stretch(wanted)
        rows: list[int] = self._rows.rows(start, stop).tolist() if stop > start else []
        return rows

    def rows(self, wanted: int) -> Rows:
        return self._rows.rows(*self._stretch(wanted))

    def _stretch(self, wanted: int) -> tuple[int, int]:
        view = self._view
        start = stop = bisect_left(view, wanted)
        while stop < len(view) and view[stop] == wanted:
            stop += 1
        self._hashes.check(start and start - 1, stop + 1)
        return start, stop

    def join(self, wanted: Rows) -> tuple[Rows, Rows]:
        """Gives the positions in `wanted` of the hashes that it has, and a row for each."""
        hashes = self._hashes.unchecked
        places = hashes.searchsorted(wanted)
        if len(wanted) > len(hashes) // _HASHES_A_BLOCK:  # They would touch most blocks.
            self._hashes.whole()
        else:
            self._hashes.check_rows(np.append(places, places - 1).clip(0, len(hashes) - 1))
        found = (hashes.take(places, mode="clip") == wanted).nonzero()[0]
        if len(found):
            self._rows.check(int(places[found].min()), int(places[found].max()) + 1)
        return found, self._rows.unchecked[places[found]].astype(np.int64)

    def join_all(self, wanted: Rows) -> tuple[Rows, Rows]:
        """Does what `join` does, but gives every row that has a hash."""
        hashes = self._hashes.unchecked
        starts, stops = hashes.searchsorted(wanted), hashes.searchsorted(wanted, "right")
        sides = np.concatenate([starts - 1, starts, stops - 1, stops])
        self._hashes.check_rows(sides.clip(0, len(hashes) - 1))
        found = np.arange(len(wanted)).repeat(stops - starts)
        return found, self._rows.take(spans(starts, stops))

    def match(self, other: "KeyIndex") -> tuple[Rows, Rows]:
        """Gives the rows of both that have the same key. It searches the larger for the smaller."""
        if len(self._view) > len(other._view):
            theirs, own = other.match(self)
            return own, theirs
        found, rows = other.join(self._hashes.whole())
        return self._rows.whole()[found].astype(np.int64), rows

    def by_row(self) -> Rows:
        """Gives each row's hash, if each has just one."""
        hashes = np.empty(len(self._view), np.int64)
        hashes[self._rows.whole()] = self._hashes.whole()
        return hashes
