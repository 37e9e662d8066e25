"""Merges segments, since a search pays for each one that it opens, and drops removed shots."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from shotsift.index.copies import Write
from shotsift.index.files import ArrayDict
from shotsift.index.manifests import files_named
from shotsift.index.masks import as_rows
from shotsift.index.segment_set import open_segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit, Index
from shotsift.indexer.drafts import Drafts
from shotsift.indexer.rewriting import kept_sound, rewrite
from shotsift.storage.checksums import DamagedFileError
from shotsift.v1.storage_pb2 import SegmentManifest

_CLAIM_SECONDS = 60


def merge(index: Index, snapshot: Snapshot, names: Sequence[str]) -> bool:
    """Makes one segment of these. Returns False if one of them has changed meanwhile."""
    manifests = [snapshot.sealed.manifests[name] for name in names]
    # Afresh, as an older mapping may be of a damaged copy that a repair has since replaced.
    segments = (open_segment(manifest, index.files) for manifest in manifests)
    parts = [(segment, segment.listed(as_rows(segment.table.kept))) for segment in segments]
    if len(names) > 1:
        # Or else the next write of new shots would have to enlarge the reserve.
        index.files.reserve(0, files_named(manifests))
    return replace_segments(index, snapshot, names, partial(rewrite, parts))


def replace_segments(
    index: Index, snapshot: Snapshot, names: Sequence[str], make: Callable[[Write], SegmentManifest]
) -> bool:
    """Puts what `make` writes in their place, unless one has changed meanwhile.

    The files are written outside any transaction, so that new shots do not wait for them.
    """
    sealed, drafts = snapshot.sealed, Drafts(index.files)
    files = files_named(sealed.manifests[name] for name in names)
    claimed_at = time.monotonic()

    def write(arrays: ArrayDict) -> str:
        nonlocal claimed_at
        if time.monotonic() > claimed_at + _CLAIM_SECONDS / 4:
            claimed_at = time.monotonic()
            with index.edit() as edit:
                _claim(edit)
        return drafts.write(arrays)

    with closing(drafts):
        try:
            with kept_sound(files, index.checked_path):
                manifest = make(write)
        except DamagedFileError:
            with index.edit() as edit:
                edit.put("claim", "merge", None)
            raise
        with index.edit() as edit:
            edit.put("claim", "merge", None)
            now = edit.before.sealed.manifests
            if any(now.get(name) != sealed.manifests[name] for name in names):
                return False
            drafts.give_to(edit)
            for name in names:
                edit.put("segment", name, None)
            # The running ranges stay as they are, since the same shots stay.
            edit.put("segment", names[0], manifest.SerializeToString())
            edit.obsolete_files |= files
    return True


def claim_merge(index: Index) -> bool:
    """Claims the next merge, to spare replicas the same work. Safety does not rest on it."""
    with index.edit() as edit:
        index.reserve_room()
        if 0 < float(index.catalog.get("claim/merge") or 0) - time.time() <= _CLAIM_SECONDS:
            return False
        _claim(edit)
    return True


def _claim(edit: Edit) -> None:
    edit.put("claim", "merge", str(time.time() + _CLAIM_SECONDS).encode())
