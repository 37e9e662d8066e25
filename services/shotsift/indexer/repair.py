"""Brings back the segments that were set aside, whole or without their damaged files."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Set
from dataclasses import replace
from itertools import chain

import numpy as np

from shotsift.core.arrays import Bools, Rows
from shotsift.index.copies import is_lost
from shotsift.index.manifests import files_named, layer_shots
from shotsift.index.records import ShotKey, ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.segment_set import open_segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit
from shotsift.index.table import ShotTable
from shotsift.indexer.ranges import recompute_ranges
from shotsift.indexer.removal import keep_rows, remove_shots
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import Salvaged, SegmentManifest, SettledManifest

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
    _record_losses(edit, name)
    lost = files_named([manifest]) & edit.before.damaged.keys()
    for file in lost:
        edit.put("damaged", file, None)
    _reinstate(edit, name, lost)


def lacking_shots(snapshot: Snapshot, source_id: str) -> int:
    """Gives how many of a salvaged source's shots are still gone, or lack a layer."""
    had, source = snapshot.salvaged[source_id], snapshot.sources[source_id]
    # A live source may have grown since.
    old = [
        layers
        for shot, layers in snapshot.shots_of(source_id)
        if not source.address or shot.stored_micros <= had.newest_micros
    ]
    has, total = Counter(chain.from_iterable(old)), source.total_shots or had.shots
    # Some may never have had a layer.
    lacking = (
        total - has[name] - (had.shots - count)
        for name, count in had.shots_by_layer.items()
        if snapshot.knows(name)
    )
    return max(0, total - len(old), *lacking)


def forget_mended(edit: Edit) -> None:
    for source_id in edit.before.salvaged:
        if not lacking_shots(edit.before, source_id):
            edit.put("salvaged", source_id, None)


def _record_losses(edit: Edit, name: str) -> None:
    """Records what the sources had, so that a later repair or `index` can fill it in."""
    before = edit.before
    aside = {n: (table, _layer_counts(edit, n)) for n, table in before.sealed.tables_aside.items()}
    for source_id in filter(before.sources.__contains__, _sources_aside(edit, name)):
        present = before.shots_of(source_id)
        # One with no stored time is only a late layer of a shot that is set aside.
        shots = sum(shot.stored_micros > 0 for shot, _ in present)
        counts = Counter(chain.from_iterable(layers for _, layers in present))
        for table, layers in aside.values():
            if rows := table.rows_by_source.get(source_id):
                shots += len(rows)
                position = table.sources.position(source_id)
                for layer, by_position in layers:
                    counts[layer] += int(by_position[position])
        earlier = before.salvaged.get(source_id, Salvaged())
        counts |= Counter(dict(earlier.shots_by_layer))
        shots = max(shots, earlier.shots)
        had = Salvaged(
            shots=shots,
            shots_by_layer={layer: min(count, shots) for layer, count in counts.items()},
            newest_micros=time.time_ns() // 1000,
        )
        edit.put("salvaged", source_id, had.SerializeToString())


def _sources_aside(edit: Edit, name: str) -> Iterable[str]:
    """Gives a segment's sources. If its list is lost, they are those that lack sealed shots."""
    before = edit.before
    if name in before.sealed.tables_aside:
        return before.sealed.tables_aside[name].rows_by_source
    sources = before.sources
    lists = [part(c) for c in sources.channels for part in (sources.on_channel, sources.undated)]
    return {
        source_id
        for some in lists
        for source_id in some.taken(before.shots_in(some) < some.facts["shots"]).ids()
    }


def _layer_counts(edit: Edit, name: str) -> list[tuple[str, Rows]]:
    sealed, damaged = edit.before.sealed, edit.before.damaged
    sources = sealed.tables_aside[name].sources
    layers = sealed.set_aside[name].layers
    return [(each.layer, layer_shots(each, sources, edit.files, damaged)) for each in layers]


def give_up_records(edit: Edit, find: Callable[[Set[str]], Iterable[Source]]) -> int:
    """Drops each settled file whose copies are both damaged. Returns how many sources are lost.

    It asks `find` for the records of their sources. The shots of any other source go too, since
    nothing says which video they are of. A damaged locator is dropped too, which loses nothing.
    """
    before = edit.before
    edit.put_locators((), before.sealed.locators.every.keys() & before.damaged.keys())
    for kind, records in before.records.items():
        for name, file in records.settled.files.items():
            if is_lost(file.manifest.files, before.damaged):
                edit.put_settled(SettledManifest(kind=kind), [name])
    now = edit.before = edit.after()
    if lost := len(before.sources) - len(now.sources):
        tables = [*(segment.table for segment in now.segments), *now.sealed.tables_aside.values()]
        unknown = {i for table in tables for i in table.rows_by_source if i not in now.sources}
        found = {source.source_id: source for source in find(unknown)}
        for source_id, source in found.items():
            edit.put("source", source_id, source.SerializeToString())
        remove_shots(edit, unknown - found.keys())
        lost -= len(found)
    return lost


def records_in(segment: Segment, source_ids: Set[str]) -> Iterator[list[ShotRecord]]:
    """Yields those sources' shots with all their layers, in batches."""
    wanted = np.flatnonzero(segment.table.rows_of_sources(source_ids))
    for start in range(0, len(wanted), _RECORDS_AT_ONCE):
        yield records_at(segment, wanted[start : start + _RECORDS_AT_ONCE])


def records_at(segment: Segment, rows: Rows) -> list[ShotRecord]:
    table = segment.table
    records = [ShotRecord(table.shot(row), table.thumbnail(row), {}) for row in rows.tolist()]
    for name, layer in segment.layers():
        among, places = segment.find(layer, rows)
        assert not isinstance(places, slice)
        for at, values in zip(np.arange(len(rows))[among], layer.values(places), strict=True):
            records[at].layers[name] = values
    return records


def _reinstate(edit: Edit, name: str, lost: Set[str]) -> None:
    """Brings a segment back without the lost files, and without what was removed meanwhile."""
    before = edit.before
    old, manifest = before.sealed.set_aside[name], SegmentManifest()
    manifest.CopyFrom(old)
    del manifest.layers[:]
    manifest.layers.extend(x for x in old.layers if before.knows(x.layer) and x.file not in lost)
    for layer in manifest.layers:
        if not lost.isdisjoint(layer.count_files):
            del layer.count_files[:]
    if lost:
        edit.unsettle(_sources_aside(edit, name))
    if lost & {old.shots_file, *old.source_list.files} or not manifest.layers:
        edit.put("segment", name, None)
        edit.obsolete_files |= files_named([old])
    else:
        edit.obsolete_files |= files_named([old]) - files_named([manifest])
        segment = open_segment(manifest, edit.files)
        table = segment.table
        kept = table.rows_of_sources(filter(before.sources.__contains__, table.rows_by_source))
        _drop_copies(edit, segment, kept)
        keep_rows(edit, name, manifest, kept)
    recompute_ranges(edit)


def _drop_copies(edit: Edit, segment: Segment, kept: Bools) -> None:
    """Keeps the first copy of each shot, unless a later one has more layers. Changes `kept`."""
    before, table = edit.before, segment.table
    rows = _rows_by_key(table)
    for name in {name for i in table.rows_by_source for name in before.sealed.lookup.rows_of(i)}:
        later = before.sealed.segments[name]
        staying = later.table.rows_of_sources(later.table.rows_by_source)
        for key, at in _rows_by_key(later.table).items():
            if key in rows:
                edit.unsettle(key[:1])
                staying[at] = bool(later.layers_at(at) - segment.layers_at(rows[key]))
                kept[rows[key]] &= not staying[at]
        keep_rows(edit, name, before.sealed.manifests[name], staying)
    keys = {key for key, row in rows.items() if kept[row]}

    def lacking(record: ShotRecord) -> ShotRecord:
        held = segment.layers_at(rows[record.key]) if record.key in keys else set()
        return replace(record, layers={n: v for n, v in record.layers.items() if n not in held})

    for name, batch in before.tail_batches.items():
        if any(record.key in keys for record in batch):
            edit.put_batch(name, (record for record in map(lacking, batch) if record.layers))


def _rows_by_key(table: ShotTable) -> dict[ShotKey, int]:
    numbers = table.numbers.tolist()
    return {(i, numbers[row]): row for i, rows in table.rows_by_source.items() for row in rows}
