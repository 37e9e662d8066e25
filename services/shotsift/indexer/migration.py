"""Rewrites format 2's files one segment at a time, so it can be stopped at any moment."""

import random
from functools import partial

from safetensors.numpy import load

from shotsift.index.copies import Write
from shotsift.index.entries import FORMAT_VERSION
from shotsift.index.files import ArrayDict, read_checked
from shotsift.index.format2 import Format2Segment
from shotsift.index.manifests import with_marks
from shotsift.index.records import CAPTIONS
from shotsift.index.segment_measures import removed_since
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.merging import replace_segments
from shotsift.indexer.sealing import add_layers, start_manifest
from shotsift.storage.checksums import checksum, checksum_in
from shotsift.v1.records_pb2 import Bank
from shotsift.v1.storage_pb2 import SegmentManifest

_OBSOLETE_ARRAYS = ("hits", "said_", "caption_index", "block_checksums")


def needs_migration(snapshot: Snapshot) -> bool:
    is_older = int(snapshot.meta.get("format", FORMAT_VERSION)) < FORMAT_VERSION
    return is_older or bool(snapshot.sealed.unmigrated or _old_banks(snapshot))


def migrate(index: Index, snapshot: Snapshot) -> bool:
    """Does one step. Returns False if there was none to do."""
    if not needs_migration(snapshot):
        return False
    if names := snapshot.sealed.unmigrated:
        # The newest first, as they are searched most. By chance, so that replicas share the work.
        migrate_segment(index, snapshot, random.choice(names[-8:]))
        return True
    with index.edit() as edit:  # Any edit upgrades the catalog itself.
        for key, old in _old_banks(edit.before).items():
            bank = Bank()
            bank.CopyFrom(old)
            content = read_checked(index.files, old.file)
            bank.file = old.file.replace(".", f"-{checksum(content)}.")
            index.files.put(bank.file, content)
            edit.put("bank", key, bank.SerializeToString())
            edit.obsolete_files.add(old.file)
    return True


def migrate_segment(index: Index, snapshot: Snapshot, name: str) -> None:
    index.reserve_room()
    replace_segments(index, snapshot, [name], partial(_migrated, index, snapshot, name))


def _migrated(index: Index, snapshot: Snapshot, name: str, write: Write) -> SegmentManifest:
    """Copies the arrays as they are, so no score changes. Each new file has its checksums."""
    old = snapshot.sealed.manifests[name]
    # Opened afresh, so that the snapshot does not keep its captions in memory.
    segment = Format2Segment.sealed(old, index.files)
    table = _read(index, old.shots_file) | {"frames": segment.count_embeddings()}
    manifest = start_manifest({rows.source_id: rows.shots for rows in old.sources}, table, write)
    if removed := {at: old.sources[at].shots for at in segment.table.removed}:
        manifest = with_marks(manifest, removed, removed_since(old))
    add_layers(
        manifest, segment.table, ((x.layer, _read(index, x.file)) for x in old.layers), write
    )
    silent = [i for i in segment.table.rows_by_source if _is_captioned_elsewhere(snapshot, name, i)]
    if captions := segment.old_captions(silent):
        add_layers(manifest, segment.table, [(CAPTIONS, captions)], write)
    return manifest


def _is_captioned_elsewhere(snapshot: Snapshot, name: str, source_id: str) -> bool:
    """Says whether the source has captions, and has none in this segment."""
    places = (
        snapshot.sealed.lookup.locate((source_id, shot.number))
        for shot, layers in snapshot.shots_of(source_id)
        if CAPTIONS in layers
    )
    names = {place[0] if place else "" for place in places}
    return bool(names) and name not in names


def _read(index: Index, file: str) -> ArrayDict:
    arrays = load(read_checked(index.files, file))
    return {name: array for name, array in arrays.items() if not name.startswith(_OBSOLETE_ARRAYS)}


def _old_banks(snapshot: Snapshot) -> dict[str, Bank]:
    return {
        key: bank
        for key, bank in snapshot.banks.items()
        if bank.file and not checksum_in(bank.file) and bank.file not in snapshot.damaged
    }
