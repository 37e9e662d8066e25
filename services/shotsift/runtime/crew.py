"""Runs services in threads that stand or fall together."""

import threading
from collections.abc import Callable, Mapping

from shotsift.core.errors import StoppedError


def run_together(services: Mapping[str, Callable[[], None]], abort: Callable[[], None]) -> None:
    """Blocks until all have returned.

    If one fails, or this thread is interrupted, calls `abort`, which must make the others return
    or raise StoppedError, then waits for them and raises the first error.
    """
    errors: list[BaseException] = []
    # Not Thread.join, which loses track of a thread when a signal interrupts it.
    finished = {name: threading.Event() for name in services}

    def guard(name: str) -> None:
        try:
            services[name]()
        except StoppedError:
            pass
        except BaseException as error:
            errors.append(error)
            abort()
        finally:
            finished[name].set()

    for name in services:
        threading.Thread(target=guard, args=(name,), name=name, daemon=True).start()
    try:
        for event in finished.values():
            event.wait()
    except BaseException:
        abort()
        for event in finished.values():
            event.wait()
        raise
    if errors:
        raise errors[0]
