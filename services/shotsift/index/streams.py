"""Arrays that are made a piece at a time while they are written, as they may not fit in memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

PIECE_BYTES = 2**20


@dataclass(frozen=True)
class LazyArray:
    """Each call of `pieces` gives all its rows in order, some at a time."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    pieces: Callable[[], Iterable[NDArray[Any]]]

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


AnyArray = NDArray[Any] | LazyArray


def pieces_of(array: AnyArray) -> Iterator[NDArray[Any]]:
    """Gives the array's rows in order, in pieces of at most about a megabyte."""
    step = 1 + PIECE_BYTES * len(array) // max(array.nbytes, 1)
    for piece in array.pieces() if isinstance(array, LazyArray) else [array]:
        yield from (piece[start : start + step] for start in range(0, len(piece), step))
