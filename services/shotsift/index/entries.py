"""Reads the catalog's entries, whose keys are KIND/NAME, into a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import TypeVar

from shotsift.core.errors import ShotsiftError
from shotsift.index.catalog import Changes
from shotsift.index.file_store import FileStore
from shotsift.index.records import Range, ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.snapshot import SealedSegments, Snapshot
from shotsift.v1.query_pb2 import SavedQuery
from shotsift.v1.records_pb2 import Bank, Source
from shotsift.v1.storage_pb2 import SegmentManifest, TailBatch

FORMAT_VERSION = 2

T = TypeVar("T")


def applied(old: Snapshot, changes: Changes, files: FileStore) -> Snapshot:
    kinds: dict[str, Changes] = defaultdict(dict)
    for key, value in changes.items():
        kind, _, name = key.partition("/")
        kinds[kind][name] = value
    meta = _updated(old.meta, kinds["meta"], bytes.decode)
    if int(meta.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
        is_newer = int(meta["format"]) > FORMAT_VERSION
        advice = "upgrade shotsift" if is_newer else "index the video into a new one"
        raise ShotsiftError(
            f"the index has format {meta['format']}, and this release reads format "
            f"{FORMAT_VERSION}; {advice}"
        )
    sealed = old.sealed
    if kinds["segment"]:
        sealed = SealedSegments(
            _updated(sealed.manifests, kinds["segment"], SegmentManifest.FromString),
            _updated(
                sealed.segments,
                kinds["segment"],
                lambda value: Segment.sealed(SegmentManifest.FromString(value), files),
            ),
        )
    return Snapshot(
        generation=old.generation,
        meta=meta,
        banks=_updated(old.banks, kinds["bank"], Bank.FromString),
        ranges=_updated(old.ranges, kinds["range"], Range.from_bytes),
        sources=_updated(old.sources, kinds["source"], Source.FromString),
        removed=_updated(old.removed, kinds["removed"], int),
        offsets=_updated(old.offsets, kinds["offset"], bytes.decode),
        queries=_updated(old.queries, kinds["query"], SavedQuery.FromString),
        sealed=sealed,
        tail_batches=_updated(old.tail_batches, kinds["tail"], _read_batch),
    )


def _read_batch(value: bytes) -> list[ShotRecord]:
    return [ShotRecord.from_message(shot) for shot in TailBatch.FromString(value).shots]


def _updated(
    old: Mapping[str, T], changes: Changes, parse: Callable[[bytes], T]
) -> Mapping[str, T]:
    if not changes:
        return old
    new = dict(old)
    for name, value in changes.items():
        if value is None:
            new.pop(name, None)
        else:
            new[name] = parse(value)
    return new
