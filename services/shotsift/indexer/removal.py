"""Takes sources out of the index, and recomputes the running ranges without them."""

import time
from collections.abc import Iterable, Set

import numpy as np

from shotsift.index.checkpoints import files_named
from shotsift.index.records import Range, ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.store import Edit
from shotsift.indexer.rewriting import rewrite
from shotsift.indexer.tail import put_batch, ranges_of


def remove_sources(edit: Edit, source_ids: Set[str]) -> None:
    before = edit.before
    ranges: dict[str, Range] = {}

    def count(parts: Iterable[tuple[str, Range]]) -> None:
        for bank, part in parts:
            ranges[bank] = part | ranges.get(bank)

    def kept(records: Iterable[ShotRecord]) -> list[ShotRecord]:
        return [record for record in records if record.shot.source_id not in source_ids]

    for name, segment in before.sealed.segments.items():
        sources = segment.table.rows_by_source.keys()
        if not sources.isdisjoint(source_ids):
            edit.obsolete_files |= files_named([before.sealed.manifests[name]])
            if sources <= source_ids:
                edit.put("segment", name, None)
                continue
            staying = [r for i, r in segment.table.rows_by_source.items() if i not in source_ids]
            manifest = rewrite([(segment, np.concatenate(staying))], edit.write_file)
            edit.put("segment", name, manifest.SerializeToString())
            segment = Segment.sealed(manifest, edit.files)
        count((b, layer.range()) for b, layers in segment.scores.items() for layer in layers)

    for name, batch in before.tail_batches.items():
        records = kept(batch)
        if len(records) < len(batch):
            put_batch(edit, name, records)
        count(ranges_of(records))

    for bank in before.ranges:
        edit.put("range", bank, ranges[bank].to_bytes() if bank in ranges else None)
    for source_id in source_ids:
        edit.put("source", source_id, None)
        removed_micros = max(time.time_ns() // 1000, before.sources[source_id].seen_micros)
        edit.put("removed", source_id, str(removed_micros).encode())
