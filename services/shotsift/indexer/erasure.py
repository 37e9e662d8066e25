"""What follows a removal that a user asked for."""

import time
from contextlib import suppress

from shotsift.core.errors import DiskFullError
from shotsift.footage.record.cleaning import delete_removed
from shotsift.index.store import Index

# Longer than any removal takes.
_LATELY_SECONDS = 3600


def delete_footage(index: Index) -> None:
    """Deletes the recordings and kept frames of the sources that were just removed."""
    now = time.time()
    index.read(lambda snapshot: delete_removed(index.files, snapshot, now - _LATELY_SECONDS, now))


def tidy_after_removal(index: Index) -> None:
    delete_footage(index)
    with suppress(DiskFullError):  # The next writer does it.
        index.reserve_room()
