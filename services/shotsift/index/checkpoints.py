"""Copies of the catalog beside the segments, from which a lost catalog is rebuilt.

A checkpoint is numbered by the catalog's "meta/checkpoint". So a catalog whose number is lower
than the newest checkpoint's has lost something.
"""

from collections.abc import Iterable, Mapping

from google.protobuf.message import DecodeError

from shotsift.core.errors import RetryError, ShotsiftError
from shotsift.index.catalog import Catalog, Changes
from shotsift.index.file_store import (
    CHECKPOINTS_FOLDER,
    SEGMENTS_FOLDER,
    FileStore,
    MissingFileError,
)
from shotsift.v1.records_pb2 import Bank
from shotsift.v1.storage_pb2 import Checkpoint, SegmentManifest

_NUMBER_KEY = "meta/checkpoint"


class CatalogLostError(RetryError):
    def __init__(self) -> None:
        super().__init__(
            "the catalog is older than the stored segments, so it was wiped, evicted or rolled "
            "back; run shotsift rebuild"
        )


def number_of(entries: Mapping[str, bytes | None]) -> int:
    return int(entries.get(_NUMBER_KEY) or 0)


def newest_number(store: FileStore) -> int:
    return max(_numbers(store), default=0)


def identity_file(index_id: str) -> str:
    """Marks a store as the one that a catalog's segments are in."""
    return f"{CHECKPOINTS_FOLDER}/id-{index_id}"


def files_named(manifests: Iterable[SegmentManifest]) -> set[str]:
    return {
        name
        for manifest in manifests
        for name in (manifest.shots_file, *(layer.file for layer in manifest.layers))
    }


def save(store: FileStore, entries: Changes) -> None:
    number = number_of(entries)
    present = {key: value for key, value in entries.items() if value is not None}
    store.put(_name(number), Checkpoint(entries=present).SerializeToString())
    store.delete(_name(older) for older in _numbers(store) if older < number)


def load(store: FileStore) -> Changes:
    """The newest checkpoint, or nothing."""
    while number := newest_number(store):
        try:
            path = store.local_path(_name(number))
            return dict(Checkpoint.FromString(path.read_bytes()).entries)
        except (MissingFileError, FileNotFoundError):
            if newest_number(store) == number:
                raise
        except DecodeError as error:
            raise ShotsiftError(f"{path}: the checkpoint is damaged") from error
    return {}


def recover(catalog: Catalog, store: FileStore) -> bool:
    """Sets a catalog that has lost something to the newest checkpoint. False if it has not."""
    with catalog.transaction() as transaction:
        entries, held = load(store), catalog.changes_since("").changes
        if number_of(held) < number_of(entries):
            transaction.changes = dict.fromkeys(held) | entries
    return bool(transaction.revision)


def copy(entries: Changes, source: FileStore, target: FileStore) -> None:
    """Makes `target` hold this checkpoint and its files, and no others. It is whole throughout."""
    index_id = (entries["meta/id"] or b"").decode()
    marks = {
        name for name in target.listing(CHECKPOINTS_FOLDER) if name.startswith(identity_file(""))
    }
    if marks - {identity_file(index_id)}:
        raise ShotsiftError("another index is already there; choose an empty place")
    target.put(identity_file(index_id), b"")
    segments = (value for key, value in entries.items() if key.startswith("segment/") and value)
    wanted = files_named(map(SegmentManifest.FromString, segments))
    banks = (value for key, value in entries.items() if key.startswith("bank/") and value)
    wanted |= {bank.file for bank in map(Bank.FromString, banks) if bank.file}
    held = target.listing(SEGMENTS_FOLDER).keys()
    for name in sorted(wanted - held):
        target.put(name, source.local_path(name).read_bytes())
    save(target, entries)
    target.delete(_name(other) for other in _numbers(target) if other != number_of(entries))
    target.delete(held - wanted)


def _name(number: int) -> str:
    return f"{CHECKPOINTS_FOLDER}/{number:012}"


def _numbers(store: FileStore) -> list[int]:
    names = (name.partition("/")[2] for name in store.listing(CHECKPOINTS_FOLDER))
    return [int(name) for name in names if name.isdecimal()]
