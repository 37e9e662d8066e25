"""Ends the process in order and in time, after a signal or the death of any thread.

A thread of its own hears the signals, since the main thread may be stuck where Python cannot
run a handler. Nothing here acts until `install` is called, so a program that embeds shotsift
keeps its own signals and its own fate.
"""

import faulthandler
import logging
import math
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import NoReturn

from shotsift.core.errors import ShotsiftError, StoppedError
from shotsift.storage.write_lock import between_writes

# Compose and the Kubernetes manifests allow 60.
SHUTDOWN_SECONDS = 50.0
# Of that time, this much is kept for saying what is stuck.
_REPORT_SECONDS = 2.0
# Wrappers such as timeout(1) pass on a signal that the whole process group has had already.
_ECHO_SECONDS = 0.25
_IMPORT_SECONDS = 0.5
_POLL_SECONDS = 0.02
_IDLE_POLL_SECONDS = 0.2
_SUSPEND_WITHIN_SECONDS = 5
# It wakes the main thread, and means nothing else to this process.
_WAKE = signal.SIGURG

_log = logging.getLogger(__name__)
_is_for_request = ContextVar("is_for_request", default=False)


class _Supervisor:
    def __init__(self, stop_now: Callable[[], NoReturn]) -> None:
        self.failures: list[BaseException] = []
        self._stop_now = stop_now
        self._reader, self._writer = os.pipe()
        self._deadline = self._signalled_at = self._interrupted_at = math.inf
        self._owes_interrupt = False

    def start(self) -> None:
        os.set_blocking(self._writer, False)
        signal.set_wakeup_fd(self._writer, warn_on_full_buffer=False)
        signal.signal(_WAKE, self._raise_interrupt)
        signal.signal(signal.SIGTERM, lambda *_: None)
        # A shell has its background jobs ignore Ctrl-C.
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, lambda *_: None)
        threading.excepthook = self._on_thread_death
        sys.unraisablehook = self._on_unraisable
        threading.Thread(target=self._watch, name="supervisor", daemon=True).start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGINT, signal.SIGTERM, _WAKE))

    def fail(self, error: BaseException) -> None:
        if error in self.failures:
            return
        is_repeat = any(str(error) == str(earlier) for earlier in self.failures)
        self.failures.append(error)
        self._set_deadline()
        if not isinstance(error, ShotsiftError | OSError):
            name = threading.current_thread().name
            _log.error("the thread %r failed: %r", name, error, exc_info=error)
        elif not is_repeat:
            _log.error("%s", error)

    def _watch(self) -> None:
        while time.monotonic() < self._deadline:
            timeout = _POLL_SECONDS if self._deadline < math.inf else _IDLE_POLL_SECONDS
            if select.select([self._reader], [], [], timeout)[0]:
                for number in os.read(self._reader, 64):
                    if number in (signal.SIGINT, signal.SIGTERM):
                        self._on_signal(number)
            if self._owes_interrupt:
                signal.pthread_kill(threading.main_thread().ident or 0, _WAKE)
                time.sleep(_POLL_SECONDS)
            if signal.SIGTSTP in signal.sigpending():
                _suspend()
        _exit(1, f"it did not stop in time, and these threads were stuck: {_positions()}")

    def _on_signal(self, number: int) -> None:
        now = time.monotonic()
        if now - self._signalled_at > _ECHO_SECONDS:
            _exit(128 + number, "stopped at once by a second signal")
        self._signalled_at = min(self._signalled_at, now)
        self._interrupt()

    def _on_thread_death(self, death: threading.ExceptHookArgs) -> None:
        if death.exc_value and not isinstance(death.exc_value, StoppedError | SystemExit):
            self.fail(death.exc_value)
            self._interrupt()

    def _on_unraisable(self, unraisable: "sys.UnraisableHookArgs") -> None:
        if isinstance(unraisable.exc_value, KeyboardInterrupt):
            self._owes_interrupt = True  # A finalizer has swallowed it.
        else:
            sys.__unraisablehook__(unraisable)

    def _interrupt(self) -> None:
        """Has KeyboardInterrupt raised in the main thread, but only once."""
        if self._interrupted_at == math.inf:
            self._interrupted_at, self._owes_interrupt = time.monotonic(), True
            self._set_deadline()

    def _set_deadline(self) -> None:
        if self._deadline == math.inf:
            self._deadline = time.monotonic() + SHUTDOWN_SECONDS - _REPORT_SECONDS
            # This works even if a stuck thread holds the interpreter's lock.
            faulthandler.dump_traceback_later(SHUTDOWN_SECONDS - 0.5, exit=True, file=2)
        with suppress(BlockingIOError):
            os.write(self._writer, b"\0")

    def _raise_interrupt(self, _: int, frame: FrameType | None) -> None:
        if not self._owes_interrupt:
            return
        # A C extension that is interrupted in its import prints a traceback, or aborts.
        if not any("importlib._bootstrap" in f.f_code.co_filename for f in _stack(frame)):
            self._owes_interrupt = False
            raise KeyboardInterrupt
        if time.monotonic() - self._interrupted_at > _IMPORT_SECONDS:
            self._stop_now()


_installed: _Supervisor | None = None


def install(stop_now: Callable[[], NoReturn]) -> None:
    """Makes SIGTERM, Ctrl-C or a thread's death raise KeyboardInterrupt in this thread.

    If this thread is in a long import then, it calls `stop_now` instead.
    """
    global _installed
    _installed = _Supervisor(stop_now)
    _installed.start()


def has_failed() -> bool:
    return bool(_installed and _installed.failures)


def has_logged(error: BaseException) -> bool:
    return bool(_installed and error in _installed.failures)


def fail(error: BaseException) -> None:
    """Logs the error once, fails the probes, and starts the deadline for shutdown."""
    if _installed:
        _installed.fail(error)


@contextmanager
def fatal_errors() -> Iterator[None]:
    """Calls `fail` with an error that escapes, since the cleaning up that follows may hang."""
    try:
        yield
    except (StoppedError, BrokenPipeError):
        raise
    except Exception as error:
        if not _is_for_request.get():
            fail(error)
        raise


@contextmanager
def for_request() -> Iterator[None]:
    """Makes no error fatal within the block, since the request's caller gets the error."""
    token = _is_for_request.set(True)
    try:
        yield
    finally:
        _is_for_request.reset(token)


def _suspend() -> None:
    """Lets a Ctrl-Z through, which every thread blocks, once no write lock is held."""
    with between_writes(_SUSPEND_WITHIN_SECONDS):
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])


def _exit(status: int, message: str) -> NoReturn:
    # The log may be the very thing that is stuck.
    report = threading.Thread(target=_log.error, args=("%s", message), daemon=True)
    try:
        report.start()
        report.join(_REPORT_SECONDS / 2)
    finally:
        os._exit(status)


def _positions() -> str:
    """Names each other thread that is in shotsift's code, with the line that it is at."""
    frames, positions = sys._current_frames(), []
    for thread in threading.enumerate():
        for frame in _stack(frames.get(thread.ident or 0)):
            module = frame.f_globals.get("__name__", "")
            if module.startswith("shotsift.") and module != __name__:
                positions.append(f"{thread.name} at {module}:{frame.f_lineno}")
                break
    return ", ".join(positions)


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back
