"""Runs a model in a process of its own, for callers that may give up at any time.

Loading it then holds up no other thread, a stop need not wait for it, and its crash is only an
error.
"""

import gc
import math
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, NoReturn, ParamSpec, TypeVar

from shotsift.core.deadline import check_time
from shotsift.core.errors import ShotsiftError

P = ParamSpec("P")
T = TypeVar("T")
# Why the model failed, or else None and its result.
_Answer = tuple[str | None, Any]

_TICK_SECONDS = 0.05
# A model reads all its weights for each input, and huge pages spare it most misses of the TLB.
# Freed memory is kept for reuse, or the kernel would clear such pages anew for every layer.
_MALLOC = {
    "hugetlb": 1,
    "top_pad": 32 << 20,
    "mmap_threshold": 32 << 20,
    "trim_threshold": 64 << 20,
}
_TUNING = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{k}={value}" for k, value in _MALLOC.items())}


class ModelProcess(Generic[P, T]):
    """Starts to load at once. For one thread at a time.

    Its methods raise DeadlineError soon after the caller no longer waits, and may be called again.
    After any other ShotsiftError, the process has ended. It also ends with this object, or with
    its parent however that ends.
    """

    def __init__(
        self, name: str, load: Callable[[], Callable[P, T]], load_seconds: float = math.inf
    ) -> None:
        """`load` is pickled. Errors call the process by `name`."""
        self._name = name
        self._pipe, far_end = Pipe()
        with far_end:
            # multiprocessing's child would import from the working folder, and catch Ctrl-C.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(far_end.fileno())],
                env=_TUNING | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                pass_fds=[far_end.fileno()],
                process_group=0,
            )
        self.close = weakref.finalize(self, _end, self._process)
        self._send(load, load_seconds)

    def wait_until_free(self) -> None:
        """Waits until it has loaded, and has finished any call that its caller gave up."""
        self._receive()

    def call(self, seconds: float, /, *arguments: P.args, **options: P.kwargs) -> T:
        """Ends the process once callers have waited so many seconds in all for this answer."""
        self.wait_until_free()
        self._send((arguments, options), seconds)
        result: T = self._receive()
        return result

    def _send(self, message: object, seconds: float) -> None:
        self._answer: Future[_Answer] = Future()
        self._allowed_seconds, self._ticks_waited = seconds, 0
        # In a thread, since even sending blocks if the process is frozen.
        parts = self._pipe, message, self._answer
        threading.Thread(target=_exchange, args=parts, name=self._name, daemon=True).start()

    def _receive(self) -> Any:
        while not wait([self._answer], _TICK_SECONDS).done:
            # In ticks, so that time for which this process was suspended does not count.
            self._ticks_waited += 1
            if self._ticks_waited * _TICK_SECONDS >= self._allowed_seconds:
                self._fail(f"{self._name} gave no answer in {self._allowed_seconds:.0f} s")
            check_time()
        try:
            failure, result = self._answer.result()
        except (EOFError, OSError):
            self.close()
            self._fail(f"{self._name} ended with status {self._process.wait()}")
        if failure is not None:
            self._fail(failure)
        return result

    def _fail(self, cause: str) -> NoReturn:
        self.close()
        raise ShotsiftError(cause) from None


def _exchange(pipe: Connection, message: object, answer: Future[_Answer]) -> None:
    try:
        pipe.send(message)
        answer.set_result(pipe.recv())
    except Exception as error:
        answer.set_exception(error)


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


def _serve(pipe: Connection) -> None:
    try:
        model = pipe.recv()()
        pipe.send((None, None))
        while True:
            arguments, options = pipe.recv()
            pipe.send((None, model(*arguments, **options)))
    except Exception as error:  # Such as a GPU that is out of memory.
        cause = str(error).partition("\n")[0]
        is_worded = isinstance(error, ShotsiftError)
        pipe.send((cause if is_worded else f"{type(error).__name__}: {cause}", None))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    gc.set_threshold(50_000)  # Otherwise importing torch sets off whole collections.
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)
