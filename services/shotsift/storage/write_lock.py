"""Waits for a catalog's write lock, with a warning and a timeout, and tracks who holds one."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shotsift.core.deadline import check_time, lock_timeout_seconds
from shotsift.core.errors import BusyError

_POLL_SECONDS = 0.005
_QUIET_SECONDS = 15

_changed = threading.Condition()
_writes: set[object] = set()


def wait_for_lock(take: Callable[[], bool], place: object) -> None:
    """Calls `take` until it returns True. Raises BusyError after this thread's lock timeout."""
    started, has_warned = time.monotonic(), False
    cause = f"another writer is holding {place}; if it is suspended, resume it or end it"
    while not take():
        check_time()
        waited = time.monotonic() - started
        if waited > lock_timeout_seconds():
            raise BusyError(cause)
        if waited > _QUIET_SECONDS and not has_warned:
            logging.getLogger(__name__).warning("still waiting: %s", cause)
            has_warned = True
        time.sleep(_POLL_SECONDS)


@contextmanager
def writing() -> Iterator[None]:
    """Marks a transaction, during which suspending this process would hold up other writers."""
    token = object()
    with _changed:
        _writes.add(token)
    try:
        yield
    finally:
        with _changed:
            _writes.remove(token)
            _changed.notify_all()


@contextmanager
def between_writes(timeout_seconds: float) -> Iterator[None]:
    """Waits a while for this process's transactions to end, and lets none begin in the block."""
    with _changed:
        _changed.wait_for(lambda: not _writes, timeout_seconds)
        yield
