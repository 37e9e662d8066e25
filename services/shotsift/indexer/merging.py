"""Merges segments, since a search pays for each one that it opens, and drops removed shots."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from shotsift.index.checkpoints import files_named
from shotsift.index.entries import open_segment
from shotsift.index.files import ArrayDict, write_arrays
from shotsift.index.masks import as_rows
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.rewriting import kept_sound, rewrite
from shotsift.storage.checksums import DamagedFileError
from shotsift.v1.storage_pb2 import SegmentManifest

# Of newly sealed segments, this many become one.
FAN_IN = 16
# Removed shots stay this long, so that one rewrite serves many removals.
_KEEP_REMOVED_SECONDS = 86_400
_MOST_SHOTS = 16_384
_CLAIM_SECONDS = 60

# Writes a new file, and gives its name.
Write = Callable[[ArrayDict], str]


def next_merge(snapshot: Snapshot, segment_shots: int, *, is_urgent: bool = False) -> list[str]:
    """Chooses a run of segments that fills a large one, or else the very small ones.

    Failing that, it chooses one that is half removed, or was marked long ago or `is_urgent`.
    """
    tables = {name: segment.table for name, segment in sorted(snapshot.sealed.segments.items())}
    sizes = {name: table.shots for name, table in tables.items()}
    large, run = min(FAN_IN * segment_shots, _MOST_SHOTS), list[str]()
    for name, size in sizes.items():
        run = [*run, name] if 2 * size < large else []
        if sum(map(sizes.__getitem__, run)) >= large:
            return run
    run = []
    for name, size in sizes.items():
        if 2 * size < segment_shots and sum(map(sizes.__getitem__, run)) < segment_shots:
            run.append(name)
    if len(run) > 1:
        return run
    for name, since in snapshot.sealed.marked.items():
        # A mark from a clock that was ahead must not stay until that time comes.
        is_old = abs(time.time() - since) >= _KEEP_REMOVED_SECONDS
        if is_urgent or is_old or 2 * sizes[name] <= tables[name].size:
            return [name]
    return []


def merge(index: Index, snapshot: Snapshot, names: Sequence[str]) -> bool:
    """Makes one segment of these. Returns False if one of them has changed meanwhile."""
    # Afresh, as an older mapping may be of a damaged copy that a repair has since replaced.
    segments = (open_segment(snapshot.sealed.manifests[name], index.files) for name in names)
    parts = [(segment, segment.listed(as_rows(segment.table.kept))) for segment in segments]
    return replace_segments(index, snapshot, names, partial(rewrite, parts))


def replace_segments(
    index: Index, snapshot: Snapshot, names: Sequence[str], make: Callable[[Write], SegmentManifest]
) -> bool:
    """Puts what `make` writes in their place, unless one has changed meanwhile.

    The files are written outside any transaction, so that new shots do not wait for them.
    """
    sealed, written = snapshot.sealed, list[str]()

    def write(arrays: ArrayDict) -> str:
        written.append(write_arrays(index.files, arrays))
        return written[-1]

    try:
        with kept_sound(files_named(sealed.manifests[name] for name in names), index.checked_path):
            manifest = make(write)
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


def claim_merge(index: Index) -> bool:
    """Claims the next merge, to spare replicas the same work. Safety does not rest on it."""
    with index.edit() as edit:
        index.reserve_room()
        if 0 < float(index.catalog.get("claim/merge") or 0) - time.time() <= _CLAIM_SECONDS:
            return False
        edit.put("claim", "merge", str(time.time() + _CLAIM_SECONDS).encode())
    return True
