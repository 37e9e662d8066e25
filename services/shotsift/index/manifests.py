"""Reads and writes what a segment's manifest says of its sources.

It lists a few itself. For more it names a file, so that it stays small.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from copy import copy
from itertools import chain

import numpy as np

from shotsift.core.arrays import Rows
from shotsift.index.copies import Write, is_lost, sound_copy, write_twice
from shotsift.index.files import MappedArrays
from shotsift.index.table_sources import FewSources, TableSources, pack_table_sources
from shotsift.storage.file_store import FileStore
from shotsift.v1.storage_pb2 import SegmentManifest

MOST_LISTED = 32


def files_named(manifests: Iterable[SegmentManifest]) -> set[str]:
    return set[str]().union(*map(file_names, manifests))


def file_names(manifest: SegmentManifest) -> tuple[str, ...]:
    layers = [layer.file for layer in manifest.layers]
    return manifest.shots_file, *layers, *chain.from_iterable(copied_files(manifest))


def copied_files(manifest: SegmentManifest) -> Iterator[Sequence[str]]:
    """Yields the copies of each file that is written twice."""
    if manifest.HasField("source_list"):
        yield manifest.source_list.files
        yield from (layer.count_files for layer in manifest.layers if layer.count_files)


def list_sources(manifest: SegmentManifest, sources: Mapping[str, int], write: Write) -> None:
    """Takes each source's count of shots, in row order."""
    if len(sources) <= MOST_LISTED:
        for source_id, shots in sources.items():
            manifest.sources.add(source_id=source_id, shots=shots)
    else:
        manifest.source_list.files.extend(write_twice(pack_table_sources(sources), write))
        manifest.source_list.sources = len(sources)
        manifest.source_list.shots = sum(sources.values())


def list_layer(manifest: SegmentManifest, name: str, file: str, shots: Rows, write: Write) -> None:
    """Adds a layer that has so many `shots` of each source."""
    if not manifest.HasField("source_list"):
        manifest.layers.add(layer=name, file=file, shots=shots.tolist())
        return
    entry = manifest.layers.add(layer=name, file=file, total=int(shots.sum()))
    if entry.total == manifest.source_list.shots:
        return
    if len(having := np.flatnonzero(shots)) <= MOST_LISTED:
        entry.shots_by_position.update(zip(having.tolist(), shots[having].tolist(), strict=True))
    else:
        entry.count_files.extend(write_twice({"shots": shots.astype(np.int32)}, write))


def sources_of(
    manifest: SegmentManifest, files: FileStore, damaged: Container[str] = ()
) -> TableSources:
    """Opens no file yet."""
    if not manifest.HasField("source_list"):
        return FewSources({rows.source_id: rows.shots for rows in manifest.sources})
    listed = manifest.source_list
    arrays = MappedArrays(files, sound_copy(listed.files, damaged))
    return TableSources(arrays, listed.sources, listed.shots)


def layer_shots(
    entry: SegmentManifest.LayerFile,
    sources: TableSources,
    files: FileStore,
    damaged: Container[str] = (),
) -> Rows:
    """Gives how many shots of each source the layer has. If that is not known, it has all."""
    if entry.shots:
        return np.array(entry.shots, np.int64)
    if entry.count_files and not is_lost(entry.count_files, damaged):
        return MappedArrays(files, sound_copy(entry.count_files, damaged))["shots"].astype(np.int64)
    if not entry.shots_by_position:
        return np.diff(sources.bounds)
    shots = np.zeros(sources.count, np.int64)
    shots[[*entry.shots_by_position]] = [*entry.shots_by_position.values()]
    return shots


def removed_positions(manifest: SegmentManifest) -> frozenset[int]:
    listed = (at for at, rows in enumerate(manifest.sources) if rows.removed_seconds)
    return frozenset([*listed, *manifest.source_list.removed])


def with_marks(
    manifest: SegmentManifest, shots_by_position: Mapping[int, int], seconds: float
) -> SegmentManifest:
    """Gives a copy in which these further sources were removed at that time."""
    marked = copy(manifest)
    if marked.HasField("source_list"):
        marked.source_list.removed.extend(shots_by_position)
        marked.source_list.removed_shots += sum(shots_by_position.values())
        marked.source_list.removed_seconds = marked.source_list.removed_seconds or seconds
    else:
        for position in shots_by_position:
            marked.sources[position].removed_seconds = seconds
    return marked
