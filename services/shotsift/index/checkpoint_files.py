"""Writes and reads one checkpoint or base."""

import time
from collections.abc import Iterable, Mapping

from google.protobuf.message import DecodeError

from shotsift.storage.checksums import DamagedFileError, with_checksum
from shotsift.storage.file_store import FileStore
from shotsift.v1.storage_pb2 import Checkpoint


def write_file(
    store: FileStore,
    name: str,
    entries: Mapping[str, bytes],
    deleted: Iterable[str] = (),
    base: str = "",
) -> None:
    """Frames the entries itself, as protobuf takes ten times as long over a full tail."""
    pieces = [Checkpoint(saved_seconds=time.time(), base=base, deleted=deleted).SerializeToString()]
    for key, value in entries.items():
        start = _field(1, len(encoded := key.encode())) + encoded + _field(2, len(value))
        pieces += _field(Checkpoint.ENTRIES_FIELD_NUMBER, len(start) + len(value)) + start, value
    store.put(name, with_checksum(*pieces))


def _field(number: int, size: int) -> bytes:
    """Gives protobuf's header of a field of so many bytes: its tag, and the size as a varint."""
    header = [number << 3 | 2]
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def read_file(store: FileStore, name: str) -> Checkpoint:
    try:
        return Checkpoint.FromString(store.read(name))
    except DecodeError as error:
        raise DamagedFileError(name, "it is garbled") from error
