"""Takes sources out of the index, and recomputes the running ranges without them."""

import time
from collections.abc import Set
from functools import partial

import numpy as np

from shotsift.core.arrays import Bools
from shotsift.index.files import checked_path
from shotsift.index.keys import hashes_of
from shotsift.index.manifests import files_named, with_marks
from shotsift.index.segment_set import open_segment
from shotsift.index.store import Edit
from shotsift.indexer.ranges import narrow_ranges
from shotsift.indexer.rewriting import kept_sound, rewrite
from shotsift.v1.storage_pb2 import SegmentManifest


def remove_sources(edit: Edit, source_ids: Set[str]) -> None:
    """Marks their rows in the segments, and leaves the rewriting to a later merge."""
    before = edit.before
    remove_shots(edit, source_ids)
    for source_id in source_ids:
        edit.put("source", source_id, None)
        removed_micros = max(time.time_ns() // 1000, before.sources[source_id].seen_micros)
        edit.put("removed", source_id, str(removed_micros).encode())


def remove_shots(edit: Edit, source_ids: Set[str]) -> None:
    before, sealed = edit.before, edit.before.sealed
    hashes = hashes_of(map(str.encode, source_ids))
    tables = {name: sealed.segments[name].table for name, *_ in sealed.lookup.join(hashes)}
    for name, table in (*tables.items(), *sealed.tables_aside.items()):
        manifest = sealed.manifests.get(name) or sealed.set_aside[name]
        positions = sorted(table.join(hashes)[1].tolist())
        if len(positions) == len(table.rows_by_source):
            edit.put("segment", name, None)
            edit.obsolete_files |= files_named([manifest])
        elif positions:
            shots = {at: len(table.sources.rows(at)) for at in positions}
            marked = with_marks(manifest, shots, time.time())
            edit.put("segment", name, marked.SerializeToString())
    for name, batch in before.tail_batches.items():
        records = [record for record in batch if record.shot.source_id not in source_ids]
        if len(records) < len(batch):
            edit.put_batch(name, records)
    for source_id in source_ids:
        if source_id in before.text_arrivals:
            edit.put("arrivals", source_id, None)
        if source_id in before.salvaged:
            edit.put("salvaged", source_id, None)
    narrow_ranges(edit, tables.keys())


def keep_rows(edit: Edit, name: str, manifest: SegmentManifest, kept: Bools) -> None:
    """Stores the segment under its name with only those rows."""
    if not kept.all():
        edit.obsolete_files |= (files := files_named([manifest]))
        if not kept.any():
            edit.put("segment", name, None)
            return
        with kept_sound(files, partial(checked_path, edit.files)):
            segment = open_segment(manifest, edit.files)
            manifest = rewrite([(segment, np.flatnonzero(kept))], edit.write_file)
    edit.put("segment", name, manifest.SerializeToString())
