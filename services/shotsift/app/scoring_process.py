"""Runs the models in a process of their own.

Importing torch holds the interpreter's lock for seconds, and would keep the segmenter waiting.
"""

import gc
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe
from typing import Any

from shotsift.core.arrays import Floats
from shotsift.core.errors import ShotsiftError, StoppedError

Score = Callable[[Sequence[bytes]], tuple[Floats, Floats]]

_PATIENCE_SECONDS = 0.1


class ScoringProcess:
    """Starts to load at once. For one thread at a time, which `stopping` interrupts.

    `load` is pickled. The process ends with this object, or with its parent however that ends.
    """

    def __init__(self, load: Callable[[], Score], stopping: threading.Event) -> None:
        self._stopping = stopping
        self._pipe, far_end = Pipe()
        with far_end:
            # multiprocessing's child would import from the working folder, and catch Ctrl-C.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(far_end.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        weakref.finalize(self, self._process.communicate)
        with suppress(ConnectionError):  # The first frames meet it again.
            self._pipe.send(load)

    def __call__(self, jpegs: Sequence[bytes]) -> tuple[Floats, Floats]:
        try:
            self._receive()  # Until it is ready, sending a large batch would block.
            self._pipe.send(jpegs)
            answer: tuple[Floats, Floats] | ShotsiftError = self._receive()
        except (EOFError, ConnectionError):
            raise ShotsiftError(
                f"the process that scores frames ended with status {self._process.wait()}"
            ) from None
        if isinstance(answer, ShotsiftError):
            raise answer
        return answer

    def _receive(self) -> Any:
        while not self._pipe.poll(_PATIENCE_SECONDS):
            if self._stopping.is_set():
                raise StoppedError
        return self._pipe.recv()


def _serve(pipe: Connection) -> None:
    # Loading makes a great many lasting objects, and Python would keep rescanning them.
    gc.disable()
    loaded = cache(pipe.recv())
    with suppress(ShotsiftError):  # The first frames meet it again.
        loaded()
    gc.freeze()
    gc.enable()
    while True:
        pipe.send("ready")
        jpegs = pipe.recv()
        try:
            pipe.send(loaded()(jpegs))
        except ShotsiftError as error:
            pipe.send(error)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)
