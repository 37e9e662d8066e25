"""Copies of the catalog beside the segments, from which a lost catalog is rebuilt.

A checkpoint is numbered by the catalog's "meta/checkpoint". So a catalog whose number is lower
than the newest checkpoint's has lost something.
"""

import time
from collections.abc import Mapping

from google.protobuf.message import DecodeError

from shotsift.core.errors import RetryError
from shotsift.index.manifests import files_named as files_named
from shotsift.storage.catalog import Catalog, Changes
from shotsift.storage.checksums import DamagedFileError, with_checksum
from shotsift.storage.file_store import FileStore, MissingFileError
from shotsift.storage.layout import CHECKPOINTS_FOLDER
from shotsift.v1.storage_pb2 import Checkpoint

_NUMBER_KEY = "meta/checkpoint"


class CatalogLostError(RetryError):
    def __init__(self) -> None:
        super().__init__(
            "the catalog, in catalog.sqlite or Redis, is older than the stored segments, so it was "
            "deleted, evicted or rolled back; run shotsift rebuild"
        )


def number_of(entries: Mapping[str, bytes | None]) -> int:
    return int(entries.get(_NUMBER_KEY) or 0)


def newest_number(store: FileStore) -> int:
    return max(numbers(store), default=0)


def save(store: FileStore, entries: Changes) -> None:
    number = number_of(entries)
    write(store, number, entries)
    store.delete(name_of(older) for older in numbers(store) if older < number)


def load(store: FileStore) -> Changes:
    """Gives the newest checkpoint, or nothing. Raises DamagedFileError."""
    while number := newest_number(store):
        try:
            return dict(read(store, number).entries)
        except MissingFileError:
            if newest_number(store) == number:
                raise
    return {}


def write(store: FileStore, number: int, entries: Changes) -> None:
    present = {key: value for key, value in entries.items() if value is not None}
    checkpoint = Checkpoint(entries=present, saved_seconds=time.time())
    store.put(name_of(number), with_checksum(checkpoint.SerializeToString()))


def read(store: FileStore, number: int) -> Checkpoint:
    try:
        return Checkpoint.FromString(store.read(name_of(number)))
    except DecodeError as error:
        raise DamagedFileError(name_of(number), "it is garbled") from error


def recover(catalog: Catalog, store: FileStore) -> bool:
    """Sets a catalog that has lost something to the newest checkpoint. False if it has not."""
    with catalog.transaction() as transaction:
        held = catalog.changes_since("").changes
        if number_of(held) < newest_number(store):
            transaction.changes = dict.fromkeys(held) | load(store)
    return bool(transaction.revision)


def name_of(number: int) -> str:
    return f"{CHECKPOINTS_FOLDER}/{number:012}"


def numbers(store: FileStore) -> list[int]:
    names = (name.partition("/")[2] for name in store.listing(CHECKPOINTS_FOLDER))
    return [int(name) for name in names if name.isdecimal()]
