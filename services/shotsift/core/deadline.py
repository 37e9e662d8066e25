"""Tells long work whether its caller still waits, and how long it may wait for others."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from shotsift.core.errors import BusyError, DeadlineError

T = TypeVar("T")
_is_wanted: ContextVar[Callable[[], bool]] = ContextVar("is_wanted", default=lambda: True)
# Long enough for a large removal by another process.
_lock_timeout: ContextVar[float] = ContextVar("lock_timeout", default=600.0)


def check_time() -> None:
    """Raises DeadlineError if the caller no longer waits. Call it between pieces of work."""
    if not _is_wanted.get()():
        raise DeadlineError("the caller no longer waits")


@contextmanager
def cancellable(is_wanted: Callable[[], bool]) -> Iterator[None]:
    """Makes `check_time` raise in this thread, within the block, once `is_wanted` is false."""
    before = _is_wanted.get()
    _is_wanted.set(is_wanted)
    try:
        yield
    finally:
        _is_wanted.set(before)


def lock_timeout_seconds() -> float:
    """Returns how long this thread may wait for another writer's lock."""
    return _lock_timeout.get()


@contextmanager
def lock_timeout(seconds: float) -> Iterator[None]:
    """Sets how long to wait for a lock within the block. A caller that retries wants it short."""
    token = _lock_timeout.set(seconds)
    try:
        yield
    finally:
        _lock_timeout.reset(token)


@contextmanager
def acquired(
    lock: "threading.Lock | threading.Semaphore", refusal: str, wait_seconds: float = 0
) -> Iterator[None]:
    """Holds the lock for the block, or raises BusyError if it is not free in time."""
    if not lock.acquire(timeout=wait_seconds):
        raise BusyError(refusal)
    try:
        yield
    finally:
        lock.release()


def call_within(seconds: float, call: Callable[[], T], late: Exception, thread_name: str) -> T:
    """Returns the call's result, or raises `late` and leaves the call behind in its thread."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name=thread_name, daemon=True).start()
    if not wait([outcome], seconds).done:
        raise late
    return outcome.result()
