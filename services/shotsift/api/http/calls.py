"""Runs calls of the API in threads, and tells each when its caller has hung up."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from starlette.requests import Request

from shotsift.core.deadline import acquired, cancellable

T = TypeVar("T")


class Call:
    def __init__(self, threads: Executor, hung_up: threading.Event) -> None:
        self._threads = threads
        self._hung_up = hung_up

    def is_wanted(self) -> bool:
        """Any number of threads may ask at once."""
        return not self._hung_up.is_set()

    async def run(self, work: Callable[[], T]) -> T:
        """Runs `work` in a thread, where `check_time` raises once the caller has hung up."""

        def while_wanted() -> T:
            with cancellable(self.is_wanted):
                return work()

        return await asyncio.get_running_loop().run_in_executor(self._threads, while_wanted)


class CallPool:
    """It has a thread for each slot, so a call that is admitted never queues."""

    def __init__(self, slots: int) -> None:
        self._slots = threading.BoundedSemaphore(slots)
        self._threads = ThreadPoolExecutor(slots, thread_name_prefix="http-call")

    @contextmanager
    def admit(self, request: Request) -> Iterator[Call]:
        """Takes a slot, or raises BusyError. Any of the body that is still unread is discarded."""
        with acquired(self._slots, "too many calls are running; try again in a moment"):
            hung_up = threading.Event()
            listening = asyncio.create_task(_listen_for_hang_up(request, hung_up))
            try:
                yield Call(self._threads, hung_up)
            finally:
                listening.cancel()
                hung_up.set()


async def _listen_for_hang_up(request: Request, hung_up: threading.Event) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    hung_up.set()
