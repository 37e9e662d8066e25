"""Fills the new shards, which no search reads yet. What an earlier run has copied is kept."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import islice

from google.protobuf.message import Message

from shotsift.core.errors import ShotsiftError
from shotsift.index.files import write_arrays
from shotsift.index.manifests import files_named
from shotsift.index.records import Range
from shotsift.index.store import Edit, Index
from shotsift.indexer.retention import DAY_SECONDS
from shotsift.indexer.rewriting import copy_sources, kept_sound
from shotsift.indexer.settling import settle
from shotsift.maintenance.spreading.shares import Shares

_RECORDS_AN_EDIT = 10_000
# Dead letters are kept the longest, and a removal must still drop them in its channel's new shard.
_MESSAGE_SECONDS = 31 * DAY_SECONDS


@contextmanager
def fenced_edit(index: Index) -> Iterator[Edit]:
    """A run that was suspended must not go on where another has finished."""
    with index.edit() as edit:
        if "spreading" not in edit.before.meta:
            raise ShotsiftError("another shotsift spread has taken over")
        yield edit
        edit.needs_checkpoint = True


def copy_segments(
    olds: Sequence[Shares], targets: Mapping[int, Index], progress: Callable[[int, int], None]
) -> None:
    """Each copy is named by its original's place among all the old segments."""
    every = [(old, name) for old in olds for name in sorted(old.snapshot.sealed.manifests)]
    for number, (old, name) in enumerate(every, 1):
        sealed, new_name = old.snapshot.sealed, f"{number:010}"
        segment = sealed.segments[name]
        groups = old.grouped(segment.table.rows_by_source)
        lacking = [
            shard
            for shard in sorted(groups.keys() & targets.keys())
            if new_name not in targets[shard].snapshot().sealed.manifests
        ]
        files = files_named([sealed.manifests[name]] if lacking else [])
        with kept_sound(files, old.index.checked_path):
            copies = {
                shard: copy_sources(
                    segment, groups[shard], partial(write_arrays, targets[shard].files)
                )
                for shard in lacking
            }
        for shard, manifest in copies.items():
            with fenced_edit(targets[shard]) as edit:
                edit.put("segment", new_name, manifest.SerializeToString())
        progress(number, len(every))


def copy_records(olds: Sequence[Shares], shard: int, target: Index) -> None:
    """Copies what the catalogs have of the shard's sources, with their tail and ranges."""
    ranges: dict[str, Range] = {}
    for old in olds:
        for bank, part in old.ranges.get(shard, {}).items():
            ranges[bank] = part | ranges.get(bank)
    home = olds[0].snapshot
    with fenced_edit(target) as edit:
        # They stay in the tail, as sealing would round their scores.
        tail = [
            record
            for old in olds
            for (source_id, _), record in old.snapshot.tail.items()
            if old.moved.get(source_id) == shard
        ]
        if tail:
            edit.put_batch("0", tail)
        for bank, running in ranges.items():
            edit.put("range", bank, running.to_bytes())
        edit.put("clock", "text", str(max(old.snapshot.text_micros for old in olds)).encode())
        edit.put("retention", "state", home.retention.SerializeToString())
        if offset := home.offsets.get(str(shard)):
            edit.put("offset", str(shard), offset.encode())
    # Last, as a source settles with its count of shots, and only if none is in the tail.
    entries = (entry for old in olds for entry in _entries(old, shard))
    while some := [*islice(entries, _RECORDS_AN_EDIT)]:
        with fenced_edit(target) as edit:
            for entry in some:
                edit.put(*entry)
            settle(edit)


def _entries(old: Shares, shard: int) -> Iterator[tuple[str, str, bytes]]:
    snapshot = old.snapshot
    kinds: dict[str, Mapping[str, Message]] = {
        "source": snapshot.sources,
        "arrivals": snapshot.text_arrivals,
        "salvaged": snapshot.salvaged,
    }
    for source_id in (source_id for source_id, target in old.moved.items() if target == shard):
        for kind, records in kinds.items():
            if (record := records.get(source_id)) is not None:
                yield kind, source_id, record.SerializeToString()
    for source_id, micros in snapshot.removed.since(round((time.time() - _MESSAGE_SECONDS) * 1e6)):
        yield "removed", source_id, str(micros).encode()
