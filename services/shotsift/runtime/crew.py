"""Runs services in threads that stand or fall together."""

import threading
from collections.abc import Callable, Mapping

from shotsift.core.errors import StoppedError
from shotsift.runtime.supervisor import fatal_errors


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
            with fatal_errors():
                services[name]()
        except StoppedError:
            pass
        except BaseException as error:
            errors.append(error)
            abort()
        finally:
            finished[name].set()

    threads = [threading.Thread(target=guard, args=(n,), name=n, daemon=True) for n in services]
    try:
        for thread in threads:
            thread.start()
        for event in finished.values():
            event.wait()
    except BaseException:
        abort()
        for thread in threads:
            if thread.ident is not None:
                finished[thread.name].wait()
        raise
    if errors:
        raise errors[0]
