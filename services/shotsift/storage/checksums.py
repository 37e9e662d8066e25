"""Checksums of stored files, kept where readers that know nothing of them pass them over.

A file of arrays has its checksum in its name. Any other starts with one, as its first protobuf
field or JSON key.
"""

import uuid
from collections.abc import Callable, Iterable, Iterator

import xxhash

from shotsift.core.errors import RetryError
from shotsift.storage.layout import SEGMENTS_FOLDER

# To protobuf it is field 2046, of 16 bytes, which no message has.
_MESSAGE_MARK = b"\xf2\x7f\x10"
_JSON_MARK = b'{"checksum":"'
_DIGITS = 16

# Part of a file that may be too large for memory.
Piece = bytes | memoryview

checksum: Callable[[bytes | memoryview], str] = xxhash.xxh3_64_hexdigest


class DamagedFileError(RetryError):
    """Set the file aside, and try again without it. `name` is its name in the store."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"the index's file {self.name} is damaged: {self.cause}; run shotsift verify"


class RunningChecksum:
    """Passes a file's pieces on, and works out its checksum meanwhile."""

    def __init__(self, pieces: Iterable[Piece]) -> None:
        self._pieces, self._hash = pieces, xxhash.xxh3_64()
        self.size = 0

    def __iter__(self) -> Iterator[Piece]:
        for piece in self._pieces:
            self._hash.update(piece)
            self.size += len(piece)
            yield piece

    def value(self) -> str:
        return self._hash.hexdigest()


def arrays_name(its_checksum: str) -> str:
    """Returns a new name for a file of arrays."""
    return f"{SEGMENTS_FOLDER}/{uuid.uuid4().hex}-{its_checksum}.safetensors"


def checksum_in(name: str) -> str:
    """Returns the checksum in the name of a file of arrays, or "" for one of format 2."""
    return name.partition("-")[2][:_DIGITS] if name.startswith(SEGMENTS_FOLDER) else ""


def with_checksum(*message: bytes) -> bytes:
    """Puts a checksum in front of a serialized protobuf message, which may be in pieces."""
    pieces = [*(running := RunningChecksum(message))]
    return b"".join([_MESSAGE_MARK, running.value().encode(), *pieces])


def json_with_checksum(content: bytes) -> bytes:
    """Puts a checksum of all of `content` into the JSON object that it starts with."""
    rest = b'",' + content[1:]
    return _JSON_MARK + checksum(rest).encode() + rest


def checked(name: str, content: bytes) -> bytes:
    """Returns the content, or raises DamagedFileError."""
    expected, rest = checksum_in(name), memoryview(content)
    for mark in () if name.startswith(SEGMENTS_FOLDER) else (_MESSAGE_MARK, _JSON_MARK):
        if rest[: len(mark)] == mark:
            expected = str(rest[len(mark) : len(mark) + _DIGITS], "latin-1") or "lost"
            rest = rest[len(mark) + _DIGITS :]
    _compare(name, len(content), expected, expected and checksum(rest))
    return content


def checked_pieces(name: str, pieces: Iterable[Piece]) -> Iterator[Piece]:
    """Passes on a file of arrays. Raises DamagedFileError only after its last piece."""
    yield from (running := RunningChecksum(pieces))
    _compare(name, running.size, checksum_in(name), running.value())


def _compare(name: str, size: int, expected: str, found: str) -> None:
    if not size:
        raise DamagedFileError(name, "it is empty")
    if expected and found != expected:
        raise DamagedFileError(name, "its checksum does not match")
