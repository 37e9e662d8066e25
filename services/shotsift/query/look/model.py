"""Shares one vision-language model between threads, and loads it when it is first needed."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from shotsift.config.groups import ModelSettings
from shotsift.core.arrays import Bytes
from shotsift.core.cores import CoreBudget
from shotsift.core.deadline import check_time
from shotsift.core.errors import DeadlineError, ShotsiftError
from shotsift.models.model_files import find_look_model

if TYPE_CHECKING:
    from shotsift.runtime.model_process import ModelProcess

Look = Callable[[Bytes, Sequence[str]], list[float]]

_RETRY_SECONDS = 60
# Many times what a slow machine needs.
_LOOK_SECONDS = 120
_TICK_SECONDS = 0.05


class NoLookError(ShotsiftError):
    """Go on without the second look."""


class Looker(Protocol):
    """Its methods raise NoLookError, or DeadlineError soon after the caller no longer waits."""

    def load(self) -> None:
        """Blocks until the model is ready, which may take a download."""

    def look(self, picture: Bytes, texts: Sequence[str], *, is_urgent: bool) -> list[float]:
        """Gives the log-odds that the RGB picture shows each text. Urgent callers go first."""

    def close(self) -> None: ...


class ModelLooker:
    """After a failure, it fails at once for a minute, and then loads the model afresh."""

    def __init__(self, load: Callable[[], Look]) -> None:
        """`load` is pickled, and runs in another process."""
        self._load = load
        self._process: ModelProcess[[Bytes, Sequence[str]], list[float]] | None = None
        self._failure, self._retry_at = "", 0.0
        self._changed = threading.Condition()
        self._is_busy, self._urgent_callers = False, 0

    @classmethod
    def of(cls, settings: ModelSettings) -> "ModelLooker":
        threads = CoreBudget(settings.threads).threads
        folder, is_exact = settings.look_model_dir, settings.precision == "fp32"
        return cls(partial(_load_model, folder, settings.device, is_exact, threads))

    def load(self) -> None:
        with self._turn(is_urgent=False), self._running() as process:
            process.wait_until_free()

    def look(self, picture: Bytes, texts: Sequence[str], *, is_urgent: bool) -> list[float]:
        with self._turn(is_urgent=is_urgent), self._running() as process:
            log_odds = process.call(_LOOK_SECONDS, picture, texts)
            self._failure = ""
            return log_odds

    def close(self) -> None:
        self._failure, self._retry_at = "the service is stopping", float("inf")
        if process := self._process:
            process.close()

    @contextmanager
    def _turn(self, *, is_urgent: bool) -> Iterator[None]:
        with self._changed:
            self._urgent_callers += is_urgent
            try:
                while self._is_busy or (self._urgent_callers and not is_urgent):
                    self._changed.wait(_TICK_SECONDS)
                    check_time()
            finally:
                self._urgent_callers -= is_urgent
            self._is_busy = True
        try:
            yield
        finally:
            with self._changed:
                self._is_busy = False
                self._changed.notify_all()

    @contextmanager
    def _running(self) -> Iterator["ModelProcess[[Bytes, Sequence[str]], list[float]]"]:
        from shotsift.runtime.model_process import ModelProcess  # Most commands start without it.

        if time.monotonic() < self._retry_at:
            raise NoLookError(self._failure)
        try:
            # Its load has no time limit, as it may download.
            self._process = self._process or ModelProcess("the model's process", self._load)
            yield self._process
        except DeadlineError:
            raise
        except (ShotsiftError, OSError) as error:
            if time.monotonic() >= self._retry_at:  # Or else it was closed meanwhile.
                if str(error) != self._failure:
                    logging.getLogger(__name__).warning("there is no second look: %s", error)
                self._failure, self._retry_at = str(error), time.monotonic() + _RETRY_SECONDS
            self._process = None
            raise NoLookError(self._failure) from None


def _load_model(folder: Path | None, device: str, is_exact: bool, threads: int) -> Look:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # What a library prints must not spoil --json.
    # Threads that spin while other work has a core make a look several times slower.
    os.environ.pop("GOMP_SPINCOUNT", None)
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # oneDNN would otherwise keep a kernel for every length of question.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "128")
    found = find_look_model(folder)
    from shotsift.models.look_model import LookModel, look_arithmetic

    return LookModel(found, look_arithmetic(device, is_exact=is_exact), threads)
