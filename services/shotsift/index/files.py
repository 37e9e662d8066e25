"""Immutable files of named arrays, which sealed segments are made of."""

from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn, Protocol

from numpy.typing import NDArray
from safetensors import SafetensorError, deserialize
from safetensors.numpy import save

from shotsift.index.blocks import BlockArray, block_arrays, serialize_blocks
from shotsift.index.mapping import map_file
from shotsift.index.safetensors_format import view_arrays
from shotsift.storage.checksums import DamagedFileError, checksum_in
from shotsift.storage.file_store import FileStore, MissingFileError, pieces_at, read_error
from shotsift.storage.layout import SEGMENTS_FOLDER

# The arrays of a file that is to be written. A large one may be a `LazyArray`.
ArrayDict = dict[str, Any]

_GARBLED = "it is cut short, or its header is garbled"


class Arrays(Protocol):
    def __getitem__(self, name: str, /) -> NDArray[Any]: ...

    def __contains__(self, name: str, /) -> bool: ...


class MappedArrays:
    """Maps its file on first use. Its arrays are views, so only the pages in use are read.

    Indexing it checks a whole array, and `in_blocks` gives one whose parts can be checked.
    """

    def __init__(self, store: FileStore, name: str) -> None:
        self._store = store
        self.name = name
        self._arrays: Mapping[str, BlockArray] | None = None
        self._checked: dict[str, NDArray[Any]] = {}
        self._path, self._stamp = Path(), (0, 0, 0)

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._checked:
            self._checked[name] = self.in_blocks(name).whole()
        return self._checked[name]

    def __contains__(self, name: str) -> bool:
        return name in (self._arrays or self._open())

    def in_blocks(self, name: str) -> BlockArray:
        try:
            return (self._arrays or self._open())[name]
        except KeyError:
            self.fail(f"it lacks the array {name}")

    def has_changed(self) -> bool:
        """Says whether someone has written to the file since it was mapped."""
        if self._arrays is None:
            return False
        try:
            stamp = _stamp_of(self._path)
        except OSError:
            return False
        # The mapping of a file that was deleted or replaced stays as it was.
        return stamp[0] == self._stamp[0] and stamp != self._stamp

    def fail(self, cause: str) -> NoReturn:
        raise DamagedFileError(self.name, cause)

    def _open(self) -> Mapping[str, BlockArray]:
        path = self._store.local_path(self.name)
        try:
            self._path, self._stamp = path, _stamp_of(path)
            content = map_file(path)
        except OSError as error:
            raise read_error(self.name, path, error) from error
        try:
            self._arrays = block_arrays(view_arrays(content), self.name)
        except (ValueError, KeyError, TypeError):
            self.fail(_GARBLED)
        return self._arrays


def _stamp_of(path: Path) -> tuple[int, int, int]:
    facts = path.stat()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


def in_blocks(arrays: Arrays, name: str) -> BlockArray:
    """Gives a large array of which only parts are read."""
    return arrays.in_blocks(name) if isinstance(arrays, MappedArrays) else BlockArray(arrays[name])


def checked_path(store: FileStore, name: str) -> Path:
    """Checks the whole file, and gives its path on this machine."""
    try:
        path = store.local_path(name)
    except MissingFileError:
        # Migration adds a checksum to the name of a bank's file, maybe while an extractor loads.
        stem = name.partition(".")[0] + "-"
        name = next((n for n in store.listing(SEGMENTS_FOLDER) if n.startswith(stem)), name)
        path = store.local_path(name)
    deque(pieces_at(name, path), 0)
    return path


def read_checked(store: FileStore, name: str) -> bytes:
    """Reads and checks a file of arrays. If it has no checksum, only its layout is checked."""
    content = store.read(name)
    try:
        if not checksum_in(name):
            deserialize(content)
    except SafetensorError as error:
        raise DamagedFileError(name, _GARBLED) from error
    return content


def check_file(store: FileStore, name: str) -> None:
    """Checks a file of arrays as `read_checked` does, in little memory."""
    if checksum_in(name):
        deque(store.pieces(name), 0)
    else:
        read_checked(store, name)


def copy_file(source: FileStore, target: FileStore, name: str) -> None:
    """Copies a file of arrays in little memory. A damaged one leaves no copy."""
    target.put(name, source.pieces(name) if checksum_in(name) else read_checked(source, name))


def write_arrays(store: FileStore, arrays: ArrayDict, *, is_read_whole: bool = False) -> str:
    """Makes a new file durable, and returns its name."""
    return store.add([save(arrays)] if is_read_whole else serialize_blocks(arrays))
