"""Moves records from the catalog into files, and merges those files so that they stay few."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from shotsift.index.edit import Edit
from shotsift.index.entries import open_settled
from shotsift.index.files import MappedArrays
from shotsift.index.keys import hash_of, hashes_of
from shotsift.index.record_file import RecordFile, Stored
from shotsift.index.settled import SOURCES, Records
from shotsift.index.settled_writing import write_settled
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_file import SourceFile
from shotsift.index.store import Index
from shotsift.indexer.drafts import Drafts
from shotsift.v1.records_pb2 import Source

# A kind's records settle when the catalog has this many of them.
LEAST_RECORDS = 256
MOST_RECORDS = 131_072
# This many files of about one size become one.
FAN_IN = 4
# Stale rows stay this long, so that one rewrite serves many removals.
_KEEP_STALE_SECONDS = 86_400


def can_settle(snapshot: Snapshot) -> bool:
    return any(_ready(snapshot, records) for records in snapshot.records.values())


def settle(edit: Edit) -> None:
    """It must be the edit's last step."""
    now = edit.after()
    for kind, records in now.records.items():
        names = _ready(now, records)
        for start in range(0, len(names), MOST_RECORDS):
            stored = _stored(now, records, names[start : start + MOST_RECORDS])
            edit.put_settled(write_settled(records.kind, stored, edit.write_file))
        for name in names:
            edit.put(kind, name, None)


def is_replaced(source: Source) -> bool:
    """Says whether each of its files has changed."""
    return bool(source.locations) and all(at.replaced_by for at in source.locations)


def _ready(snapshot: Snapshot, records: Records[Any]) -> list[str]:
    """Leaves out the sources whose shots are about to change, or that are about to go."""
    names = [*records.recent]
    if records.kind is SOURCES and len(names) >= LEAST_RECORDS:
        if len(snapshot.sealed.tables_aside) < len(snapshot.sealed.set_aside):
            return []  # Any of them may have shots in a segment whose list cannot be read.
        busy = {source_id for source_id, _ in snapshot.tail}.union(snapshot.salvaged)
        names = [i for i, s in records.recent.items() if not (i in busy or is_replaced(s))]
        for table in snapshot.sealed.tables_aside.values():
            names = [name for name in names if name not in table.rows_by_source]
    return names if len(names) >= LEAST_RECORDS else []


def _stored(snapshot: Snapshot, records: Records[Any], names: Sequence[str]) -> list[Stored]:
    values = map(records.recent.__getitem__, names)
    encoded = (b"%d" % v if isinstance(v, int) else v.SerializeToString() for v in values)
    if records.kind is not SOURCES:
        return [*map(Stored, names, encoded)]
    shots = snapshot.sealed.lookup.count_shots(hashes_of(map(str.encode, names)))
    return [*map(Stored, names, encoded, shots.tolist())]


def next_rewrite(
    snapshot: Snapshot, *, is_urgent: bool = False, most_records: int = MOST_RECORDS
) -> tuple[str, list[str]] | None:
    """Chooses files of one kind to merge: a full tier, or else one that has stale rows to drop."""
    for kind, records in snapshot.records.items():
        files = {
            n: f for n, f in records.settled.files.items() if f.arrays.name not in snapshot.damaged
        }
        tiers = defaultdict[int, list[str]](list)
        for name, file in files.items():
            if FAN_IN * file.size <= most_records:
                tier = tiers[int(math.log(max(file.size / LEAST_RECORDS, 1), FAN_IN))]
                tier.append(name)
                if len(tier) == FAN_IN:
                    return kind, tier
        for name, file in files.items():
            # A mark from a clock that was ahead must not stay until that time comes.
            is_old = abs(time.time() - file.manifest.stale_seconds) >= _KEEP_STALE_SECONDS
            is_due = is_urgent or is_old or file.size <= len(file.stale)
            if file.stale and is_due and file.size <= most_records:
                return kind, [name]
    return None


def rewrite_settled(index: Index, snapshot: Snapshot, kind: str, names: Sequence[str]) -> None:
    """Makes one file of these, unless another writer does. New shots do not wait for it."""
    records = snapshot.records[kind]
    old = [records.settled.files[name] for name in names]
    with closing(Drafts(index.files)) as drafts:
        stored = [record for file in old for record in _records_in(file, index)]
        manifest = write_settled(records.kind, stored, drafts.write)
        with index.edit() as edit:
            now = [edit.before.records[kind].settled.files.get(name) for name in names]
            pairs = [(a, b) for a, b in zip(old, now, strict=True) if b and a.stale <= b.stale]
            if len(pairs) < len(names):
                return
            drafts.give_to(edit)
            if since := [was.name(row) for was, file in pairs for row in file.stale - was.stale]:
                arrays = MappedArrays(index.files, manifest.files[0])
                new = open_settled(manifest, arrays, records.kind)
                rows = (new.row_of(name, hash_of(name.encode())) for name in since)
                manifest.stale.extend(row for row in rows if row is not None)
                manifest.stale_seconds = time.time()
            edit.put_settled(manifest, names)


def _records_in(file: RecordFile[Any], index: Index) -> Iterator[Stored]:
    # Afresh, so that each block is checked now. Copied damage would get a new checksum.
    file = open_settled(file.manifest, MappedArrays(index.files, file.arrays.name), file.kind)
    rows = np.flatnonzero(file.kept)
    shots = file.facts(rows)["shots"] if isinstance(file, SourceFile) else np.zeros_like(rows)
    for row, count in zip(rows.tolist(), shots.tolist(), strict=True):
        yield Stored(file.name(row), file.content.values.get(row), count)
