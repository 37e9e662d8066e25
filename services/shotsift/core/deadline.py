"""Lets long work find out that its caller no longer waits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from shotsift.core.errors import DeadlineError

_is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)


def check_time() -> None:
    """Call it between pieces of work."""
    if not _is_wanted.get()():
        raise DeadlineError("the caller no longer waits")


@contextmanager
def for_as_long_as(is_wanted: Callable[[], bool]) -> Iterator[None]:
    """For the work of this thread."""
    before = _is_wanted.get()
    _is_wanted.set(is_wanted)
    try:
        yield
    finally:
        _is_wanted.set(before)
