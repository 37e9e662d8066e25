"""Watches a folder, and gives each file once it is complete."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from shotsift.core.errors import BadInputError
from shotsift.media.discovery import discover
from shotsift.media.identity import stamp


class WatchedFolder:
    """Calls `take` with each file that has not changed for `settle_seconds`."""

    def __init__(
        self,
        folder: str,
        take: Callable[[list[Path], threading.Event], None],
        settle_seconds: float,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.stopping = threading.Event()
        self.problem = ""
        self._folder = folder
        self._take = take
        self._settle_seconds = settle_seconds
        self._clock = clock
        self._unchanged_since: dict[Path, tuple[str, float]] = {}
        self._taken: dict[Path, str] = {}

    def run(self) -> None:
        while not self.stopping.is_set():
            started = self._clock()
            complete = self.scan()
            # A large folder is looked at less often.
            pause = max(min(1.0, self._settle_seconds / 2), 10 * (self._clock() - started))
            self._take(complete, self.stopping)
            self.stopping.wait(pause)

    def scan(self) -> list[Path]:
        self.problem = "" if Path(self._folder).is_dir() else "the folder cannot be found"
        now, before, self._unchanged_since = self._clock(), self._unchanged_since, {}
        for path in [] if self.problem else discover([self._folder]).videos:
            with suppress(BadInputError):
                mark = stamp(path)
                known = before.get(path)
                self._unchanged_since[path] = known if known and known[0] == mark else (mark, now)
        settled = {
            path: mark
            for path, (mark, since) in self._unchanged_since.items()
            if now - since >= self._settle_seconds
        }
        fresh = [path for path, mark in settled.items() if self._taken.get(path) != mark]
        self._taken = settled
        return fresh
