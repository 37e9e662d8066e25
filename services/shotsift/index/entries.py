"""Reads the catalog's entries, whose keys are KIND/NAME, into a snapshot."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Set
from itertools import chain
from typing import Any, TypeVar

from shotsift.core.errors import ShotsiftError
from shotsift.index.copies import is_lost, sound_copy
from shotsift.index.files import MappedArrays
from shotsift.index.format2 import upgraded_tail
from shotsift.index.locators import Locator, Locators
from shotsift.index.manifests import file_names, sources_of
from shotsift.index.record_file import Kind, RecordFile
from shotsift.index.records import Range, ShotRecord
from shotsift.index.sealed import SealedSegments
from shotsift.index.settled import SOURCES, Records, Settled
from shotsift.index.snapshot import Snapshot
from shotsift.index.source_file import SourceFile
from shotsift.index.sources import Sources
from shotsift.index.table import ShotTable
from shotsift.storage.catalog import Changes
from shotsift.storage.file_store import FileStore
from shotsift.v1.query_pb2 import SavedQuery
from shotsift.v1.records_pb2 import Bank
from shotsift.v1.storage_pb2 import (
    RetentionState,
    Salvaged,
    SegmentManifest,
    SettledManifest,
    TailBatch,
)

FORMAT_VERSION, OLDEST_FORMAT = 3, 2

T = TypeVar("T")


def applied(old: Snapshot, changes: Changes, files: FileStore) -> Snapshot:
    kinds: dict[str, Changes] = defaultdict(dict)
    for key, value in changes.items():
        kind, _, name = key.partition("/")
        kinds[kind][name] = value
    meta = _updated(old.meta, kinds["meta"], bytes.decode)
    if not OLDEST_FORMAT <= (version := int(meta.get("format", FORMAT_VERSION))) <= FORMAT_VERSION:
        advice = (
            "upgrade shotsift" if version > FORMAT_VERSION else "index the video into a new one"
        )
        raise ShotsiftError(
            f"the index has format {version}, and this release reads formats {OLDEST_FORMAT} and "
            f"{FORMAT_VERSION}; {advice}"
        )
    damaged = _updated(old.damaged, kinds["damaged"], bytes.decode)
    sealed = old.sealed
    if kinds["segment"] or kinds["damaged"] or kinds["locator"]:
        sealed = _sealed(sealed, kinds, damaged.keys(), files)
    tail = _updated(old.tail_batches, kinds["tail"], _read_batch)
    retention = old.retention
    if kinds["retention"]:
        retention = RetentionState.FromString(kinds["retention"]["state"] or b"")

    def settled(records: Records[T]) -> Settled[T]:
        own = {n: v for n, v in kinds["settled"].items() if n.startswith(records.kind.name)}
        return _settled(records, own, kinds["damaged"].keys(), damaged.keys(), files)

    def advanced(records: Records[T]) -> Records[T]:
        kind, now = records.kind, settled(records)
        if now is records.settled and not kinds[kind.name]:
            return records
        return Records(kind, _updated(records.recent, kinds[kind.name], kind.parse), now)

    sources = old.sources
    if (now := settled(sources)) is not sources.settled or kinds["source"]:
        sources = Sources(sources.lookups.after(kinds["source"]), now)
    return Snapshot(
        generation=old.generation,
        meta=meta,
        banks=_updated(old.banks, kinds["bank"], Bank.FromString),
        ranges=_updated(old.ranges, kinds["range"], Range.from_bytes),
        sources=sources,
        removed=advanced(old.removed),
        offsets=_updated(old.offsets, kinds["offset"], bytes.decode),
        queries=_updated(old.queries, kinds["query"], SavedQuery.FromString),
        damaged=damaged,
        salvaged=_updated(old.salvaged, kinds["salvaged"], Salvaged.FromString),
        journal=_updated(old.journal, kinds["journal"], bytes.decode),
        expired=advanced(old.expired),
        text_arrivals=advanced(old.text_arrivals),
        text_micros=int(kinds["clock"].get("text") or old.text_micros),
        retention=retention,
        guide_file=old.guide_file.after(meta, files),
        sealed=sealed,
        tail_batches=upgraded_tail(tail, sealed.newest_micros)
        if version < FORMAT_VERSION
        else tail,
    )


def _sealed(
    old: SealedSegments, kinds: Mapping[str, Changes], damaged: Set[str], files: FileStore
) -> SealedSegments:
    """A file is opened afresh if its entry of damage has changed, and so is its segment."""
    doubted = kinds["damaged"].keys()
    every = chain(old.manifests.items(), old.set_aside.items()) if doubted else ()
    changed: dict[str, SegmentManifest | None] = {
        name: manifest for name, manifest in every if not doubted.isdisjoint(file_names(manifest))
    }
    for name, value in kinds["segment"].items():
        changed[name] = None if value is None else SegmentManifest.FromString(value)
    set_aside = {name: each for name, each in old.set_aside.items() if name not in changed}
    for name, manifest in changed.items() if damaged else ():
        if manifest is not None and not damaged.isdisjoint(file_names(manifest)):
            set_aside[name], changed[name] = manifest, None
    tables = {
        name: ShotTable(sources_of(manifest, files, damaged), {}, manifest)
        for name, manifest in set_aside.items()
        if not is_lost(manifest.source_list.files, damaged)
    }
    locators = old.locators
    if changes := dict.fromkeys(doubted & locators.every.keys(), b"") | kinds["locator"]:
        stay = {name: each for name, each in locators.every.items() if name not in changes}
        news = {n: Locator(MappedArrays(files, n)) for n, v in changes.items() if v is not None}
        locators = Locators(stay | news, damaged)
    return SealedSegments(old.segments.after(changed, files), set_aside, tables, locators)


def _settled(
    old: Records[T], changes: Changes, doubted: Set[str], damaged: Set[str], files: FileStore
) -> Settled[T]:
    """A file is opened afresh if one of its copies is among `doubted`."""
    if not changes and doubted.isdisjoint(old.settled.names):
        return old.settled
    was, opened = old.settled.files, {}
    manifests = {name: file.manifest for name, file in was.items()}
    for name, manifest in sorted(_updated(manifests, changes, SettledManifest.FromString).items()):
        before = was.get(name)
        if before and not (
            before.manifest.files == manifest.files and doubted.isdisjoint(manifest.files)
        ):
            before = None
        if before and name not in changes:
            opened[name] = before
        else:
            arrays = MappedArrays(files, sound_copy(manifest.files, damaged))
            opened[name] = open_settled(manifest, arrays, old.kind, before)
    return Settled(opened)


def open_settled(
    manifest: SettledManifest,
    arrays: MappedArrays,
    kind: Kind[T],
    before: RecordFile[T] | None = None,
) -> RecordFile[T]:
    reader: type[RecordFile[Any]] = SourceFile if kind is SOURCES else RecordFile
    return reader(manifest, arrays, kind, before)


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
