"""Deletes the footage of sources that are not in the index."""

from shotsift.footage.layout import FRAMES_FOLDER, RECORDINGS_FOLDER
from shotsift.index.file_store import FileStore
from shotsift.index.snapshot import Snapshot

# Footage is stored before its shot is indexed, and the shot may wait this long in Kafka.
_UNCLAIMED_SECONDS = 7 * 86_400


def delete_unclaimed(files: FileStore, snapshot: Snapshot, now_seconds: float) -> None:
    """That of removed sources goes at once, and what a crash left behind after a week.

    What was written after a removal is spared, since the file may be on its way back in.
    """
    for kind in (FRAMES_FOLDER, RECORDINGS_FOLDER) if snapshot.meta else ():
        for source_id in files.folders(kind) - snapshot.sources.keys():
            removed_seconds = snapshot.removed.get(source_id, 0) / 1e6
            before = max(removed_seconds, now_seconds - _UNCLAIMED_SECONDS)
            written = files.listing(f"{kind}/{source_id}")
            files.delete(name for name, when in written.items() if when <= before)
