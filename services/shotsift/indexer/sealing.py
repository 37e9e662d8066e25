"""Turns shots in the tail into immutable segments."""

from collections.abc import Iterable

from shotsift.index.caption_index import pack_captions
from shotsift.index.layers import pack_layer
from shotsift.index.records import ShotRecord
from shotsift.index.segment import RecordsByRow, split_layers
from shotsift.index.store import Edit
from shotsift.index.table import pack_table
from shotsift.v1.storage_pb2 import SegmentManifest


def seal_tail(edit: Edit) -> None:
    """Late layers join their segments as new files, so no score is ever rounded twice."""
    before = edit.before
    new, late = before.sorted_tail
    for name, records in late.items():
        manifest = SegmentManifest()
        manifest.CopyFrom(before.sealed.manifests[name])
        manifest.layers.extend(_write_layers(edit, records))
        edit.put("segment", name, manifest.SerializeToString())
    if new:
        newest = int(max(before.sealed.manifests, default="0"))
        write_segment(edit, f"{newest + 1:010}", new)
    for batch in before.tail_batches:
        edit.put("tail", batch, None)


def write_segment(edit: Edit, name: str, records: Iterable[ShotRecord]) -> None:
    ordered = sorted(records, key=lambda record: record.key)
    sources, arrays = pack_table(ordered)
    arrays["caption_index"] = pack_captions(record.shot.captions for record in ordered)
    manifest = SegmentManifest(
        newest_micros=int(arrays["stored"].max()),
        shots_file=edit.write_file(arrays),
        sources=[SegmentManifest.SourceRows(source_id=i, shots=n) for i, n in sources.items()],
        layers=_write_layers(edit, dict(enumerate(ordered))),
    )
    edit.put("segment", name, manifest.SerializeToString())


def _write_layers(edit: Edit, records: RecordsByRow) -> list[SegmentManifest.LayerFile]:
    return [
        SegmentManifest.LayerFile(layer=name, file=edit.write_file(pack_layer(name, rows, values)))
        for name, rows, values in split_layers(records)
    ]
