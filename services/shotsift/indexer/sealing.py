"""Turns shots in the tail into immutable segments."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from shotsift.index.copies import Write
from shotsift.index.entries import FORMAT_VERSION
from shotsift.index.files import ArrayDict
from shotsift.index.layers import Embeddings, pack_layer
from shotsift.index.manifests import list_layer, list_sources
from shotsift.index.quantized import is_quantized, quantize
from shotsift.index.records import EMBEDDINGS, TEXT_LAYERS
from shotsift.index.segment import RecordsByRow, count_frames, split_layers
from shotsift.index.store import Edit
from shotsift.index.table import ShotTable, pack_shot_ids, pack_table
from shotsift.index.word_index import has_word_index, pack_words
from shotsift.v1.storage_pb2 import SegmentManifest


def seal_tail(edit: Edit) -> None:
    """Writes the tail's new shots as a segment, and its late layers as files of theirs."""
    before = edit.before
    new, late = before.sorted_tail
    for name, records in late.items():
        manifest = SegmentManifest()
        manifest.CopyFrom(before.sealed.manifests[name])
        table = before.sealed.segments[name].table
        add_layers(manifest, table, _packed_layers(records), edit.write_file)
        manifest.late_frame_counts.update(count_frames(records))
        edit.put("segment", name, manifest.SerializeToString())
    if new:
        edit.unsettle({record.shot.source_id for record in new})
        ordered = sorted(new, key=lambda record: record.key)
        layers = _packed_layers(dict(enumerate(ordered)))
        manifest = write_files(*pack_table(ordered), layers, edit.write_file)
        newest = int(
            max([*before.sealed.segments.names[-1:], *before.sealed.set_aside], default="0")
        )
        edit.put("segment", f"{newest + 1:010}", manifest.SerializeToString())
    for batch in before.tail_batches:
        edit.put("tail", batch, None)


def write_files(
    sources: Mapping[str, int],
    table: ArrayDict,
    layers: Iterable[tuple[str, ArrayDict]],
    write: Callable[[ArrayDict], str],
) -> SegmentManifest:
    """Writes a whole segment."""
    manifest = start_manifest(sources, table, write)
    add_layers(manifest, ShotTable(sources, table), layers, write)
    return manifest


def start_manifest(sources: Mapping[str, int], table: ArrayDict, write: Write) -> SegmentManifest:
    """Writes a segment's table and its sources, which come with their counts of shots."""
    manifest = SegmentManifest(
        shots_file=write(table | pack_shot_ids(table)),
        oldest_micros=int(table["stored"].min()),
        newest_micros=int(table["stored"].max()),
        format=FORMAT_VERSION,
    )
    list_sources(manifest, sources, write)
    return manifest


def add_layers(
    manifest: SegmentManifest,
    table: ShotTable,
    layers: Iterable[tuple[str, ArrayDict]],
    write: Callable[[ArrayDict], str],
) -> None:
    """Writes layers with the indexes of their words and embeddings, and adds them to `manifest`."""
    for name, arrays in layers:
        if name == EMBEDDINGS and not is_quantized(Embeddings(arrays)):
            arrays = arrays | quantize(Embeddings(arrays))
        elif name in TEXT_LAYERS.values() and not has_word_index(arrays):
            arrays = arrays | pack_words(arrays, table)
        shots = np.diff(arrays["rows"].searchsorted(table.sources.bounds))
        list_layer(manifest, name, write(arrays), shots, write)


def _packed_layers(records: RecordsByRow) -> Iterator[tuple[str, ArrayDict]]:
    return ((name, pack_layer(name, rows, values)) for name, rows, values in split_layers(records))
