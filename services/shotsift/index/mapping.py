"""Maps a file without holding a descriptor, as Python's mmap does before 3.13.

An index has more files than a process may keep open.
"""

import ctypes
import mmap
import os
import resource
import time
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from shotsift.core.arrays import Bytes

T = TypeVar("T")

_COLD_SECONDS = 0.25
_PROBED_PARTS = 2
_LIBC = ctypes.CDLL(None, use_errno=True)
_LIBC.mmap.restype = ctypes.c_ssize_t
_LIBC.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_int64]
_LIBC.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_LIBC.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def map_file(path: Path) -> Bytes:
    """Maps the file read-only, for as long as the array or any view of it lasts."""
    with path.open("rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            return np.zeros(0, np.uint8)
        address = _LIBC.mmap(None, size, mmap.PROT_READ, mmap.MAP_SHARED, file.fileno(), 0)
    if address == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    fetch_soon(address, 1)  # The header.
    return np.asarray(_Mapping(address, size))


def fetch_soon(address: int, size: int) -> None:
    """Starts to read these mapped bytes from the disk, and does not wait.

    A first touch would wait, and would read hundreds of kilobytes around them too.
    """
    before = address % mmap.PAGESIZE
    _LIBC.madvise(address - before, size + before, mmap.MADV_WILLNEED)


def _disk_reads() -> int:
    """Gives a count that rises whenever this process reads from the disk, or asks to."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_inblock + usage.ru_majflt


def fetch_unless_cached(parts: Sequence[T], fetch: Callable[[Sequence[T]], None]) -> None:
    """Calls `fetch` on the first few parts, and on the rest only if those had to be read.

    So put first the parts that are the likeliest to have left memory.
    """
    before = _disk_reads()
    fetch(parts[:_PROBED_PARTS])
    if _disk_reads() != before:
        fetch(parts[_PROBED_PARTS:])


class _DiskWatch:
    """Says whether this process has lately had to read from the disk.

    While it has not, its pages are likely in memory, and asking for thousands would be a waste.
    """

    def __init__(self) -> None:
        self._reads, self._until = 0, 0.0

    def __call__(self) -> bool:
        now = time.monotonic()
        if (reads := _disk_reads()) != self._reads:
            self._reads, self._until = reads, now + _COLD_SECONDS
        return now < self._until


is_cold = _DiskWatch()


class _Mapping:
    def __init__(self, address: int, size: int) -> None:
        self.__array_interface__ = {"data": (address, True), "shape": (size,), "typestr": "|u1"}
        weakref.finalize(self, _LIBC.munmap, address, size).atexit = False
