"""Runs the models in a process of their own.

Importing torch holds the interpreter's lock for seconds, and would keep the segmenter waiting.
"""

import gc
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection, Pipe

from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.core.records import ScoredFrames

Score = Callable[[Sequence[bytes]], ScoredFrames]

_TICK_SECONDS = 0.1
# Both are many times what a slow machine needs.
_LOAD_SECONDS = 600
_FRAME_SECONDS = 10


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
        weakref.finalize(self, _end, self._process)
        # The first frames meet any error again.
        with suppress(ShotsiftError), self._answering_within(_LOAD_SECONDS):
            self._pipe.send(load)

    def __call__(self, jpegs: Sequence[bytes]) -> ScoredFrames:
        with self._answering_within(_LOAD_SECONDS + _FRAME_SECONDS * len(jpegs)):
            self._pipe.recv()  # It says when it is ready.
            self._pipe.send(jpegs)
            answer: ScoredFrames | ShotsiftError = self._pipe.recv()
        if isinstance(answer, ShotsiftError):
            raise answer
        return answer

    @contextmanager
    def _answering_within(self, seconds: float) -> Iterator[None]:
        """Kills the process if it is late or no longer wanted, which ends any wait on the pipe."""
        finished, is_late = threading.Event(), threading.Event()

        def watch() -> None:
            # In ticks, so that time for which this process was suspended does not count.
            for _ in range(round(seconds / _TICK_SECONDS)):
                if finished.wait(_TICK_SECONDS):
                    return
                if self._stopping.is_set():
                    break
            is_late.set()
            self._process.kill()

        threading.Thread(target=watch, name="scoring deadline", daemon=True).start()
        try:
            yield
        except (EOFError, OSError):
            if self._stopping.is_set():
                raise StoppedError from None
            fate = (
                f"gave no answer in {seconds:.0f} s"
                if is_late.is_set()
                else f"ended with status {self._process.wait()}"
            )
            raise ShotsiftError(f"the process that scores frames {fate}") from None
        finally:
            finished.set()


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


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
