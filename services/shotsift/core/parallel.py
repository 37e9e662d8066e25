"""Shares one request's work among the cores that are free."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from shotsift.core.cores import available_cores
from shotsift.core.deadline import check_time

T = TypeVar("T")
R = TypeVar("R")

# More threads would mostly wait for the interpreter's lock.
THREADS = min(available_cores(), 8)
_POOL = ThreadPoolExecutor(available_cores(), thread_name_prefix="search")


def shared_map(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Maps `work` over the items in threads. It should mostly release the interpreter's lock.

    The caller works too, and never waits for a thread that another request keeps busy.
    """
    results: dict[int, R] = {}
    left = iter(range(len(items)))

    def drain() -> None:
        try:
            for at in left:
                check_time()
                results[at] = work(items[at])
        finally:
            deque(left, 0)  # After a failure, the others stop too.

    others = [_POOL.submit(copy_context().run, drain) for _ in range(min(THREADS, len(items)) - 1)]
    try:
        drain()
    finally:
        # Wait for the others: they may read by address, from memory that only the caller keeps.
        errors = [other.exception() for other in others if not other.cancel()]
    for error in filter(None, errors):
        raise error
    return [results[at] for at in range(len(items))]
