"""Copies of the catalog beside the segments, from which a lost catalog is rebuilt.

A checkpoint is numbered by the catalog's "meta/checkpoint". So a catalog whose number is lower
than the newest checkpoint's has lost something.

The entries that grow with the archive seldom change. So once they are many, they lie in a *base*,
which the catalog names, and a checkpoint has only how they differ from it.
"""

import os
from collections.abc import Iterable, Mapping
from time import monotonic

from shotsift.core.errors import RetryError
from shotsift.index.checkpoint_files import read_file, write_file
from shotsift.storage.catalog import Catalog, Changes
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore, MissingFileError
from shotsift.storage.layout import CHECKPOINTS_FOLDER
from shotsift.v1.storage_pb2 import Checkpoint

_NUMBER_KEY, _BASE_KEY = "meta/checkpoint", "meta/base"
_BASES = f"{CHECKPOINTS_FOLDER}/base-"
_GROWING = ("segment/", "settled/")
# A new base is due when a checkpoint has more of those entries than this.
MOST_DIFFERENCES = 64
# A base is read again this often, so that no checkpoint rests for long on a damaged one.
_TRUST_SECONDS = 600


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


class Checkpointer:
    """It follows the catalog's changes, so that it need not read all of it for each checkpoint."""

    def __init__(self, catalog: Catalog, store: FileStore) -> None:
        self._catalog, self._store = catalog, store
        self._revision = ""
        self._entries: dict[str, bytes] = {}
        self._base_name, self._base_read_at = "", 0.0
        self._base: dict[str, bytes] = {}
        # The keys that may have other values than in the base.
        self._changed: set[str] = set()

    def save(self) -> bool:
        """Writes a checkpoint of the catalog as it is now, and says whether a new base is due."""
        self._follow()
        entries, number = self._entries, number_of(self._entries)
        name, names = entries.get(_BASE_KEY, b"").decode(), self._store.listing(CHECKPOINTS_FOLDER)
        # A restored catalog names a base that its backup did not have.
        base = self._read_base(name if name in names else "")
        self._changed = {key for key in self._changed if base.get(key) != entries.get(key)}
        deleted = [key for key in self._changed if key not in entries]
        own = {key: entries[key] for key in self._changed if key in entries}
        write_file(self._store, name_of(number), own, deleted, name if base else "")
        self._store.delete(_older(names, number, name))
        differences = (key.startswith(_GROWING) for key in self._changed)
        # Other writers may still trust a base that is damaged, until the catalog names a new one.
        return sum(differences) > (0 if name and not base else MOST_DIFFERENCES)

    def write_base(self, number: int) -> str:
        """Writes a base from the last checkpoint, and gives its name. The catalog must name it."""
        name = f"{_BASES}{number:012}-{os.urandom(4).hex()}"
        growing = {key: value for key, value in self._entries.items() if key.startswith(_GROWING)}
        write_file(self._store, name, growing)
        return name

    def _follow(self) -> None:
        update = self._catalog.changes_since(self._revision)
        if update.is_whole:
            self._entries, self._changed = {}, set(self._base)
        self._changed.update(update.changes)
        for key, value in update.changes.items():
            if value is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = value
        self._revision = update.revision

    def _read_base(self, name: str) -> dict[str, bytes]:
        """Gives nothing for one that is damaged, so that the checkpoint is whole by itself."""
        if name != self._base_name or monotonic() > self._base_read_at + _TRUST_SECONDS:
            try:
                self._base = dict(read_file(self._store, name).entries) if name else {}
            except DamagedFileError:
                self._base = {}
            self._base_name, self._base_read_at = name, monotonic()
            self._changed = {*self._base, *self._entries}
        return self._base


def save(store: FileStore, entries: Changes) -> None:
    """Writes a checkpoint that has no base, in place of the older ones."""
    write(store, number_of(entries), entries)
    store.delete(_older(store.listing(CHECKPOINTS_FOLDER), number_of(entries), ""))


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
    write_file(store, name_of(number), present)


def read(store: FileStore, number: int) -> Checkpoint:
    """Gives it with the entries of its base."""
    checkpoint = read_file(store, name_of(number))
    if checkpoint.base:
        base, gone = (
            read_file(store, checkpoint.base).entries,
            {*checkpoint.deleted, *checkpoint.entries},
        )
        checkpoint.entries.update({key: base[key] for key in base.keys() - gone})
    return checkpoint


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


def _older(names: Iterable[str], number: int, base: str) -> Iterable[str]:
    """Gives the checkpoints before this one, and the bases before its own."""
    return (
        name
        for name in names
        if (name.partition("/")[2].isdecimal() and name < name_of(number))
        or (name.startswith(_BASES) and name < base)
    )
