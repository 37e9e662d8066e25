"""Runs services in threads that stand or fall together."""

import threading
import time
from collections.abc import Callable, Mapping
from contextvars import copy_context

from shotsift.core.errors import StoppedError
from shotsift.runtime.supervisor import fatal_errors

_GRACE_SECONDS = 3


def run_together(
    services: Mapping[str, Callable[[], None]],
    abort: Callable[[], None],
    is_starting: Callable[[str], bool] = lambda name: False,
) -> None:
    """Runs each service in a thread, and blocks until all have returned.

    If one fails, or this thread is interrupted, calls `abort`, which must make the others return
    or raise StoppedError, then waits for them and raises the first error. After an interrupt, a
    service that `is_starting` has no work in hand, and is left behind if it is slow to return.
    """
    errors: list[BaseException] = []
    # Not Thread.join, which loses track of a thread when a signal interrupts it.
    finished = {name: threading.Event() for name in services}

    def guard(name: str) -> None:
        try:
            with fatal_errors():
                services[name]()
        except StoppedError:
            pass
        except BaseException as error:
            errors.append(error)
            abort()
        finally:
            finished[name].set()

    # The context says whether they work for a request.
    threads = [
        threading.Thread(target=copy_context().run, args=(guard, name), name=name, daemon=True)
        for name in services
    ]
    try:
        for thread in threads:
            thread.start()
        for event in finished.values():
            event.wait()
    except BaseException:
        abort()
        grace_ends = time.monotonic() + _GRACE_SECONDS
        for name in (thread.name for thread in threads if thread.ident is not None):
            while not finished[name].wait(0.1):
                if time.monotonic() > grace_ends and is_starting(name):
                    break
        raise
    if errors:
        raise errors[0]
