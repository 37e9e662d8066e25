"""What the probes report, gathered from each of a service's threads."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# No step of a healthy service takes this long.
STALLED_SECONDS = 900


class Health:
    """Tracks each thread apart, so that one's progress never hides another's stall. Thread-safe."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.RLock()
        self._watchers: list[Callable[[bool], None]] = []
        # The reasons why the service is not ready. It is ready while there are none.
        self._obstacles: set[object] = {"starting"}
        # The latest heartbeat of each thread that is in the middle of a step.
        self._beats: dict[threading.Thread, float] = {}
        self._last_beat = self._last_retry = clock()

    def is_ready(self) -> bool:
        return not self._obstacles

    def is_stalled(self) -> bool:
        """Says whether a step, or the whole service, has gone too long without a heartbeat."""
        with self._lock:
            # A model's download may take any time.
            if "starting" in self._obstacles:
                return False
            oldest = min([self._last_beat, *self._beats.values()])
            # A thread that waits out an outage holds up those that feed it, through no fault.
            return self._clock() - max(oldest, self._last_retry) >= STALLED_SECONDS

    def watch_readiness(self, watcher: Callable[[bool], None]) -> None:
        with self._lock:
            self._watchers.append(watcher)
            watcher(self.is_ready())

    def set_obstacle(self, obstacle: object, is_present: bool) -> None:
        with self._lock:
            was_ready = self.is_ready()
            (self._obstacles.add if is_present else self._obstacles.discard)(obstacle)
            if self.is_ready() != was_ready:
                for watcher in self._watchers:
                    watcher(not was_ready)

    def beat(self, *, is_retry: bool = False) -> None:
        with self._lock:
            self._last_beat = self._clock()
            if is_retry:
                self._last_retry = self._last_beat
            if (thread := threading.current_thread()) in self._beats:
                self._beats[thread] = self._last_beat

    @contextmanager
    def step(self) -> Iterator[None]:
        """Marks work that this thread must finish, or beat in, before it counts as stalled."""
        thread = threading.current_thread()
        with self._lock:
            is_outermost = thread not in self._beats
            self._beats[thread] = self._clock()
        try:
            yield
        finally:
            with self._lock:
                self.beat()
                if is_outermost:
                    del self._beats[thread]
