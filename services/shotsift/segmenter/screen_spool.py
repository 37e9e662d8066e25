"""Keeps a file's screens from the pass that cuts it into shots, to spare a second decoding."""

import os
import tempfile
import threading
import weakref
from contextlib import suppress
from typing import IO

from shotsift.media.frame import Frame
from shotsift.segmenter.screens import ScreenSampler
from shotsift.segmenter.spans import Span
from shotsift.v1.pipeline_pb2 import Excerpt, Screen

# Pictures may run far ahead of the text. These limit the temporary files of a whole process.
_MOST_BYTES, _MOST_FILES = 512 << 20, 32

_sizes: dict[IO[bytes], int] = {}
# A spool that nobody closed may be collected on a thread that holds this.
_lock = threading.RLock()


class ScreenSpool:
    """Takes shots until there is no room, or a frame was too large to be held whole.

    So the shots that it has are consecutive. Its file goes with `close`, or with this object.
    """

    def __init__(self) -> None:
        self._sampler: ScreenSampler | None = ScreenSampler()
        # By a shot's number: the length and the start of its screens.
        self._places: dict[int, tuple[int, int]] = {}
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115 (lives with this object)
        with _lock:
            _sizes[self._file] = 0
        self.close = weakref.finalize(self, _discard, self._file)

    def add_frame(self, frame: Frame, starts_shot: bool) -> None:
        if not frame.whole:
            self._sampler = None
        elif self._sampler:
            self._sampler.add(frame.whole, starts_shot)

    def end_shot(self, span: Span) -> None:
        if self._sampler:
            screens = self._sampler.take(span.start_seconds, span.end_seconds)
            if not self._write(span.number, Excerpt(screens=screens).SerializeToString()):
                self._sampler = None

    def has(self, number: int) -> bool:
        return number in self._places

    def screens(self, number: int) -> list[Screen]:
        return [*Excerpt.FromString(os.pread(self._file.fileno(), *self._places[number])).screens]

    def _write(self, number: int, packed: bytes) -> bool:
        with _lock:
            if sum([*_sizes.values()]) + len(packed) > _MOST_BYTES:
                return False
            start = _sizes[self._file]
            _sizes[self._file] += len(packed)
        with suppress(OSError):
            if self._file.write(packed) == len(packed):
                self._places[number] = len(packed), start
        return self.has(number)


def spool_if_room() -> ScreenSpool | None:
    with _lock, suppress(OSError):
        if len(_sizes) < _MOST_FILES:
            return ScreenSpool()
    return None


def _discard(file: IO[bytes]) -> None:
    with _lock:
        del _sizes[file]
    file.close()
