"""Brings back the segments that were set aside, whole or without their damaged files."""

from collections.abc import Iterator, Set
from dataclasses import replace

import numpy as np

from shotsift.index.checkpoints import files_named
from shotsift.index.records import EMBEDDINGS, ShotKey, ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.store import Edit
from shotsift.index.table import ShotTable
from shotsift.indexer.removal import keep_rows, recompute_ranges, rows_of_sources
from shotsift.indexer.tail import put_batch
from shotsift.v1.storage_pb2 import SegmentManifest

_RECORDS_AT_ONCE = 256


def mark_sound(edit: Edit, file: str) -> None:
    """Brings the file's segment back, unless it has another damaged file."""
    edit.put("damaged", file, None)
    for name, manifest in edit.before.sealed.set_aside.items():
        if files_named([manifest]) & edit.before.damaged.keys() == {file}:
            _reinstate(edit, name, lost=set())


def give_up(edit: Edit, name: str) -> None:
    """Deletes a segment's damaged files. Its shots stay if their table and any layer are sound."""
    manifest = edit.before.sealed.set_aside[name]
    for source in manifest.sources:
        if source.source_id in edit.before.sources:
            edit.put("salvaged", source.source_id, b"")
    lost = files_named([manifest]) & edit.before.damaged.keys()
    for file in lost:
        edit.put("damaged", file, None)
    _reinstate(edit, name, lost)


def records_in(segment: Segment, source_ids: Set[str]) -> Iterator[list[ShotRecord]]:
    """Those sources' shots with all their layers, in batches."""
    table = segment.table
    wanted = np.flatnonzero(rows_of_sources(table, source_ids))
    for start in range(0, len(wanted), _RECORDS_AT_ONCE):
        rows = wanted[start : start + _RECORDS_AT_ONCE]
        records = [ShotRecord(table.shot(row), table.thumbnail(row), {}) for row in rows.tolist()]
        for name, layer in segment.layers():
            among, places = segment.find(layer, rows)
            assert not isinstance(places, slice)
            for at, values in zip(np.arange(len(rows))[among], layer.values(places), strict=True):
                records[at].layers[name] = values
        yield records


def _reinstate(edit: Edit, name: str, lost: Set[str]) -> None:
    """Meanwhile, sources and banks may have been removed, and shots may have been stored again."""
    before = edit.before
    old, manifest = before.sealed.set_aside[name], SegmentManifest()
    manifest.CopyFrom(old)
    del manifest.layers[:]
    known = {EMBEDDINGS, *before.banks}
    manifest.layers.extend(x for x in old.layers if x.layer in known and x.file not in lost)
    if old.shots_file in lost or not manifest.layers:
        edit.put("segment", name, None)
        edit.obsolete_files |= files_named([old])
    else:
        edit.obsolete_files |= files_named([old]) - files_named([manifest])
        segment = Segment.sealed(manifest, edit.files)
        keep_rows(edit, name, manifest, rows_of_sources(segment.table, before.sources.keys()))
        _drop_later_copies(edit, segment)
    recompute_ranges(edit)


def _drop_later_copies(edit: Edit, segment: Segment) -> None:
    """The first write wins."""
    before, table = edit.before, segment.table
    keys, names = set(_keys(table)), before.sealed.names_by_source
    for name in {name for source_id in table.rows_by_source for name in names.get(source_id, ())}:
        kept = np.array([key not in keys for key in _keys(before.sealed.segments[name].table)])
        keep_rows(edit, name, before.sealed.manifests[name], kept)

    def lacking(record: ShotRecord) -> ShotRecord:
        row = table.row_of(record.key)
        held = set() if row is None else segment.layers_at(row)
        return replace(record, layers={n: v for n, v in record.layers.items() if n not in held})

    for name, batch in before.tail_batches.items():
        if any(record.key in keys for record in batch):
            put_batch(edit, name, (record for record in map(lacking, batch) if record.layers))


def _keys(table: ShotTable) -> Iterator[ShotKey]:
    return zip(table.source_ids(np.arange(table.size)), table.numbers.tolist(), strict=True)
