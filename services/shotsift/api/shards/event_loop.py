"""The one thread on which a replica makes its calls to the others.

gRPC's blocking client starts two threads for each stream, which costs more than a small search.
"""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")
_starting = threading.Lock()


def submit(work: Coroutine[Any, Any, T]) -> Future[T]:
    with _starting:
        loop = _loop()
    return asyncio.run_coroutine_threadsafe(work, loop)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="peers", daemon=True).start()
    return loop
