"""What follows a removal that a user asked for."""

import time
from contextlib import suppress

from shotsift.core.errors import DiskFullError
from shotsift.footage.record.cleaning import delete_unclaimed
from shotsift.index.store import Index


def tidy_after_removal(index: Index) -> None:
    """Deletes the recordings and kept frames of the removed sources."""
    index.read(lambda snapshot: delete_unclaimed(index.files, snapshot, time.time()))
    with suppress(DiskFullError):  # The next writer does it.
        index.reserve_room()
