"""A service's state: whether it is ready, alive or told to stop, and how it waits out outages."""

import logging
import random
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from shotsift.core.errors import OutageError, RetryError, StoppedError
from shotsift.runtime import metrics

_FIRST_WAIT_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 5.0
# No step of a healthy service takes this long.
_STALLED_SECONDS = 900

T = TypeVar("T")


class Lifecycle:
    """Without `patient`, an outage is an error at once, as suits a one-off command."""

    def __init__(self, *, patient: bool = True) -> None:
        self.stopping = threading.Event()
        # Kafka's client waits out an outage in silence, so a watcher has to set this.
        self.cut_off = False
        self._patient = patient
        self._ready = False
        self._watchers: list[Callable[[bool], None]] = []
        self._beat: float | None = None

    def is_ready(self) -> bool:
        return self._ready and not self.cut_off and not self.stopping.is_set()

    def is_alive(self) -> bool:
        return self._beat is None or time.monotonic() - self._beat < _STALLED_SECONDS

    def working(self) -> None:
        """Call it at every step of the service's loop."""
        self._set_ready(True)

    def watch_readiness(self, watcher: Callable[[bool], None]) -> None:
        """Calls it now, and at each change."""
        self._watchers.append(watcher)
        watcher(self._ready)

    def persist(self, attempt: Callable[[], T]) -> T:
        """Tries until there is no RetryError. Raises StoppedError if told to stop meanwhile."""
        wait, was_ready = _FIRST_WAIT_SECONDS, self._ready
        while True:
            try:
                result = attempt()
            except RetryError as error:
                if not self._patient:
                    raise
                self._set_ready(False)
                if isinstance(error, OutageError):
                    metrics.RECONNECTS.labels(error.server).inc()
                logging.getLogger(__name__).warning("trying again: %s", error)
                if self.stopping.wait(wait * random.uniform(0.5, 1)):
                    raise StoppedError from error
                wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
            else:
                if was_ready:
                    self._set_ready(True)
                return result

    def _set_ready(self, ready: bool) -> None:
        self._beat = time.monotonic()
        if ready != self._ready:
            self._ready = ready
            for watcher in self._watchers:
                watcher(ready)
