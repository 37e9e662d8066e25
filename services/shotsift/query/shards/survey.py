"""Keeps a recent overview of all shards, for work that must notice when another shard changes."""

import math
import time
from collections.abc import Callable
from contextlib import suppress

from shotsift.core.deadline import cancellable
from shotsift.core.errors import ShotsiftError
from shotsift.v1.shards_pb2 import Overview

_FRESH_SECONDS = 5
_WAIT_SECONDS = 2


class Survey:
    """It asks the shards' replicas, and so opens no other shard in this process."""

    def __init__(self, ask: Callable[[], Overview | None]) -> None:
        """`ask` gives None if a shard is missing."""
        self._ask = ask
        self._asked_at = -math.inf
        self._latest: Overview | None = None

    def latest(self) -> Overview | None:
        """Gives the last whole overview, if any. No other shard's trouble holds its caller up."""
        if (now := time.monotonic()) >= self._asked_at + _FRESH_SECONDS:
            until = now + _WAIT_SECONDS
            with suppress(ShotsiftError), cancellable(lambda: time.monotonic() < until):
                self._latest = self._ask() or self._latest
            self._asked_at = time.monotonic()
        return self._latest
