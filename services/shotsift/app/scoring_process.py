"""Runs the models in a process of their own.

Importing torch holds the interpreter's lock for seconds, and would keep the segmenter waiting.
"""

import gc
import multiprocessing
import os
import signal
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError

Score = Callable[[Sequence[bytes]], tuple[Floats, Floats]]


class ScoringProcess:
    """Starts to load at once, without blocking. For one thread at a time.

    `load` is pickled. The process ends with this object, or with its parent however that ends.
    """

    def __init__(self, load: Callable[[], Score]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end, load), daemon=True)
        with far_end:
            self._process.start()
        weakref.finalize(self, self._process.kill)

    def __call__(self, jpegs: Sequence[bytes]) -> tuple[Floats, Floats]:
        try:
            self._pipe.send(jpegs)
            answer: tuple[Floats, Floats] | ShotsiftError = self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            raise ShotsiftError(
                f"the process that scores frames ended with status {self._process.exitcode}"
            ) from None
        if isinstance(answer, ShotsiftError):
            raise answer
        return answer


def _serve(pipe: Connection, load: Callable[[], Score]) -> None:
    # Ctrl-C reaches both processes, and the parent decides when to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=[multiprocessing.parent_process()], daemon=True).start()
    loaded = cache(load)
    # Loading makes a great many lasting objects, and Python would keep rescanning them.
    gc.disable()
    with suppress(ShotsiftError):  # The first frames meet it again.
        loaded()
    gc.freeze()
    gc.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            jpegs = pipe.recv()
            try:
                pipe.send(loaded()(jpegs))
            except ShotsiftError as error:
                pipe.send(error)
    os._exit(0)


def _end_with(parent: BaseProcess) -> None:
    parent.join()
    os._exit(0)
