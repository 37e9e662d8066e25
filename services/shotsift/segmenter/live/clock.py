"""Moves a channel's air time when the clock that dates it is set."""

import time
from collections.abc import Callable

from shotsift.runtime import metrics
from shotsift.v1.storage_pb2 import Progress

# Less is drift, or the difference between two segmenters' machines.
_LEAST_STEP_SECONDS = 5


class ChannelClock:
    """Compares this machine's clock with its own last reading, never with the channel's air time.

    So a clock that was set back is not mistaken for a feed that is sent faster than real time.
    """

    def __init__(self, channel: str, progress: Progress, warn: Callable[[str], None]) -> None:
        self._channel, self._progress, self._warn = channel, progress, warn
        # When this process took the reading in `progress.read_at`.
        self._monotonic: float | None = None
        self._reason = ""
        self._moves = metrics.CLOCK_MOVES.labels(channel)

    def step_seconds(self) -> float:
        """Returns how far this machine's clock has been set since the last reading, or 0."""
        step = time.time() - self._progress.read_at
        if self._monotonic is None:
            step = min(step, 0)  # Any amount of time may have passed since.
        else:
            step -= max(time.monotonic() - self._monotonic, 0)
        return step if abs(step) >= _LEAST_STEP_SECONDS else 0

    def read(self) -> float:
        """Takes a new reading, and returns the step since the last."""
        step = self.step_seconds()
        self._progress.read_at, self._monotonic = time.time(), time.monotonic()
        return step

    def time_of_day(self, monotonic_seconds: float) -> float:
        """Converts a monotonic time to the time of day, going by the last reading."""
        assert self._monotonic is not None
        return self._progress.read_at + monotonic_seconds - self._monotonic

    def move(self, seconds: float, cause: str) -> None:
        """Moves the end of what is indexed, from which the next shot follows, and says so."""
        if not self._progress.aired_until:
            return
        self._progress.aired_until += seconds
        # The sources in the index are older than this, so a restart does not go back to them.
        self._progress.connection += 1
        self._reason = f"{cause} was set {'back' if seconds < 0 else 'forward'}"
        if seconds < 0:
            self._moves.inc()
        self._warn(
            f"{self._channel}: {self._reason} by {abs(seconds):,.0f} s; "
            "new shots get the new dates, and older ones keep theirs"
        )

    def take_reason(self) -> str:
        """Returns, once, why the next source does not follow on the last, if a clock moved."""
        reason, self._reason = self._reason, ""
        return reason
