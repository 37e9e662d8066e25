"""The index: a catalog and a folder of segments, mirrored into snapshots."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

from shotsift.core.errors import ShotsiftError
from shotsift.index.catalog import Catalog, Changes
from shotsift.index.files import ArrayDict, MissingFileError, SegmentFolder
from shotsift.index.records import Range, ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.snapshot import SealedSegments, Snapshot
from shotsift.v1.records_pb2 import Bank, Source
from shotsift.v1.storage_pb2 import SegmentManifest, TailBatch

FORMAT_VERSION = 1

T = TypeVar("T")


class Edit:
    """One transaction. It sees the index as `before`, and its changes land together."""

    def __init__(self, before: Snapshot, changes: Changes, folder: SegmentFolder) -> None:
        self.before = before
        self.obsolete_files: list[str] = []
        self.new_files: list[str] = []
        self._changes = changes
        self._folder = folder

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        self._changes[f"{kind}/{name}"] = value

    def write_file(self, arrays: ArrayDict) -> str:
        self.new_files.append(self._folder.write(arrays))
        return self.new_files[-1]


class Index:
    """Safe to share between threads, but a writer makes them wait: give it an Index of its own."""

    def __init__(self, catalog: Catalog, folder: SegmentFolder) -> None:
        self._catalog = catalog
        self._folder = folder
        self._lock = threading.RLock()
        self._revision = 0
        self._snapshot = Snapshot()

    def snapshot(self) -> Snapshot:
        """The index as it is now. Reads only what has changed since the last call."""
        with self._lock:
            revision, changes = self._catalog.changes_since(self._revision)
            if changes:
                self._snapshot = self._apply(changes)
            self._revision = revision
            return self._snapshot

    def read(self, reader: Callable[[Snapshot], T]) -> T:
        """Runs `reader` on a snapshot, and again if a writer deletes a segment under it."""
        while True:
            snapshot = self.snapshot()
            try:
                return reader(snapshot)
            except MissingFileError as error:
                if self.snapshot().sealed is snapshot.sealed:
                    raise ShotsiftError(str(error)) from error

    @contextmanager
    def edit(self) -> Iterator[Edit]:
        """Files are written before the catalog names them, and deleted after it stops to."""
        with self._lock, self._catalog.transaction() as changes:
            edit = Edit(self.snapshot(), changes, self._folder)
            try:
                yield edit
            except BaseException:
                self._folder.delete(edit.new_files)
                raise
            if changes and not self._revision:
                edit.put("meta", "format", str(FORMAT_VERSION).encode())
        self._folder.delete(edit.obsolete_files)

    def close(self) -> None:
        self._catalog.close()

    def _apply(self, changes: Changes) -> Snapshot:
        kinds: dict[str, Changes] = defaultdict(dict)
        for key, value in changes.items():
            kind, _, name = key.partition("/")
            kinds[kind][name] = value
        stored_format = kinds["meta"].get("format")
        if stored_format and int(stored_format) != FORMAT_VERSION:
            raise ShotsiftError(
                f"the index has format {int(stored_format)}, and this release reads format "
                f"{FORMAT_VERSION}; upgrade shotsift"
            )
        old = self._snapshot
        sealed = old.sealed
        if kinds["segment"]:
            sealed = SealedSegments(
                _updated(sealed.manifests, kinds["segment"], SegmentManifest.FromString),
                _updated(sealed.segments, kinds["segment"], self._open_segment),
            )
        return Snapshot(
            model=(kinds["meta"].get("model") or b"").decode() or old.model,
            banks=_updated(old.banks, kinds["bank"], Bank.FromString),
            ranges=_updated(old.ranges, kinds["range"], Range.from_bytes),
            sources=_updated(old.sources, kinds["source"], Source.FromString),
            sealed=sealed,
            tail_batches=_updated(old.tail_batches, kinds["tail"], _read_batch),
        )

    def _open_segment(self, manifest: bytes) -> Segment:
        return Segment.sealed(SegmentManifest.FromString(manifest), self._folder)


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
