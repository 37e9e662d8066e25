"""Runs the models in a process of their own.

Importing torch holds the interpreter's lock for seconds, and would keep the segmenter waiting.
"""

import gc
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Generic, TypeVar

from shotsift.core.deadline import cancellable
from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.core.records import ScoredFrames
from shotsift.runtime.model_process import ModelProcess

In = TypeVar("In")
Out = TypeVar("Out")
Score = Callable[[Sequence[bytes]], ScoredFrames]

# Both are many times what a slow machine needs.
_LOAD_SECONDS = 600
_FRAME_SECONDS = 10


class ScoringProcess(Generic[In, Out]):
    """Starts to load at once. For one thread at a time, which `stopping` interrupts.

    `load` is pickled. The process outlives the errors that shotsift's own code raises in it.
    """

    def __init__(
        self,
        load: Callable[[], Callable[[Sequence[In]], Out]],
        stopping: threading.Event,
        name: str = "the process that scores frames",
        *,
        spare_seconds: float = 0,
        heartbeat: Callable[[], None] = lambda: None,
    ) -> None:
        """Each call may take `spare_seconds` longer than is usual, and beats while it waits."""
        self._stopping, self._spare_seconds, self._heartbeat = stopping, spare_seconds, heartbeat
        self._process = ModelProcess(name, partial(_load_in_child, load), _LOAD_SECONDS)

    def __call__(self, batch: Sequence[In]) -> Out:
        seconds = _LOAD_SECONDS + _FRAME_SECONDS * len(batch) + self._spare_seconds
        try:
            with cancellable(self._goes_on):
                answer = self._process.call(seconds, batch)
        except ShotsiftError:
            self._process.close()
            if self._stopping.is_set():
                raise StoppedError from None
            raise
        if isinstance(answer, ShotsiftError):
            raise answer
        return answer

    def close(self) -> None:
        self._process.close()

    def _goes_on(self) -> bool:
        self._heartbeat()
        return not self._stopping.is_set()


def _load_in_child(
    load: Callable[[], Callable[[Sequence[In]], Out]],
) -> Callable[[Sequence[In]], Out | ShotsiftError]:
    loaded = cache(load)

    def score(batch: Sequence[In]) -> Out | ShotsiftError:
        try:
            return loaded()(batch)
        except ShotsiftError as error:
            return error
        except Exception:
            traceback.print_exc()  # The parent is told only its first line.
            raise

    # Loading makes a great many lasting objects, and Python would keep rescanning them.
    gc.disable()
    with suppress(ShotsiftError):  # The first frames meet it again.
        loaded()
    gc.freeze()
    gc.enable()
    return score
