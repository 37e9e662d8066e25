"""One transaction on the index."""

import time
from collections.abc import Iterable, Sequence
from copy import copy

from shotsift.index.entries import applied
from shotsift.index.files import ArrayDict, write_arrays
from shotsift.index.record_file import Stored
from shotsift.index.records import ShotRecord
from shotsift.index.settled import SOURCES
from shotsift.index.settled_writing import write_settled
from shotsift.index.snapshot import Snapshot
from shotsift.storage.catalog import Changes
from shotsift.storage.file_store import FileStore
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import SettledManifest, TailBatch

# Replaying the scores topic would not bring these kinds of entry back.
_CHECKPOINTED = "meta", "bank", "segment", "locator", "settled", "removed", "query"


class Edit:
    """It sees the index as `before`, and its changes land together."""

    def __init__(self, before: Snapshot, changes: Changes, files: FileStore) -> None:
        self.before = before
        self.obsolete_files: set[str] = set()
        self.new_files: list[str] = []
        self.needs_checkpoint = False
        self.changes = changes
        self.files = files
        # By the name of a settled file's manifest: that, and the rows that this edit makes stale.
        self._marks: dict[str, tuple[SettledManifest, set[int]]] = {}

    @property
    def has_changes(self) -> bool:
        return bool(self.changes)

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        """Sets or deletes an entry. That takes the place of a settled record."""
        self.changes[f"{kind}/{name}"] = value
        self.needs_checkpoint |= kind in _CHECKPOINTED
        records = self.before.records.get(kind)
        if records is None or name in records.recent:
            return
        if found := records.settled.find(name):
            manifest = records.settled.files[found[0]].manifest
            self._marks.setdefault(found[0], (manifest, set()))[1].add(found[1])

    def put_batch(self, name: str, records: Iterable[ShotRecord]) -> None:
        batch = TailBatch(shots=[record.to_message() for record in records])
        self.put("tail", name, batch.SerializeToString())

    def unsettle(self, source_ids: Iterable[str]) -> None:
        """Takes sources back into the catalog, as a file has their old counts of shots."""
        sources = self.before.sources
        for source_id in source_ids if sources.settled.files else ():
            is_recent = f"source/{source_id}" in self.changes or source_id in sources.recent
            if not is_recent and source_id in sources:
                self.put("source", source_id, sources[source_id].SerializeToString())

    def put_sources(self, sources: Iterable[tuple[Source, int]]) -> None:
        """Stores new sources straight in a file. Each comes with its count of sealed shots."""
        records = [Stored(s.source_id, s.SerializeToString(), shots) for s, shots in sources]
        self.put_settled(write_settled(SOURCES, records, self.write_file))

    def put_settled(self, manifest: SettledManifest, replaced: Sequence[str] = ()) -> None:
        """Names a file of records, in place of some others. It may have no record."""
        files = self.before.records[manifest.kind].settled.files
        for name in replaced:
            self.put("settled", name, None)
            self.obsolete_files.update(files[name].manifest.files)
        if manifest.records:
            name = f"{manifest.kind}/{manifest.files[0].partition('/')[2][:16]}"
            self.put("settled", name, manifest.SerializeToString())

    def put_locators(self, files: Iterable[str], replaced: Iterable[str]) -> None:
        for file in replaced:
            self.put("locator", file, None)
            self.obsolete_files.add(file)
        for file in files:
            self.put("locator", file, b"")

    def write_file(self, arrays: ArrayDict, *, is_read_whole: bool = False) -> str:
        self.new_files.append(write_arrays(self.files, arrays, is_read_whole=is_read_whole))
        return self.new_files[-1]

    def write_marks(self) -> None:
        """Puts the stale rows into their manifests, once for all the records of each."""
        for name, (manifest, rows) in self._marks.items():
            if self.changes.get(key := f"settled/{name}", b"") is not None:
                marked = copy(manifest)
                marked.stale.extend(sorted(rows.difference(manifest.stale)))
                marked.stale_seconds = marked.stale_seconds or time.time()
                self.changes[key] = marked.SerializeToString()

    def after(self) -> Snapshot:
        """Gives the index as it would be with the changes so far."""
        self.write_marks()
        return applied(self.before, self.changes, self.files)
