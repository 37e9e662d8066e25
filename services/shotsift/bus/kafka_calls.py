"""Puts time limits on kafka-python's calls, which wait for its I/O thread with none."""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from kafka import errors

from shotsift.core.deadline import call_within

_CLOSE_SECONDS = 3

T = TypeVar("T")


class StuckCallError(errors.KafkaTimeoutError):  # type: ignore[misc]
    """Close the client and make another: a call on this one has not returned."""


def within(seconds: float, call: Callable[[], T]) -> T:
    """Returns the call's result, or raises StuckCallError and leaves the call behind."""
    return call_within(seconds, call, StuckCallError(f"no answer in {seconds:g} s"), "kafka call")


def close_client(close: Callable[[], None]) -> None:
    """Waits briefly for a client to close. One that fails to close is dropped all the same."""
    with suppress(errors.KafkaError):
        within(_CLOSE_SECONDS, close)
