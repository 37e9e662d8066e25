"""Runs the models in a process of their own.

Importing torch holds the interpreter's lock for seconds, and would keep the segmenter waiting.
"""

import gc
import threading
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial

from shotsift.core.deadline import cancellable
from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.core.records import ScoredFrames
from shotsift.runtime.model_process import ModelProcess

Score = Callable[[Sequence[bytes]], ScoredFrames]

# Both are many times what a slow machine needs.
_LOAD_SECONDS = 600
_FRAME_SECONDS = 10


class ScoringProcess:
    """Starts to load at once. For one thread at a time, which `stopping` interrupts.

    `load` is pickled. The process outlives the errors that shotsift's own code raises in it.
    """

    def __init__(self, load: Callable[[], Score], stopping: threading.Event) -> None:
        self._stopping = stopping
        name = "the process that scores frames"
        self._process = ModelProcess(name, partial(_load_in_child, load), _LOAD_SECONDS)

    def __call__(self, jpegs: Sequence[bytes]) -> ScoredFrames:
        try:
            with cancellable(lambda: not self._stopping.is_set()):
                answer = self._process.call(_LOAD_SECONDS + _FRAME_SECONDS * len(jpegs), jpegs)
        except ShotsiftError:
            self._process.close()
            if self._stopping.is_set():
                raise StoppedError from None
            raise
        if isinstance(answer, ShotsiftError):
            raise answer
        return answer


def _load_in_child(
    load: Callable[[], Score],
) -> Callable[[Sequence[bytes]], ScoredFrames | ShotsiftError]:
    loaded = cache(load)

    def score(jpegs: Sequence[bytes]) -> ScoredFrames | ShotsiftError:
        try:
            return loaded()(jpegs)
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
