"""Keeps the local copies of a bucket's files within a size, by deleting the least recently used.

A file that is deleted stays valid where it is mapped, and keeps its room until it is unmapped. So
the cache has *turns*: at each, every process maps its files afresh. That frees the room, and it
marks the files that are still read as recently used.
"""

import math
import os
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from shotsift.storage.layout import PARTIAL, is_ours

_TURN_FILE = "turn"
# It is measured again after downloads of this share of the limit, and keeps that much free.
_STEP = 1 / 16
# A file that was asked for so recently may not be open yet.
_GRACE_SECONDS = 10
# A download may stall, and a large one takes long to sync.
_PARTIAL_GRACE_SECONDS = 3600


class CacheLimit:
    """Covers each cache that is directly inside `root`, and all the processes that use them.

    With a `limit_bytes` of 0, they may take half of the room that the disk has for them.
    """

    def __init__(self, root: Path, limit_bytes: int = 0) -> None:
        self._root, self._limit_bytes = root, limit_bytes
        self._lock = threading.Lock()
        self._bytes_until_trim = 0.0
        self._trim_at = math.inf

    def make_room(self, size_bytes: int) -> None:
        """Call it before a download. Files that are in use may pass the limit for a while."""
        with self._lock:
            self._bytes_until_trim -= size_bytes
            if self._bytes_until_trim < 0:
                self._trim(size_bytes)

    def turn(self) -> int:
        """Gives a number that changes when the files should be mapped afresh."""
        if time.monotonic() >= self._trim_at:
            with self._lock:
                self._trim(0)
        try:
            return int((self._root / _TURN_FILE).read_text())
        except (OSError, ValueError):
            return 0

    def _trim(self, coming_bytes: int) -> None:
        copies = sorted(self._copies())
        held = sum(size for _, size, _ in copies)
        limit = self._limit_bytes or (held + self._free_bytes()) / 2
        self._bytes_until_trim, left = _STEP * limit, held
        excess = coming_bytes + _STEP * limit - limit
        for used, size, path in copies:
            grace = _PARTIAL_GRACE_SECONDS if path.suffix == PARTIAL else _GRACE_SECONDS
            if left + excess > 0 and abs(time.time() - used) >= grace:
                with suppress(OSError):
                    path.unlink(missing_ok=True)
                    left -= size
        is_over = left + coming_bytes > limit
        self._trim_at = time.monotonic() + _GRACE_SECONDS if is_over else math.inf
        # Turns begin before anything has to go, so that it is known by then what is in use.
        if left < held or (coming_bytes and 2 * held > limit):
            with suppress(OSError):
                (self._root / _TURN_FILE).write_text(str(time.time_ns()))

    def _copies(self) -> list[tuple[float, int, Path]]:
        """Gives each one's last use, its size and its path."""
        found = []
        for path in self._root.glob("*/*/*"):
            with suppress(OSError):
                if is_ours(f"{path.parent.name}/{path.name}"):
                    facts = path.stat()
                    found.append((max(facts.st_atime, facts.st_mtime), facts.st_size, path))
        return found

    def _free_bytes(self) -> int:
        return shutil.disk_usage(next(filter(Path.exists, (self._root / "_").parents))).free


def mark_used(path: Path) -> None:
    """Sets the time of access alone, as a new time of change would be taken for damage."""
    with suppress(OSError):
        os.utime(path, ns=(time.time_ns(), path.stat().st_mtime_ns))
