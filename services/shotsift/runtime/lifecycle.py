"""A service's state: whether it is ready, alive or told to stop, and how it waits out outages."""

import logging
import random
import re
import threading
import time
from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import OutageError, RetryError, StoppedError
from shotsift.runtime import metrics, supervisor
from shotsift.runtime.health import Health

_FIRST_WAIT_SECONDS = 0.1
_LONGEST_WAIT_SECONDS = 5.0
# A longer wait for another writer is an outage, which the probes and the log must show.
_LOCK_TIMEOUT_SECONDS = 10
_REMINDER_SECONDS = 60

T = TypeVar("T")
_log = logging.getLogger(__name__)


class Lifecycle:
    """A service's state. Unless `retrying`, an outage is an error, as suits a one-off command."""

    def __init__(self, *, retrying: bool = True, health: Health | None = None) -> None:
        self._health = health or Health()
        self.stopping: threading.Event = _Stopping(self._health)
        self._retrying = retrying
        self._is_essential = True
        self.has_started = False
        self.children: list[Lifecycle] = []

    def child(self) -> "Lifecycle":
        """Gives a retrying lifecycle that stops separately, and counts in this one's probes."""
        child = Lifecycle(health=self._health)
        child.stopping = threading.Event()
        self.children.append(child)
        return child

    def aside(self) -> "Lifecycle":
        """Gives a lifecycle that stops with this one, and whose outages leave the service ready."""
        aside = Lifecycle(health=self._health)
        aside.stopping, aside._is_essential = self.stopping, False
        return aside

    def set_cut_off(self, is_cut_off: bool) -> None:
        """Notes whether Kafka is unreachable. Its client keeps silent, so a watcher calls this."""
        self._health.set_obstacle("cut off", is_cut_off)

    def set_unassigned(self, is_unassigned: bool) -> None:
        """Notes whether a query replica has yet to learn where any shard is."""
        self._health.set_obstacle("unassigned", is_unassigned)

    def is_ready(self) -> bool:
        return self._health.is_ready() and self.is_alive()

    def is_alive(self) -> bool:
        return not (supervisor.has_failed() or self._health.is_stalled())

    def working(self) -> None:
        """Sends a heartbeat. Call it at every step of the loop; the first call ends start-up."""
        self.has_started = True
        self._health.beat()
        self._health.set_obstacle("starting", False)

    def watch_readiness(self, watcher: Callable[[bool], None]) -> None:
        """Calls `watcher` with the readiness now, and at each change."""
        self._health.watch_readiness(watcher)

    def retry(self, attempt: Callable[[], T], *, may_idle: bool = False) -> T:
        """Tries until there is no RetryError. Raises StoppedError if told to stop meanwhile.

        An attempt that takes too long is a stall, unless `may_idle` says that it waits for input.
        """
        if not self._retrying:
            return attempt()
        wait, outage = _FIRST_WAIT_SECONDS, None
        try:
            while True:
                try:
                    step = nullcontext() if may_idle else self._health.step()
                    with step, lock_timeout(_LOCK_TIMEOUT_SECONDS):
                        result = attempt()
                except RetryError as error:
                    outage = outage or _Outage()
                    if self._is_essential:
                        self._health.set_obstacle(outage, True)
                        self._health.beat(is_retry=True)
                    outage.record(error)
                    if self.stopping.wait(wait * random.uniform(0.5, 1)):
                        raise StoppedError from error
                    wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
                else:
                    if outage:
                        _log.info("working again after %.0f s", time.monotonic() - outage.began)
                    return result
        finally:
            if outage:
                self._health.set_obstacle(outage, False)


class _Stopping(threading.Event):
    def __init__(self, health: Health) -> None:
        super().__init__()
        self._health = health

    def set(self) -> None:
        self._health.set_obstacle("stopping", True)
        super().set()


class _Outage:
    """Counts every failed try of one call, and logs each cause once a minute."""

    def __init__(self) -> None:
        self.began = time.monotonic()
        self._quiet_until: dict[str, float] = {}

    def record(self, error: RetryError) -> None:
        if isinstance(error, OutageError):
            metrics.RECONNECTS.labels(error.server).inc()
        # Counts, ports and the names of new files differ from try to try.
        cause, now = re.sub(r"\w*\d\w*", "", str(error)), time.monotonic()
        if now >= self._quiet_until.get(cause, now):
            self._quiet_until[cause] = now + _REMINDER_SECONDS
            _log.warning("trying again: %s", error)
