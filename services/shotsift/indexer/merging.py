"""Merges segments, since a search pays for each one that it opens."""

import time

import numpy as np

from shotsift.index.checkpoints import files_named
from shotsift.index.files import ArrayDict, write_arrays
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.rewriting import rewrite
from shotsift.storage.checksums import DamagedFileError

# Of newly sealed segments, this many become one.
FAN_IN = 16
_MOST_SHOTS = 16_384
_CLAIM_SECONDS = 60


def next_merge(snapshot: Snapshot, segment_shots: int) -> list[str]:
    """Chooses segments to merge: a run that fills a large one, or else the very small ones."""
    sizes = {name: segment.table.size for name, segment in sorted(snapshot.sealed.segments.items())}
    large, run = min(FAN_IN * segment_shots, _MOST_SHOTS), list[str]()
    for name, size in sizes.items():
        run = [*run, name] if 2 * size < large else []
        if sum(map(sizes.__getitem__, run)) >= large:
            return run
    run = []
    for name, size in sizes.items():
        if 2 * size < segment_shots and sum(map(sizes.__getitem__, run)) < segment_shots:
            run.append(name)
    return run if len(run) > 1 else []


def merge(index: Index, snapshot: Snapshot, segment_shots: int) -> bool:
    """Does one merge. Returns False if there is none to do now.

    The files are written outside any transaction, so that new shots do not wait for them.
    """
    if not ((names := next_merge(snapshot, segment_shots)) and _claim(index)):
        return False
    sealed, written = snapshot.sealed, list[str]()

    def write(arrays: ArrayDict) -> str:
        written.append(write_arrays(index.files, arrays))
        return written[-1]

    segments = [sealed.segments[name] for name in names]
    try:
        # Damage that went into a new file would get a new checksum with it.
        for file in files_named(sealed.manifests[name] for name in names):
            index.checked_path(file)
        manifest = rewrite(
            [(segment, np.arange(segment.table.size)) for segment in segments], write
        )
    except BaseException as error:
        index.files.delete(written)
        if isinstance(error, DamagedFileError):
            with index.edit() as edit:
                edit.put("claim", "merge", None)
        raise
    with index.edit() as edit:
        edit.put("claim", "merge", None)
        now = edit.before.sealed.manifests
        if any(now.get(name) != sealed.manifests[name] for name in names):
            index.files.delete(written)
            return False
        for name in names:
            edit.put("segment", name, None)
        # The running ranges stay as they are, since the same shots stay.
        edit.put("segment", names[0], manifest.SerializeToString())
        edit.obsolete_files |= files_named(now[name] for name in names)
    return True


def _claim(index: Index) -> bool:
    """Claims the next merge, to spare replicas the same work. Safety does not rest on it."""
    with index.edit() as edit:
        index.reserve_room()
        if 0 < float(index.catalog.get("claim/merge") or 0) - time.time() <= _CLAIM_SECONDS:
            return False
        edit.put("claim", "merge", str(time.time() + _CLAIM_SECONDS).encode())
    return True
