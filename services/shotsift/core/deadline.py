"""Tells long work whether its caller still waits, and how long it may wait for others."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shotsift.core.errors import DeadlineError

_is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)
# Long enough for a large removal by another process.
_patience: ContextVar[float] = ContextVar("patience", default=600.0)


def check_time() -> None:
    """Raises DeadlineError if the caller no longer waits. Call it between pieces of work."""
    if not _is_wanted.get()():
        raise DeadlineError("the caller no longer waits")


@contextmanager
def for_as_long_as(is_wanted: Callable[[], bool]) -> Iterator[None]:
    """Makes `check_time` raise in this thread, within the block, once `is_wanted` is false."""
    before = _is_wanted.get()
    _is_wanted.set(is_wanted)
    try:
        yield
    finally:
        _is_wanted.set(before)


def patience_seconds() -> float:
    """Returns how long this thread may wait for another writer's lock."""
    return _patience.get()


@contextmanager
def with_patience(seconds: float) -> Iterator[None]:
    """Sets how long to wait for a lock within the block. A caller that retries wants it short."""
    token = _patience.set(seconds)
    try:
        yield
    finally:
        _patience.reset(token)
