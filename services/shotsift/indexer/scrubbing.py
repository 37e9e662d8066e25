"""Checks the index's files against their checksums, and records what it finds."""

import logging
import random
import time
from collections.abc import Iterable
from functools import partial

from shotsift.index.files import check_file
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.repair import mark_sound
from shotsift.storage.checksums import DamagedFileError

# In the background, it rests this many times as long as it has read.
_REST = 100
_STEP_SECONDS = 0.05


def check_files(index: Index, names: Iterable[str]) -> dict[str, str]:
    """Returns what is wrong with each damaged file, and sets it aside.

    A file that is sound again comes back.
    """
    before, causes, sound = index.snapshot(), {}, []
    for name in names:
        try:
            check_file(index.files, name)
            sound.append(name)
        except DamagedFileError as error:
            causes[name] = error.cause
    if causes:
        index.set_aside(causes)
    for name in before.damaged.keys() & sound:
        index.read(partial(_bring_back, index, name))
    # One that a writer has replaced meanwhile is no loss.
    return {name: causes[name] for name in causes.keys() & index.snapshot().files}


def _bring_back(index: Index, name: str, _: Snapshot) -> None:
    with index.edit() as edit:
        mark_sound(edit, name)
    logging.getLogger(__name__).info("%s is sound again", name)


class Scrubber:
    """Goes through all the files again and again, for a hundredth of the time."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._left: list[str] = []
        self._resume_at = 0.0

    def is_due(self) -> bool:
        return time.monotonic() >= self._resume_at

    def step(self) -> None:
        """Checks at least one file."""
        started, files = time.monotonic(), self._index.snapshot().files
        # In no fixed order, so that a service that often starts again still gets to them all.
        self._left = self._left or random.sample(sorted(files), len(files))

        def some() -> Iterable[str]:
            while self._left and time.monotonic() < deadline:
                if (name := self._left.pop()) in files:
                    yield name

        try:
            deadline = time.monotonic() + _STEP_SECONDS
            check_files(self._index, some())
        finally:
            self._resume_at = time.monotonic() + _REST * (time.monotonic() - started)
