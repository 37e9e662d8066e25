"""Shares a limited number of cores between decoding and inference."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class CoreBudget:
    """A semaphore of cores. With no limit, decoding and inference may each use them all."""

    def __init__(self, limit: int = 0) -> None:
        self.is_limited = 0 < limit < available_cores()
        self.threads = limit if self.is_limited else available_cores()
        self.decoder_threads = max(1, self.threads // 2) if self.is_limited else self.threads
        self._free = self.threads
        self._held_aside = 0
        self._changed = threading.Condition()

    @contextmanager
    def hold(self, cores: int = 1) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: self._free >= cores or not self.is_limited)
            self._free -= cores
        try:
            yield
        finally:
            with self._changed:
                self._free += cores
                self._changed.notify_all()

    @contextmanager
    def hold_aside(self, cores: int) -> Iterator[None]:
        """Is for long calls beside the pictures. Together they leave one core, if there are two."""
        most = max(cores, self.threads - 1)
        with self._changed:
            self._changed.wait_for(lambda: self._held_aside + cores <= most or not self.is_limited)
            self._held_aside += cores
        try:
            with self.hold(cores):
                yield
        finally:
            with self._changed:
                self._held_aside -= cores
                self._changed.notify_all()
