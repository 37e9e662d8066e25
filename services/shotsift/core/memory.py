"""Bounds the memory of each request, and of all of a process's requests together.

Work whose memory grows with the request or the index reserves an estimate before it allocates.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from shotsift.core.deadline import check_time
from shotsift.core.errors import BadInputError, BusyError
from shotsift.core.limits import (
    MAX_REQUEST_FIELDS,
    MAX_REQUEST_MEMORY_BYTES,
    MEMORY_WAIT_SECONDS,
    OWN_MEMORY_BYTES,
    SHARED_MEMORY_BYTES,
)

_CHECK_SECONDS = 0.25


class MemoryPool:
    """Counts the bytes that are in use. It is safe to share between threads."""

    def __init__(self, size: int, wait_seconds: float) -> None:
        self._free = size
        self._wait_seconds = wait_seconds
        self._changed = threading.Condition()

    def take(self, size: int) -> None:
        """Waits for room, and raises BusyError if none comes in time."""
        until = time.monotonic() + self._wait_seconds
        with self._changed:
            while size > self._free:
                check_time()
                if (left := until - time.monotonic()) <= 0:
                    raise BusyError("large requests are using the memory; try again in a moment")
                self._changed.wait(min(left, _CHECK_SECONDS))
            self._free -= size

    def give_back(self, size: int) -> None:
        with self._changed:
            self._free += size
            self._changed.notify_all()


_POOL = MemoryPool(SHARED_MEMORY_BYTES, MEMORY_WAIT_SECONDS)


@dataclass
class _Account:
    held: int = 0

    def resize(self, size: int) -> None:
        """Takes from the pool only past OWN_MEMORY_BYTES, so that a small request never waits."""
        change = max(size, OWN_MEMORY_BYTES) - max(self.held, OWN_MEMORY_BYTES)
        if change > 0:
            _POOL.take(change)
        elif change:
            _POOL.give_back(-change)
        self.held = size


_account: ContextVar[_Account | None] = ContextVar("account", default=None)


@contextmanager
def memory_scope() -> Iterator[None]:
    """Gives back on exit what was reserved within it. The outermost scope is one request."""
    account = _account.get() or _Account()
    before, token = account.held, _account.set(account)
    try:
        yield
    finally:
        account.resize(before)
        _account.reset(token)


def reserve(size: int, cause: str, advice: str) -> None:
    """Counts `size` bytes until the innermost scope ends. Work outside any scope is not counted.

    Raises BadInputError past a request's limit, and BusyError if others leave no room in time.
    """
    if account := _account.get():
        if (total := account.held + size) > MAX_REQUEST_MEMORY_BYTES:
            raise BadInputError(
                f"{cause} would take the request to {total >> 20:,} MiB of memory, "
                f"past the limit of {MAX_REQUEST_MEMORY_BYTES >> 20:,} MiB; {advice}"
            )
        account.resize(total)


def check_field_count(count: int) -> None:
    """Raises BadInputError for too many fields. Call it before a request is parsed."""
    if count > MAX_REQUEST_FIELDS:
        raise BadInputError(f"the request has over {MAX_REQUEST_FIELDS:,} fields and list items")


class PeakReservation:
    """Reserves for arrays that replace one another, so it counts their peak and not their sum."""

    def __init__(self, cause: str, advice: str) -> None:
        self._cause = cause
        self._advice = advice
        self._size = 0

    def cover(self, size: int) -> None:
        if size > self._size:
            reserve(size - self._size, self._cause, self._advice)
            self._size = size


@contextmanager
def holding(size: int) -> Iterator[None]:
    """Counts a finished answer while it is sent. Unlike a scope, it may end on another thread."""
    account = _Account()
    account.resize(size)
    try:
        yield
    finally:
        account.resize(0)
