"""Runs a model in a process of its own, for callers that may give up at any time.

Loading it then holds up no search, a stop need not wait for it, and its crash is only an error.
"""

import math
import os
import subprocess
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any, Generic, ParamSpec, TypeVar

from shotsift.core.deadline import check_time
from shotsift.core.errors import ShotsiftError

P = ParamSpec("P")
T = TypeVar("T")

_TICK_SECONDS = 0.05


class ModelProcess(Generic[P, T]):
    """Starts to load at once. For one thread at a time.

    Its methods raise DeadlineError soon after the caller no longer waits, and may be called again.
    After any other ShotsiftError, the process has ended. It also ends with its parent.
    """

    def __init__(self, load: Callable[[], Callable[P, T]], answer_seconds: float) -> None:
        """`load` is pickled. It may take any time, as it may download; a call may not."""
        self._answer_seconds = answer_seconds
        self._pipe, far_end = Pipe()
        with far_end:
            # multiprocessing's child would import from the working folder, and catch Ctrl-C.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(far_end.fileno())],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[far_end.fileno()],
                start_new_session=True,
            )
        self.close = weakref.finalize(self, _end, self._process)
        # How long the message that is owed may take, or None if none is.
        self._owed_seconds: float | None = math.inf
        with self._ending_on_failure():
            self._pipe.send(load)

    def wait_until_free(self) -> None:
        """Waits until it has loaded, and has finished any call that its caller gave up."""
        if self._owed_seconds is not None:
            self._receive(self._owed_seconds)

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> T:
        self.wait_until_free()
        with self._ending_on_failure():
            self._pipe.send((arguments, options))
        self._owed_seconds = self._answer_seconds
        answer: T = self._receive(self._answer_seconds)
        return answer

    def _receive(self, seconds: float) -> Any:
        with self._ending_on_failure():
            answer: Any = ShotsiftError(f"the model gave no answer in {seconds:.0f} s")
            late_at = time.monotonic() + seconds
            while not (has_come := self._pipe.poll(_TICK_SECONDS)) and time.monotonic() < late_at:
                check_time()
            if has_come:
                answer = self._pipe.recv()
        self._owed_seconds = None
        if isinstance(answer, ShotsiftError):
            self.close()
            raise answer
        return answer

    @contextmanager
    def _ending_on_failure(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            self.close()
            status = self._process.returncode
            raise ShotsiftError(f"the model's process ended with status {status}") from None


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    process.communicate()


def _serve(pipe: Connection) -> None:
    try:
        model = pipe.recv()()
        pipe.send("ready")
        while True:
            arguments, options = pipe.recv()
            pipe.send(model(*arguments, **options))
    except Exception as error:  # Such as a GPU that is out of memory.
        cause = str(error).partition("\n")[0]
        is_worded = isinstance(error, ShotsiftError)
        pipe.send(ShotsiftError(cause if is_worded else f"{type(error).__name__}: {cause}"))


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(ConnectionError):
        _serve(Connection(int(sys.argv[1])))
    os._exit(0)
