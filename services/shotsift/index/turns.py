"""Waits for a turn to write to a catalog, never in silence and never for ever."""

import logging
import time
from collections.abc import Callable

from shotsift.core.deadline import check_time, patience_seconds
from shotsift.core.errors import BusyError

_POLL_SECONDS = 0.005
_QUIET_SECONDS = 15


def wait_for_turn(take: Callable[[], bool], place: object) -> None:
    """Calls `take` until it returns True. Raises BusyError when this thread's patience ends."""
    started, has_warned = time.monotonic(), False
    cause = f"another writer is holding {place}; if it is suspended, resume it or end it"
    while not take():
        check_time()
        waited = time.monotonic() - started
        if waited > patience_seconds():
            raise BusyError(cause)
        if waited > _QUIET_SECONDS and not has_warned:
            logging.getLogger(__name__).warning("still waiting: %s", cause)
            has_warned = True
        time.sleep(_POLL_SECONDS)
