"""Writes to the tail, and keeps the running ranges in step with it."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from shotsift.index.records import Range, ShotKey, ShotRecord, is_bank
from shotsift.index.segment import split_layers
from shotsift.index.store import Edit
from shotsift.indexer.arrivals import next_micros, note_arrivals
from shotsift.v1.records_pb2 import Shot


def append_new(edit: Edit, records: Iterable[ShotRecord], *, are_old: bool = False) -> list[Shot]:
    """Stores the layers that the index lacks, so the first write wins. Returns the new shots.

    Shots that `are_old` keep the time at which they were first stored, and so raise no alert.
    """
    before = edit.before
    fresh: dict[ShotKey, ShotRecord] = {}
    added: dict[ShotKey, Shot] = {}
    counted: set[str] = set()  # The sources whose counts of shots change.
    now = next_micros(before)
    for record in records:
        stored = before.layers_of(record.key)
        layers = {name: value for name, value in record.layers.items() if name not in stored}
        if layers and not (stored or are_old):
            added.setdefault(record.key, record.shot)
        if layers:
            if not stored:
                counted.add(record.shot.source_id)
            is_in_tail = record.key in before.tail
            if stored and not is_in_tail:
                record.shot.ClearField("stored_micros")
            # A late layer has the thumbnail too, as it becomes the shot if the segment is lost.
            has_thumbnail = is_in_tail and before.tail[record.key].thumbnail
            news = ShotRecord(record.shot, b"" if has_thumbnail else record.thumbnail, layers)
            fresh[news.key] = fresh[news.key].joined(news) if news.key in fresh else news
    if not fresh:
        return []
    for key in sorted(added):  # Each has a time of its own, by which ties of score break.
        added[key].stored_micros = fresh[key].shot.stored_micros = now
        now += 1
    edit.unsettle(counted)
    # Numbers start again after each seal, so deleted keys do not pile up in the catalog.
    edit.put_batch(str(len(before.tail_batches)), fresh.values())
    if before.queries and not are_old:
        note_arrivals(edit, (record for key, record in fresh.items() if key not in added), now)
    for bank, batch_range in _ranges_of(list(fresh.values())):
        edit.put("range", bank, (batch_range | before.ranges.get(bank)).to_bytes())
    return list(added.values())


def _ranges_of(records: Sequence[ShotRecord]) -> Iterator[tuple[str, Range]]:
    for name, _, values in split_layers(dict(enumerate(records))):
        if is_bank(name):
            yield name, Range.of(np.stack(values))
