"""Turns shots in the tail into immutable segments."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from shotsift.index.caption_index import has_caption_index
from shotsift.index.files import ArrayDict
from shotsift.index.layers import Embeddings, pack_layer
from shotsift.index.quantized import quantize
from shotsift.index.records import EMBEDDINGS
from shotsift.index.segment import RecordsByRow, split_layers
from shotsift.index.store import Edit
from shotsift.index.table import ShotTable, pack_table
from shotsift.v1.storage_pb2 import SegmentManifest


def seal_tail(edit: Edit) -> None:
    """Writes the tail's new shots as a segment, and its late layers as files of theirs."""
    before = edit.before
    new, late = before.sorted_tail
    for name, records in late.items():
        manifest = SegmentManifest()
        manifest.CopyFrom(before.sealed.manifests[name])
        for layer, arrays in _packed_layers(records):
            manifest.layers.add(layer=layer, file=edit.write_file(arrays))
        edit.put("segment", name, manifest.SerializeToString())
    if new:
        ordered = sorted(new, key=lambda record: record.key)
        layers = _packed_layers(dict(enumerate(ordered)))
        manifest = write_files(*pack_table(ordered), layers, edit.write_file)
        newest = int(max([*before.sealed.manifests, *before.sealed.set_aside], default="0"))
        edit.put("segment", f"{newest + 1:010}", manifest.SerializeToString())
    for batch in before.tail_batches:
        edit.put("tail", batch, None)


def write_files(
    sources: Mapping[str, int],
    table: ArrayDict,
    layers: Iterable[tuple[str, ArrayDict]],
    write: Callable[[ArrayDict], str],
) -> SegmentManifest:
    """Writes a whole segment, with the indexes of its captions and embeddings."""
    if not has_caption_index(table):
        table = table | ShotTable(sources, table, 0).packed_captions()
    manifest = SegmentManifest(
        shots_file=write(table),
        sources=[SegmentManifest.SourceRows(source_id=i, shots=n) for i, n in sources.items()],
        newest_micros=int(table["stored"].max()),
    )
    for name, arrays in layers:
        more = quantize(Embeddings(arrays)) if name == EMBEDDINGS else {}
        manifest.layers.add(layer=name, file=write(arrays | more))
    return manifest


def _packed_layers(records: RecordsByRow) -> Iterator[tuple[str, ArrayDict]]:
    return ((name, pack_layer(name, rows, values)) for name, rows, values in split_layers(records))
