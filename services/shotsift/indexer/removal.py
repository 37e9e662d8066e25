"""Takes sources out of the index, and recomputes the running ranges without them."""

import time
from collections.abc import Set

import numpy as np

from shotsift.core.arrays import Bools
from shotsift.index.checkpoints import files_named
from shotsift.index.files import checked_path
from shotsift.index.records import Range
from shotsift.index.segment import Segment
from shotsift.index.store import Edit
from shotsift.index.table import ShotTable
from shotsift.indexer.rewriting import rewrite
from shotsift.indexer.tail import put_batch
from shotsift.v1.storage_pb2 import SegmentManifest


def remove_sources(edit: Edit, source_ids: Set[str], most_rewrites: int | None = None) -> bool:
    """Returns False if it stopped at `most_rewrites` segments, which leaves the sources listed.

    A segment that is set aside loses their shots when it comes back.
    """
    before, rewrites, is_done = edit.before, 0, True
    for name, segment in before.sealed.segments.items():
        sources = segment.table.rows_by_source.keys()
        if not sources.isdisjoint(source_ids):
            if sources - source_ids:
                if rewrites == most_rewrites:
                    is_done = False
                    continue
                rewrites += 1
            staying = rows_of_sources(segment.table, sources - source_ids)
            keep_rows(edit, name, before.sealed.manifests[name], staying)
    for name, batch in before.tail_batches.items():
        records = [record for record in batch if record.shot.source_id not in source_ids]
        if len(records) < len(batch):
            put_batch(edit, name, records)
    for source_id in source_ids if is_done else ():
        edit.put("source", source_id, None)
        removed_micros = max(time.time_ns() // 1000, before.sources[source_id].seen_micros)
        edit.put("removed", source_id, str(removed_micros).encode())
        if source_id in before.salvaged:
            edit.put("salvaged", source_id, None)
    recompute_ranges(edit)
    return is_done


def rows_of_sources(table: ShotTable, source_ids: Set[str]) -> Bools:
    sizes = [*map(len, table.rows_by_source.values())]
    return np.array([name in source_ids for name in table.rows_by_source]).repeat(sizes)


def keep_rows(edit: Edit, name: str, manifest: SegmentManifest, kept: Bools) -> None:
    """Stores the segment under its name with only those rows."""
    if not kept.all():
        edit.obsolete_files |= (files := files_named([manifest]))
        if not kept.any():
            edit.put("segment", name, None)
            return
        for file in files:
            checked_path(edit.files, file, edit.before.checksums.get(file, ""))
        segment = Segment.sealed(manifest, edit.files, {})
        manifest = rewrite([(segment, np.flatnonzero(kept))], edit.write_file)
    edit.put("segment", name, manifest.SerializeToString())


def recompute_ranges(edit: Edit) -> None:
    ranges: dict[str, Range] = {}
    for segment in edit.after().segments:
        for bank, layers in segment.scores.items():
            for layer in layers:
                ranges[bank] = layer.range() | ranges.get(bank)
    for bank in edit.before.ranges.keys() | ranges.keys():
        edit.put("range", bank, ranges[bank].to_bytes() if bank in ranges else None)
